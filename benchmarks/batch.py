"""Time and memory of `kpa-ray batch` as its input grows, beside `match` in one process.

    python benchmarks/batch.py MODEL ROWS [ROWS ...] [--data DIR]

The rows are ArgKP-2021's train arguments, each with a further word that makes it distinct, and
their 24 topics are shuffled together. It needs the machine to itself.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import kpa_ray
from kpa_ray.corpus.labels import argkp

ONE_PROCESS_ROWS = 10_000


def distinct_arguments(data: Path, rows: int) -> pd.DataFrame:
    base = pd.read_csv(data / "arguments_train.csv").drop_duplicates("argument")
    words = base["argument"].str.lower().str.findall("[a-z]+").explode().value_counts().index
    rounds = (
        base.assign(argument=base["argument"] + f" {word}")
        for word in words[: rows // len(base) + 2]
    )
    table = pd.concat(rounds).drop_duplicates("argument")[:rows].sample(frac=1, random_state=0)
    return table.assign(arg_id=range(rows))


def megabytes(root: psutil.Process) -> float:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total / 1e6


def run_batch(table: pd.DataFrame, key_points: Path, model: str) -> tuple[float, float]:
    """The whole command's seconds, and the most memory that all its processes had at once."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "arguments.csv"), Path(folder, "out")
        table.to_csv(path, index=False)
        command = sys.executable, "-m", "kpa_ray.batch", path, key_points, "--model", model
        start, peak = time.perf_counter(), 0.0
        with subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL) as job:
            process = psutil.Process(job.pid)
            while job.poll() is None:
                peak = max(peak, megabytes(process))
                time.sleep(0.5)
        seconds = time.perf_counter() - start
        if json.loads((out / "_SUCCESS").read_text())["arguments_scored"] != len(table):
            raise SystemExit("Not every row was scored.")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--data", type=Path, help="ArgKP-2021; downloaded if not given")
    options = parser.parse_args()
    data = options.data or argkp.fetch(["train"])
    key_points, model = data / "key_points_train.csv", kpa_ray.load(options.model)

    some = distinct_arguments(data, min(ONE_PROCESS_ROWS, *options.rows))
    start = time.perf_counter()
    kpa_ray.match(some, key_points, model)
    alone = len(some) / (time.perf_counter() - start)
    print(f"{model.name} ({model.fingerprint}), {psutil.cpu_count()} cores")
    print(f"One process, with the model loaded: {alone:,.0f} arguments/s", flush=True)
    for rows in options.rows:
        seconds, peak = run_batch(distinct_arguments(data, rows), key_points, options.model)
        rate = f"{rows / seconds:,.0f} arguments/s ({rows / seconds / alone:.0%})"
        print(f"{rows:>10,} rows: {seconds:,.0f} s, {rate}, {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()

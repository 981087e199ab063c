"""Writing tables, in the format that the file's extension names."""

import json
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from kpa_ray.data import workbooks
from kpa_ray.data.delimited import escape_formula
from kpa_ray.data.entries import Entry
from kpa_ray.data.pairing import Pairing
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.files import new_file

SHARED_TASK_SUFFIXES = (".json", ".p")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise KpaError(f"Cannot tell the format of {path}. End it in {listed(_WRITERS, 9)}.")


def check_fits(path: Path, pairing: Pairing) -> None:
    """Refuse pairs that the format of `path` cannot hold without loss."""
    entries = pairing.arguments, pairing.key_points
    if path.suffix.lower() in SHARED_TASK_SUFFIXES:
        for table in entries:
            _check_unique_ids(path, table)
    elif path.suffix.lower() == ".xlsx":
        if pairing.size > workbooks.MOST_ROWS:
            raise KpaError(
                f"{path} cannot hold {counted(pairing.size, 'pair')}: a sheet has room for "
                f"{workbooks.MOST_ROWS:,}. Write .csv or .parquet instead."
            )
        for entry in (*entries[0], *entries[1]):
            if max(map(len, (entry.id, entry.text, entry.topic))) > workbooks.LONGEST_CELL:
                raise KpaError(
                    f"{path} cannot hold the text at {entry.place}: a cell has room for "
                    f"{workbooks.LONGEST_CELL:,} characters. Write .csv or .parquet instead."
                )


def write_table(frame: pd.DataFrame, path: Path) -> None:
    with new_file(path) as draft:
        _WRITERS[path.suffix.lower()](frame, draft)


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    with new_file(path) as draft:
        workbooks.save(sheets, draft)


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="kpa-ray-") as folder:
        _WRITERS[suffix](frame, Path(folder, "table"))
        return Path(folder, "table").read_bytes()


def _check_unique_ids(path: Path, entries: Iterable[Entry]) -> None:
    seen = set()
    for entry in entries:
        if entry.id and entry.id in seen:
            raise KpaError(
                f"{path} needs ids that are unique across topics, but {entry.place} repeats "
                f"{quoted(entry.id)}. Make them unique, or write a table such as .csv."
            )
        seen.add(entry.id)


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    escaped = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]).columns:
        escaped[name] = frame[name].map(escape_formula)
    escaped = escaped.rename(columns=escape_formula)
    # Without the byte order mark, Excel garbles accents.
    escaped.to_csv(path, sep=separator, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for record in frame.astype(object).where(frame.notna(), None).to_dict("records"):
            file.write(json.dumps(record) + "\n")


def _write_shared_task(frame: pd.DataFrame, path: Path) -> None:
    scores: dict[str, dict[str, float]] = {}
    for arg_id, key_point_id, score in zip(
        frame["arg_id"], frame["key_point_id"], frame["score"], strict=True
    ):
        scores.setdefault(arg_id, {})[key_point_id] = score
    path.write_text(json.dumps(scores), encoding="utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": lambda frame, path: _write_delimited(frame, path, ","),
    ".tsv": lambda frame, path: _write_delimited(frame, path, "\t"),
    ".xlsx": lambda frame, path: workbooks.save({"pairs": frame}, path),
    ".parquet": lambda frame, path: frame.to_parquet(path, index=False),
    ".jsonl": _write_json_lines,
    **dict.fromkeys(SHARED_TASK_SUFFIXES, _write_shared_task),
}

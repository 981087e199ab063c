"""The file of pairs that `match --out` writes: a table, or the shared task's JSON."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.pairing import Pairing
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.evaluation.predictions import SHARED_TASK_SUFFIXES
from kpa_ray.io import export, workbooks
from kpa_ray.io.files import new_file


def check_format(path: Path, with_members: bool) -> None:
    known = *export.SUFFIXES, *SHARED_TASK_SUFFIXES
    if path.suffix.lower() not in known:
        raise KpaError(f"Cannot tell the format of {path}. End it in {listed(known, 9)}.")
    if with_members and path.suffix.lower() in SHARED_TASK_SUFFIXES:
        raise KpaError(f"{path} has no room for --members. Write a table such as .csv.")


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


def write_pairs(pairs: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() not in SHARED_TASK_SUFFIXES:
        export.write_table(pairs, path)
        return
    scores: dict[str, dict[str, float]] = {}
    for arg_id, key_point_id, score in pairs[["arg_id", "key_point_id", "score"]].to_numpy(object):
        scores.setdefault(arg_id, {})[key_point_id] = score
    with new_file(path) as draft:
        draft.write_text(json.dumps(scores), encoding="utf-8")


def _check_unique_ids(path: Path, entries: Iterable[Entry]) -> None:
    seen = set()
    for entry in entries:
        if entry.id and entry.id in seen:
            raise KpaError(
                f"{path} needs ids that are unique across topics, but {entry.place} repeats "
                f"{quoted(entry.id)}. Make them unique, or write a table such as .csv."
            )
        seen.add(entry.id)

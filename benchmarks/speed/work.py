"""The input of a timed run, and what comes of it."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kpa_ray.data.entries import read_entries
from kpa_ray.data.pairing import Pairing, pair_up


@dataclass(frozen=True)
class Work:
    title: str
    arguments: pd.DataFrame
    key_points: pd.DataFrame

    def pairing(self) -> Pairing:
        return pair_up(*read_entries(self.arguments, self.key_points))


@dataclass
class Result:
    seconds: float
    # Spent in the linear layers, on tokens that are not padding.
    operations: float
    # {arg_id: {key_point_id: score}}
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    megabytes: float = 0


def argkp_work(folder: Path, split: str) -> Work:
    tables = (
        pd.read_csv(folder / f"{name}_{split}.csv", dtype=str)
        for name in ("arguments", "key_points")
    )
    return Work(f"ArgKP {split}", *tables)


def austin_work(folder: Path, answers: int) -> Work:
    """A sample: a peer would need hours for all the answers."""
    texts = pd.read_csv(folder / "comments.csv", dtype=str).sample(answers, random_state=0)
    key_points = pd.read_csv(folder / "ibm_key_points.csv", dtype=str)
    return Work("Austin", texts[["id", "text"]], key_points[["key_point_id", "key_point"]])

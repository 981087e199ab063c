"""The input of a timed run, and what comes of it."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kpa_ray.corpus.pairing import Pairing, pair_up, read_entries


@dataclass(frozen=True)
class Work:
    title: str
    arguments: pd.DataFrame
    key_points: pd.DataFrame
    # Its name in ArgKP, if it has labels.
    split: str | None = None

    def pairing(self) -> Pairing:
        return pair_up(*read_entries(self.arguments, self.key_points))


@dataclass
class Result:
    seconds: float
    # Spent in the linear layers, on tokens that are not padding.
    operations: float
    # {arg_id: {key_point_id: score}}
    scores: dict[str, dict[str, float]] = field(default_factory=dict)

    def largest_change(self, other: "Result") -> float:
        return max(
            abs(score - other.scores[arg_id][key_point_id])
            for arg_id, own in self.scores.items()
            for key_point_id, score in own.items()
        )


def argkp_work(folder: Path, split: str) -> Work:
    arguments, key_points = (
        pd.read_csv(folder / f"{name}_{split}.csv", dtype=str)
        for name in ("arguments", "key_points")
    )
    return Work(f"ArgKP {split}", arguments, key_points, split)


def austin_work(folder: Path, sample: int | None = None) -> Work:
    """A cross-encoder would need an hour for all the answers."""
    texts = pd.read_csv(folder / "comments.csv", dtype=str).dropna(subset="text")
    texts = texts.sample(sample, random_state=0) if sample else texts
    key_points = pd.read_csv(folder / "ibm_key_points.csv", dtype=str)
    title = f"Austin, {len(texts):,} answers"
    return Work(title, texts[["id", "text"]], key_points[["key_point_id", "key_point"]])

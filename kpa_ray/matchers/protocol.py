"""What every matcher does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit

from kpa_ray.data.pairing import Group
from kpa_ray.matchers.manifest import Manifest


@dataclass(frozen=True)
class Scores:
    """One group's result, with a row per argument and a column per key point.

    `values` lie in [0, 1]. `evidence` ranks the pairs in the same way, on the scale that an
    ensemble adds up: log-odds, where the matcher has them. `cut` has the flags below for the
    pairs whose texts did not fit the model's window.
    """

    values: np.ndarray
    evidence: np.ndarray
    cut: np.ndarray

    ARGUMENT_CUT: ClassVar = np.uint8(1)
    KEY_POINT_CUT: ClassVar = np.uint8(2)

    @classmethod
    def from_logits(cls, logits: np.ndarray, cut: np.ndarray) -> "Scores":
        return cls(expit(logits), logits, cut)

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]], group: Group) -> "Scores":
        values = np.array(rows, dtype=float).reshape(len(group.arguments), len(group.key_points))
        return cls(values, values, np.zeros(values.shape, dtype=np.uint8))

    @classmethod
    def stack(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.evidence for part in parts]),
            np.concatenate([part.cut for part in parts]),
        )


class Matcher(Protocol):
    def score(self, groups: Sequence[Group]) -> list[Scores]:
        """An argument's scores depend only on it, its topic and the key points it is offered."""

    def save(self, folder: Path) -> Manifest:
        """Write any weights into `folder`, and return what is needed to load them."""

"""How often each key point is made."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import binomtest

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.survey import Answer
from kpa_ray.corpus.text.sentences import Span


@dataclass(frozen=True)
class Hit:
    """An answer that counts under a key point. A catch-all's has no score."""

    answer: int
    score: float
    sentence: Span


@dataclass(frozen=True)
class Topic:
    """One topic's answers, its key points, and for each of those its hits, best first."""

    name: str
    answers: list[Answer]
    key_points: list[KeyPoint]
    hits: list[list[Hit]]
    unmatched: list[int]

    @cached_property
    def base(self) -> int:
        return self.count(range(len(self.answers)))

    @cached_property
    def lineages(self) -> list[list[int]]:
        return lineages(self.key_points)

    @cached_property
    def parents(self) -> set[int]:
        return {ancestor for line in self.lineages for ancestor in line[1:]}

    def members(self, key_point: int, family: bool = False) -> set[int]:
        """The answers under a key point; with `family`, also those under its descendants."""
        return self._families[key_point] if family else {h.answer for h in self.hits[key_point]}

    def count(self, answers: Iterable[int]) -> int:
        return len({self.answers[at].unit for at in answers})

    def ranked(self) -> list[int]:
        """The commonest first, each followed by its descendants, and a catch-all last."""
        keys = [
            (point.is_catch_all, -self.count(self.members(at, family=True)), at)
            for at, point in enumerate(self.key_points)
        ]
        return sorted(range(len(keys)), key=lambda at: [keys[k] for k in self.lineages[at][::-1]])

    @cached_property
    def _families(self) -> list[set[int]]:
        families: list[set[int]] = [set() for _ in self.key_points]
        for line, hits in zip(self.lineages, self.hits, strict=True):
            for member in line:
                families[member].update(hit.answer for hit in hits)
        return families


def interval(count: int, base: int) -> tuple[float, float]:
    """Wilson's 95% interval of a share."""
    if not base:
        return np.nan, np.nan
    low, high = binomtest(count, base).proportion_ci(method="wilson")
    return float(low), float(high)

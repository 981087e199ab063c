"""Corrected shares: what a person would have found by coding every answer.

The model gives each answer a chance of making the point. The random check shows by how much
those chances are off on average, and how much that varies. This is prediction-powered inference
(Angelopoulos et al. 2023); docs/checking.md has the formulas and the measured coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from kpa_ray.corpus.codebook import CORRECTED, KeyPoint, lineages
from kpa_ray.corpus.selection import Answer
from kpa_ray.study.draws import LEAST_CODED, Sample
from kpa_ray.study.intervals import Z, kish_size, wilson

# Errors that are assumed beyond those seen, or a key point without any would seem certain.
# After a first error is seen, twice as many are. This was set by simulation on real surveys.
_UNSEEN_ERRORS = 0.4
# So many of the answers may lie outside what the check was drawn from.
_MOST_UNCOVERED = 0.02


@dataclass(frozen=True)
class Evidence:
    """A row for each answer or person. The columns are the key points, and then their families."""

    labels: np.ndarray
    # From a model that was not taught this row.
    chances: np.ndarray
    weights: np.ndarray
    is_checked: np.ndarray
    strata: np.ndarray
    is_made: np.ndarray

    @classmethod
    def of(
        cls,
        answers: Sequence[Answer],
        key_points: Sequence[KeyPoint],
        labels: np.ndarray,
        chances: np.ndarray,
        sample: Sample,
    ) -> "Evidence":
        """A person or a family is undecided while any part is, or only its yeses would be known."""
        units = pd.factorize(pd.Series([answer.unit for answer in answers]))[0]
        firsts = np.unique(units, return_index=True)[1]
        by_unit = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        families = np.zeros((len(key_points), len(key_points)))
        for at, line in enumerate(lineages(key_points)):
            families[at, line] = 1

        def total(values: np.ndarray) -> np.ndarray:
            return by_unit @ np.hstack([values, values @ families])

        is_made = total(labels == 1) > 0
        return cls(
            np.where(total(np.isnan(labels)) > 0, np.nan, is_made),
            -np.expm1(total(np.log1p(-chances.clip(max=1 - 1e-9)))),
            np.array([answers[at].weight for at in firsts], dtype=float),
            by_unit @ ~sample.is_checked == 0,
            sample.strata[firsts],
            is_made,
        )

    def trust(self) -> float:
        """How far the chances follow the labels, from 0 to 1. At 0, only the sample counts."""
        labels, chances = self.labels[self.is_checked], self.chances[self.is_checked]
        usable = is_usable(labels)
        centred = chances[:, usable] - chances[:, usable].mean(axis=0)
        slope = np.nansum(centred * labels[:, usable]) / max(np.square(centred).sum(), 1e-9)
        return float(np.clip(slope, 0, 1))


def is_usable(labels: np.ndarray) -> np.ndarray:
    """For each column of a sample's labels, whether its undecided pairs can be passed over.

    They cannot where mostly the yeses are known, as after a merge or a search.
    """
    decided, denied = np.isfinite(labels).mean(axis=0), (labels == 0).mean(axis=0)
    return (decided >= LEAST_CODED) | ((decided >= 0.5) & (denied >= decided / 3))


def corrected_shares(
    evidence: Evidence, trust: float, usable: np.ndarray | bool = True
) -> pd.DataFrame:
    """A row for each key point. One that the check does not cover has NaN."""
    labels, weights = evidence.labels, evidence.weights
    is_known, whole = np.isfinite(labels), weights.sum()
    total, variance, uncovered = np.zeros((3, labels.shape[1]))
    with np.errstate(invalid="ignore", divide="ignore"):
        for stratum in np.unique(evidence.strata):
            rows = evidence.strata == stratum
            if np.count_nonzero(evidence.is_checked[rows] * weights[rows]) > 1:
                parts = labels[rows], evidence.chances[rows], weights[rows]
                found = _stratum(*parts, evidence.is_checked[rows], trust)
                total, variance = total + found[0], variance + found[1]
            else:
                total += weights[rows] @ np.where(is_known, labels, evidence.chances)[rows]
                uncovered += weights[rows] @ ~is_known[rows]
        # Whatever the estimate says, a person's decisions hold.
        least, most = weights @ evidence.is_made / whole, weights @ (labels != 0) / whole
        share = np.where(usable & (uncovered <= _MOST_UNCOVERED * whole), total / whole, np.nan)
        reach = Z * np.sqrt(variance) / whole
        share = np.where(least == most, least, share).clip(least, most)
        low, high = np.fmax(share - reach, least), np.fmin(share + reach, most)
        low, high = np.where(np.isnan(share), np.nan, [low, high])
    below, above = wilson(share, kish_size(whole, weights @ weights))
    wider = (
        share - np.hypot(share - low, share - below),
        share + np.hypot(high - share, above - share),
    )
    figures = np.clip([share, low, high, *wider], 0, 1)
    own, family = (part.T for part in np.split(figures, 2, axis=1))
    names = [*CORRECTED, *(f"family_{name}" for name in CORRECTED)]
    return pd.DataFrame(np.hstack([own, family]), columns=names)


def _stratum(
    labels: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    is_checked: np.ndarray,
    trust: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each key point's weighted total, and its variance."""
    is_sample = is_checked[:, None] & np.isfinite(labels)
    own, rest = weights[:, None] * is_sample, weights[:, None] * ~is_sample
    errors = np.nan_to_num(labels) - trust * chances
    mean = (own * errors).sum(axis=0) / own.sum(axis=0)
    total = (own * np.nan_to_num(labels) + rest * (trust * chances + mean)).sum(axis=0)

    size, squares = is_sample.sum(axis=0), np.square(own).sum(axis=0)
    seen = np.square(own * (errors - mean)).sum(axis=0) * size / (size - 1)
    one = np.square(weights).mean()
    unseen = _UNSEEN_ERRORS * (one + np.minimum(seen, one))
    # The error of the mean, which is applied to all the rest, and the rest's own scatter.
    scale = (rest.sum(axis=0) / own.sum(axis=0)) ** 2 + np.square(rest).sum(axis=0) / squares
    variance = (seen + unseen) * scale
    return np.where(size > 1, total, np.nan), variance


def more_to_halve(checked: int, size: int) -> int:
    """How many more have to be checked for intervals half as wide."""
    return math.ceil(1 / ((1 / checked - 1 / size) / 4 + 1 / size) - 1e-9) - checked

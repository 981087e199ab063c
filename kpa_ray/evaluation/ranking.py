"""The shared task's average precision for one topic and stance, in both of its versions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# The shared task ranks a kept argument without a prediction this high, so that it costs dearly.
_UNPREDICTED_SCORE = 0.99


class AveragePrecision(NamedTuple):
    corrected: np.ndarray
    leaderboard: np.ndarray


@dataclass(frozen=True)
class BestMatches:
    """Each argument's best score (NaN without a prediction), and whether that pair matches."""

    scores: np.ndarray
    matches: np.ndarray

    def average_precision(self, counts: np.ndarray) -> AveragePrecision:
        """The average precision for each row of `counts`, which says how often arguments are drawn.

        A group of one keeps no argument, and gives NaN.
        """
        keep = len(self.scores) // 2
        if keep == 0:
            return AveragePrecision(*np.full((2, len(counts)), np.nan))
        unpredicted = np.isnan(self.scores)

        # The shared task leaves ties at the cut to an unstable sort. Keeping the later argument
        # gives its figures for the paper's predictions, and does so on every processor.
        order = np.argsort(np.where(unpredicted, 0.0, self.scores), kind="stable")[::-1]
        drawn = counts[:, order]
        kept = np.empty_like(counts)
        kept[:, order] = np.clip(keep - (drawn.cumsum(axis=1) - drawn), 0, drawn)

        scores = np.where(unpredicted, _UNPREDICTED_SCORE, self.scores)
        order = np.argsort(-scores, kind="stable")
        # As in scikit-learn, arguments with equal scores enter the ranking together.
        ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
        seen = kept[:, order].cumsum(axis=1)[:, ends]
        found = (kept * (self.matches & ~unpredicted))[:, order].cumsum(axis=1)[:, ends]
        precision_sum = (np.diff(found, prepend=0) * found / np.maximum(seen, 1)).sum(axis=1)
        return AveragePrecision(precision_sum / keep, precision_sum / np.maximum(found[:, -1], 1))

"""The logistic regression of teaching. Labels belong to answers, and scores to their sentences.

An answer's log-odds are a soft maximum of its sentences', so the fit finds out by itself which
sentence earned a label.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

_SOFTNESS = 0.3
_ITERATIONS = 20
_LEAST_BREADTH, _HALF_BREADTH_ANSWERS = 0.05, 20
# How far a weight is expected to stray from 0, before any label is seen.
_TEXT_SPREAD, _BIAS_SPREAD, _SIGNAL_SPREAD = 4.5, 1.8, 1.5


class Fitted(NamedTuple):
    """A column for each key point, but for `signals`, which all share."""

    text: np.ndarray
    bias: np.ndarray
    signals: np.ndarray


@dataclass(frozen=True)
class Problem:
    """The first four have a row for each sentence, and the last two one for each answer."""

    # The position of each sentence's answer. They are in order.
    owners: np.ndarray
    text: np.ndarray
    signals: np.ndarray
    untaught: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @property
    def breadth(self) -> float:
        """From near 0 to 1, how far the labels can speak for pairs in general.

        Only answers that were coded in full can. Corrections show just where the model erred.
        """
        decided, offered = (self.weights == 1).sum(axis=1), (self.weights > 0).sum(axis=1)
        full = int(np.count_nonzero(decided >= 0.9 * offered))
        return max(_LEAST_BREADTH, full / (full + _HALF_BREADTH_ANSWERS))

    def only(self, is_kept: np.ndarray) -> "Problem":
        rows = is_kept[self.owners]
        return Problem(
            (np.cumsum(is_kept) - 1)[self.owners[rows]],
            self.text[rows],
            self.signals[rows],
            self.untaught[rows],
            self.targets[is_kept],
            self.weights[is_kept],
        )

    def logits(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        """Each sentence's log-odds, in two parts: what its own text adds, and the rest."""
        shared = self.signals.reshape(self.untaught.size, -1) @ fitted.signals
        rest = self.untaught + fitted.bias + shared.reshape(self.untaught.shape)
        return self.text @ fitted.text, rest

    def error(self, logits: np.ndarray) -> float:
        softplus = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)
        return float((self.weights * (softplus - self.targets * logits)).sum())


def best_of(sentences: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """From the scores of sentences to those of their answers."""
    return np.maximum.reduceat(sentences, np.flatnonzero(np.diff(owners, prepend=-1)))


def fit(problem: Problem) -> Fitted:
    owners, targets, weights = problem.owners, problem.targets, problem.weights
    columns, shared = targets.shape[1], problem.signals.shape[-1]
    signal_spread = _SIGNAL_SPREAD * problem.breadth
    totals = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    # The optimiser sees each weight in units of its spread, which makes it converge sooner.
    def unpacked(flat: np.ndarray) -> Fitted:
        signals, bias, text = np.split(flat.astype(np.float32), [shared, shared + columns])
        text = text.reshape(-1, columns) * _TEXT_SPREAD
        return Fitted(text, bias * _BIAS_SPREAD, signals * signal_spread)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        sentences = np.add(*problem.logits(unpacked(flat)))
        strengths = np.exp(sentences.clip(-100, 100) / _SOFTNESS, dtype=float)
        sums = totals @ strengths
        logits = _SOFTNESS * np.log(sums)
        slopes = ((weights * (expit(logits) - targets) / sums)[owners] * strengths).astype("f4")
        gradient = (
            signal_spread * slopes.ravel() @ problem.signals.reshape(-1, shared),
            _BIAS_SPREAD * slopes.sum(axis=0),
            _TEXT_SPREAD * (problem.text.T @ slopes).ravel(),
        )
        return problem.error(logits) + flat @ flat / 2, flat + np.concatenate(gradient)

    start = np.zeros(shared + columns * (1 + problem.text.shape[1]))
    options = {"maxiter": _ITERATIONS, "maxcor": 4}
    return unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)

"""Fitting an ensemble's combiner and threshold to labels that its members have not seen."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from kpa_ray.matchers.ensemble import combine
from kpa_ray.matchers.manifest import Weights

# A matrix for each member, and the labels of the same pairs.
LabelledEvidence = tuple[Mapping[str, np.ndarray], np.ndarray]

# Above zero, so that more evidence always means a higher score.
_LEAST_WEIGHT = 1e-3
# Keeps the weights finite when a few labels can be separated perfectly.
_RIDGE = 0.5


def fit_combiner(groups: Sequence[LabelledEvidence]) -> Weights:
    """Logistic regression in the shape of `combine`. Labels are booleans."""
    names = list(groups[0][0])
    signs = np.concatenate([np.where(labels, -1.0, 1.0).ravel() for _, labels in groups])

    def weights_from(values: np.ndarray) -> Weights:
        *members, gap, bias = values.tolist()
        return Weights(members=dict(zip(names, members, strict=True)), gap=gap, bias=bias)

    def loss(values: np.ndarray) -> float:
        weights = weights_from(values)
        logits = np.concatenate([combine(evidence, weights).ravel() for evidence, _ in groups])
        penalty = _RIDGE * np.square(values[:-1]).sum()
        return (np.logaddexp(0, signs * logits).sum() + penalty) / len(signs)

    start = [*[1.0] * len(names), 0.5, 0.0]
    bounds = [*[(_LEAST_WEIGHT, None)] * len(names), (0, None), (None, None)]
    return weights_from(minimize(loss, start, method="L-BFGS-B", bounds=bounds).x)


def fit_threshold(scores: np.ndarray) -> float:
    """The threshold with the best F1 that calibrated scores promise.

    Taking each score as the chance of a match gives a smooth curve with one peak. F1 over the
    labels themselves is so flat and jagged that its peak would move widely from run to run.
    """
    ranked = np.sort(scores)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    # For calibrated scores, F1 peaks where the threshold is half of it.
    return float(expected_f1.max() / 2)

"""How well scores code answers: the figures that matter to somebody who reports counts."""

from collections.abc import Iterable, Sequence

import numpy as np

from kpa_ray.evaluation.results import CodingFigures

# A topic's scores and labels, with a row for each answer and a column for each key point.
Sheet = tuple[np.ndarray, np.ndarray]

_LEAST_MATCHES, _LARGEST = 3, 5


def coding_figures(sheets: Iterable[Sheet], threshold: float) -> CodingFigures:
    """Only labelled pairs count: a label of NaN is undecided."""
    right = counted = true = 0
    precisions, errors = [], list[float]()
    for scores, labels in sheets:
        is_decided, is_true = ~np.isnan(labels), labels == 1
        is_counted = (scores >= threshold) & is_decided
        matches, counts, bases = (each.sum(axis=0) for each in (is_true, is_counted, is_decided))
        right += int((is_counted & is_true).sum())
        counted, true = counted + int(counts.sum()), true + int(matches.sum())
        for at in np.flatnonzero(matches >= _LEAST_MATCHES):
            rows = is_decided[:, at]
            precisions.append(_average_precision(scores[rows, at], is_true[rows, at]))
        largest = [at for at in np.argsort(-matches, kind="stable") if bases[at]][:_LARGEST]
        errors += (100 * np.abs(counts - matches)[largest] / bases[largest]).tolist()
    return CodingFigures(
        f1=2 * right / max(counted + true, 1),
        precision=right / max(counted, 1),
        recall=right / max(true, 1),
        macro_ap=_mean(precisions),
        share_error=_mean(errors),
    )


def _average_precision(scores: np.ndarray, is_true: np.ndarray) -> float:
    """Pairs with equal scores are counted together."""
    own = np.sort(scores[is_true])
    as_high = (len(each) - np.searchsorted(each, own) for each in (own, np.sort(scores)))
    return float(np.divide(*as_high).mean())


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else np.nan

"""Computing a split's metrics, per topic and overall, with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.pairing import Block
from kpa_ray.evaluation.coding import Sheet, coding_figures
from kpa_ray.evaluation.predictions import Predictions
from kpa_ray.evaluation.ranking import BestMatches
from kpa_ray.evaluation.results import METRICS, Evaluation, Figures, Interval, Views

RESAMPLES = 1000
# Bounds the memory of resampling: the most draws, counted in arguments, that are held at once.
_CELLS_AT_ONCE = 2_000_000
_UNDECIDED_IS_MATCH = (False, True)


@dataclass(frozen=True)
class _Outcome:
    """One topic and stance, argument by argument. The first axis is strict, then relaxed."""

    best: list[BestMatches]
    # The numbers of true positives, predicted matches and labelled matches.
    pair_counts: np.ndarray
    # For each key point: 1 where it is wrongly counted, and -1 where it is missed.
    miscounts: np.ndarray

    def tally(self, counts: np.ndarray) -> np.ndarray:
        """The totals behind the metrics, for each row of `counts`: (view, quantity, resample).

        The quantities are both average precisions, the pair counts, the sum of the key points'
        share errors, and their number.
        """
        views = zip(self.best, self.pair_counts, self.miscounts, strict=True)
        return np.stack(
            [
                np.vstack(
                    [
                        *best.average_precision(counts),
                        pair_counts @ counts.T,
                        np.abs(miscounts @ counts.T).sum(axis=0) / counts.shape[1],
                        np.full(len(counts), len(miscounts)),
                    ]
                )
                for best, pair_counts, miscounts in views
            ]
        )


def measure(
    split: Split, predictions: Predictions, threshold: float, resamples: int = RESAMPLES
) -> Evaluation:
    """Measure predictions against labels. Intervals resample arguments within topic and stance."""
    arguments = split.pairing.arguments
    offered: dict[int, list[int]] = defaultdict(list)
    for block in split.pairing.blocks:
        for argument in block.arguments:
            offered[argument] += block.key_points
    sides: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, entry in enumerate(arguments):
        sides[entry.topic_key][entry.stance].append(index)

    random = np.random.default_rng(0)
    everything, topics, sheets = [], {}, []
    for stances in sides.values():
        groups = list(stances.values())
        tallies = [
            _resample(_outcome(split, predictions, threshold, group, offered), resamples, random)
            for group in groups
        ]
        topics[arguments[groups[0][0]].topic] = _figures(tallies, sum(map(len, groups)))
        everything += tallies
        sheets.append(_sheet(split, predictions, [a for group in groups for a in group], offered))
    return Evaluation(
        **vars(_figures(everything, len(arguments))),
        topics=topics,
        split=split.name,
        threshold=threshold,
        arguments_without_prediction=sum(not predictions.get(i) for i in range(len(arguments))),
        coding=coding_figures(sheets, threshold),
    )


def _sheet(
    split: Split, predictions: Predictions, arguments: list[int], offered: dict[int, list[int]]
) -> Sheet:
    key_points = sorted({k for argument in arguments for k in offered[argument]})
    scores = [[predictions.get(a, {}).get(k, -np.inf) for k in key_points] for a in arguments]
    return np.array(scores, float), split.label_matrix(Block(arguments, key_points, ""))


def _outcome(
    split: Split,
    predictions: Predictions,
    threshold: float,
    group: list[int],
    offered: dict[int, list[int]],
) -> _Outcome:
    scores = np.full(len(group), np.nan)
    matches = np.zeros((2, len(group)), dtype=bool)
    pair_counts = np.zeros((2, 3, len(group)))
    key_points = {k: at for at, k in enumerate(sorted({k for a in group for k in offered[a]}))}
    miscounts = np.zeros((2, len(key_points), len(group)))
    for row, argument in enumerate(group):
        predicted = predictions.get(argument, {})
        best = max(predicted, key=predicted.__getitem__, default=None)
        accepted = {k for k in offered[argument] if predicted.get(k, -np.inf) >= threshold}
        for view, undecided in enumerate(_UNDECIDED_IS_MATCH):
            true = {k for k in offered[argument] if split.labels.get((argument, k), undecided)}
            pair_counts[view, :, row] = len(true & accepted), len(accepted), len(true)
            for k in accepted ^ true:
                miscounts[view, key_points[k], row] = 1 if k in accepted else -1
            if best is not None:
                scores[row] = predicted[best]
                matches[view, row] = split.labels.get((argument, best), undecided)
    return _Outcome([BestMatches(scores, view) for view in matches], pair_counts, miscounts)


def _resample(outcome: _Outcome, resamples: int, random: np.random.Generator) -> np.ndarray:
    """The tally of the arguments as they are, followed by those of the resamples."""
    size = outcome.pair_counts.shape[-1]
    tallies = [outcome.tally(np.ones((1, size), dtype=int))]
    step = max(1, _CELLS_AT_ONCE // size)
    for start in range(0, resamples, step):
        draws = random.multinomial(size, np.full(size, 1 / size), min(step, resamples - start))
        tallies.append(outcome.tally(draws))
    return np.concatenate(tallies, axis=-1)


def _figures(tallies: Sequence[np.ndarray], arguments: int) -> Figures:
    ranked = [tally[:, :2] for tally in tallies if not np.isnan(tally[0, 0, 0])]
    maps = np.mean(ranked, axis=0) if ranked else tallies[0][:, :2]
    correct, accepted, true, errors, key_points = np.sum(tallies, axis=0)[:, 2:].swapaxes(0, 1)
    samples = (
        maps[:, 0],
        maps[:, 1],
        correct / np.maximum(accepted, 1),
        correct / np.maximum(true, 1),
        2 * correct / np.maximum(accepted + true, 1),
        _recentred(errors / np.maximum(key_points, 1)),
    )
    values, intervals = {}, {}
    for name, (strict, relaxed) in zip(METRICS, samples, strict=True):
        views = strict, relaxed, (strict + relaxed) / 2
        values[name] = Views(*(float(view[0]) for view in views))
        if len(strict) > 1:
            bounds = (np.percentile(view[1:], [2.5, 97.5]).tolist() for view in views)
            intervals[name] = Views(*(Interval(*pair) for pair in bounds))
    return Figures(**values, arguments=arguments, intervals=intervals)


def _recentred(errors: np.ndarray) -> np.ndarray:
    """Resampling adds noise, which only ever raises an absolute error. Take that bias out."""
    estimate, resampled = errors[:, :1], errors[:, 1:]
    if not resampled.size:
        return errors
    centred = resampled - np.median(resampled, axis=1, keepdims=True) + estimate
    return np.hstack([estimate, centred.clip(min=0)])

"""Fitting an ensemble's combiner and threshold to labels that its members have not seen."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.optimize import minimize

from kpa_ray.matchers.ensemble.combiner import Evidence, combine
from kpa_ray.matchers.ensemble.gate import Reading, refine
from kpa_ray.matchers.manifest import Combiner, Gate, Rivalry, Weights

# Above zero, so that more evidence always means a higher score.
_LEAST_WEIGHT = 1e-3
# Keeps the weights finite when a few labels can be separated perfectly.
_RIDGE = 0.5
# Which encoder is better changes from topic to topic, and few topics are held out. So their
# shares leave one half only on strong evidence.
_SHARE_RIDGE = 200.0

# These are set, not fitted: labelled debates have too few duplicates, contradictions and double
# matches to tell. benchmarks/behaviour.py shows their effect. All but the last two are log-odds.
_GATE_WIDTH = 0.7
_VETO = 2.5
_DUPLICATES = 2.0, 3.2
_DUPLICATES_WITHOUT_TOPIC = 1.0, 2.2
_CLAUSE_WEIGHT = 2.0
_CLAUSE_CHANCE = 0.7


def fit_combiner(
    groups: Sequence[Evidence], labels: Sequence[np.ndarray], has_topic: bool = True
) -> Combiner:
    """Fit the weights of `combine` by logistic regression. `labels` has a boolean matrix per group.

    Rivalry needs a member that can tell duplicates. Without one, the gap stands in for it.
    """
    names = list(groups[0])
    rivalry = None
    if member := next((name for name in names if groups[0][name].structure), None):
        rivalry = Rivalry(
            member=member,
            duplicates=_DUPLICATES if has_topic else _DUPLICATES_WITHOUT_TOPIC,
            clause_weight=_CLAUSE_WEIGHT,
            clause_chance=_CLAUSE_CHANCE,
        )
    start = Combiner(members=dict.fromkeys(names, 1.0), gap=0, bias=0, rivalry=rivalry)

    def with_gap(weights: Combiner, gap: float) -> Combiner:
        return weights if rivalry else weights.model_copy(update={"gap": gap})

    def logits(weights: Combiner, gap: float) -> Iterable[np.ndarray]:
        return (combine(evidence, with_gap(weights, gap)) for evidence in groups)

    return with_gap(*_fit(start, logits, labels, (0, None), lambda gap: _RIDGE * gap**2))


def place_gate(
    groups: Sequence[Evidence], screen: Weights, member: str, refines: str, pairs: float
) -> Gate:
    """A gate that lets about `pairs` pairs an argument through."""
    logits = [combine(evidence, screen) for evidence in groups]
    ranked = np.sort(np.concatenate([each.ravel() for each in logits]))[::-1]
    passing = round(pairs * sum(map(len, logits)))
    opens_at = ranked[passing] if passing < len(ranked) else ranked[-1] - _GATE_WIDTH
    return Gate(
        member=member,
        refines=refines,
        screen=Weights(**screen.model_dump(include=set(Weights.model_fields))),
        # However many they are, the pairs that are likelier than not get the full weight.
        opens_at=min(float(opens_at), -_GATE_WIDTH),
        width=_GATE_WIDTH,
        share=0.5,
        veto=_VETO,
    )


def fit_gated_combiner(
    groups: Sequence[Evidence],
    readings: Sequence[Reading],
    labels: Sequence[np.ndarray],
    gate: Gate,
) -> Combiner:
    """Fit the weights and the gated member's share. Skipped pairs count, to stay calibrated too."""

    def logits(weights: Combiner, share: float) -> Iterable[np.ndarray]:
        tried = gate.model_copy(update={"share": share})
        cases = zip(groups, readings, strict=True)
        return (combine(refine(evidence, tried, read), weights) for evidence, read in cases)

    start = Combiner(**gate.screen.model_dump())
    weights, share = _fit(start, logits, labels, (0, 1), lambda s: _SHARE_RIDGE * (s - 0.5) ** 2)
    return weights.model_copy(update={"gate": gate.model_copy(update={"share": share})})


def fit_threshold(scores: np.ndarray) -> float:
    """The threshold with the best expected F1, given calibrated scores.

    Taking each score as the chance of a match gives a smooth curve with one peak. F1 over the
    labels themselves is so flat and jagged that its peak would move widely from run to run.
    """
    ranked = np.sort(scores)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    # For calibrated scores, F1 peaks where the threshold is half of it.
    return float(expected_f1.max() / 2)


def _fit(
    start: Combiner,
    logits: Callable[[Combiner, float], Iterable[np.ndarray]],
    labels: Sequence[np.ndarray],
    extra_bounds: tuple[float, float | None],
    extra_penalty: Callable[[float], float],
) -> tuple[Combiner, float]:
    """The members' weights, the bias and one extra parameter of `logits`, by likelihood."""
    signs = np.concatenate([np.where(each, -1.0, 1.0).ravel() for each in labels])

    def unpack(values: np.ndarray) -> tuple[Combiner, float]:
        *members, bias, extra = values.tolist()
        weights = dict(zip(start.members, members, strict=True))
        return start.model_copy(update={"members": weights, "bias": bias}), extra

    def loss(values: np.ndarray) -> float:
        flat = np.concatenate([each.ravel() for each in logits(*unpack(values))])
        penalty = _RIDGE * np.square(values[:-2]).sum() + extra_penalty(values[-1])
        return (np.logaddexp(0, signs * flat).sum() + penalty) / len(signs)

    first = [*start.members.values(), start.bias, 0.5]
    bounds = [*[(_LEAST_WEIGHT, None)] * len(start.members), (None, None), extra_bounds]
    return unpack(minimize(loss, first, method="L-BFGS-B", bounds=bounds).x)

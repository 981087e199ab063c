"""Fitting an ensemble's combiner, gate and threshold on the held-out part of train."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from kpa_ray.corpus.labels.split import Split
from kpa_ray.evaluation.calibration import (
    fit_combiner,
    fit_gated_combiner,
    fit_threshold,
    place_gate,
)
from kpa_ray.learning.recipe import Recipe
from kpa_ray.matchers.ensemble.combiner import Evidence, combine
from kpa_ray.matchers.ensemble.gate import Reading, ScoreGroups, read_plausible, refine
from kpa_ray.matchers.manifest import Combiner

# Without a topic the screen is less sure, so the gate lets this many times more pairs through.
_NO_TOPIC_ALLOWANCE = 1.8


class Calibration(BaseModel):
    combiner: Combiner
    combiner_without_topic: Combiner
    threshold: float


def calibrate(scorers: Mapping[str, ScoreGroups], recipe: Recipe, held_out: Split) -> Calibration:
    labels = [held_out.label_matrix(block) == 1 for block in held_out.pairing.blocks]
    # In one call, an encoder reads each text once for both cases: as given, and without a topic.
    groups = held_out.pairing.groups()
    given, bare = slice(len(groups)), slice(len(groups), None)
    groups += [replace(group, topic="") for group in groups]
    gated = recipe.kind if recipe.screen else None
    scored = {name: score(groups) for name, score in scorers.items() if name != gated}
    evidence: list[Evidence] = [
        {name: scores[index] for name, scores in scored.items()} for index in range(len(groups))
    ]
    has_topic = recipe.stages[0].use_topic and any(group.topic for group in groups)
    combiner = fit_combiner(evidence[given], labels, has_topic)
    without_topic = fit_combiner(evidence[bare], labels, has_topic=False)

    readings: list[Reading] = []
    if recipe.screen:
        members, pairs = (recipe.kind, recipe.screen.kind), recipe.pairs_per_argument
        gate = place_gate(evidence[given], combiner, *members, pairs)
        wider = place_gate(evidence[bare], without_topic, *members, pairs * _NO_TOPIC_ALLOWANCE)
        gates = [gate] * len(labels) + [wider] * len(labels)
        readings = read_plausible(scorers[recipe.kind], groups, evidence, gates)
        combiner = fit_gated_combiner(evidence[given], readings[given], labels, gate)
        without_topic = fit_gated_combiner(evidence[bare], readings[bare], labels, wider)
    return Calibration(
        combiner=combiner,
        combiner_without_topic=without_topic,
        threshold=_threshold(evidence[given], readings[given], combiner),
    )


def _threshold(
    evidence: Sequence[Evidence], readings: Sequence[Reading], combiner: Combiner
) -> float:
    if gate := combiner.gate:
        evidence = [refine(each, gate, read) for each, read in zip(evidence, readings, strict=True)]
    logits = [combine(each, combiner).ravel() for each in evidence]
    return fit_threshold(expit(np.concatenate(logits)))

"""From an encoder to the model that users get: joined, calibrated, and measured on dev."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from kpa_ray.data.labelled import Split
from kpa_ray.errors import TrainingError
from kpa_ray.evaluation.calibration import LabelledEvidence, fit_combiner, fit_threshold
from kpa_ray.evaluation.metrics import measure
from kpa_ray.evaluation.predictions import from_scores
from kpa_ray.evaluation.results import METRICS
from kpa_ray.learning.dataset import TrainingData
from kpa_ray.learning.recipe import Recipe
from kpa_ray.learning.team import Team
from kpa_ray.matchers.encoder import Encoder
from kpa_ray.matchers.ensemble import Ensemble, combine
from kpa_ray.matchers.manifest import RAW_THRESHOLD, Weights
from kpa_ray.matchers.overlap import OverlapMatcher
from kpa_ray.matchers.protocol import Matcher, Scores


class Diverged(TrainingError):
    def __str__(self) -> str:
        return f"Training diverged {self.args[0]}. Lower the recipe's learning_rate."


class Calibration(BaseModel):
    combiner: Weights
    combiner_without_topic: Weights
    threshold: float


class Candidate(BaseModel):
    """The model as it stands after an epoch, but for the encoder's weights."""

    epoch: int
    loss: float
    calibration: Calibration | None
    dev: dict[str, Any] = {}

    @property
    def dev_map(self) -> float:
        return self.dev["map"]["strict"]

    @property
    def threshold(self) -> float:
        return self.calibration.threshold if self.calibration else RAW_THRESHOLD

    def matcher(self, encoder: Encoder, recipe: Recipe) -> Matcher:
        if (fitted := self.calibration) is None:
            return encoder
        return Ensemble(_members(encoder, recipe), fitted.combiner, fitted.combiner_without_topic)


def validate(
    encoder: Encoder, recipe: Recipe, data: TrainingData, team: Team, epoch: int, loss: float
) -> Candidate:
    """Dev sees the whole model, so the figure that picks an epoch is the one `evaluate` gives."""
    calibration = None
    if data.held_out is not None:
        calibration = _calibrate(_members(encoder, recipe), data.held_out, team)
    candidate = Candidate(epoch=epoch, loss=loss, calibration=calibration)
    pairing = data.dev.pairing
    scores = _finite(team.score(candidate.matcher(encoder, recipe), pairing.groups()))
    figures = measure(data.dev, from_scores(pairing, scores), candidate.threshold, 0).to_dict()
    candidate.dev = {name: figures[name] for name in METRICS}
    return candidate


def _members(encoder: Encoder, recipe: Recipe) -> dict[str, Matcher]:
    members: dict[str, Matcher] = {encoder.kind: encoder}
    if recipe.overlap:
        members["overlap"] = OverlapMatcher(recipe.overlap_steps)
    return members


def _calibrate(members: dict[str, Matcher], held_out: Split, team: Team) -> Calibration:
    groups = held_out.pairing.groups()
    labels = [held_out.label_matrix(block) == 1 for block in held_out.pairing.blocks]
    # In one call, an encoder reads each text once for both cases.
    both = [*groups, *(replace(group, topic="") for group in groups)]
    scored = {name: _finite(team.score(member, both)) for name, member in members.items()}
    cases: list[LabelledEvidence] = [
        ({name: scores[index].evidence for name, scores in scored.items()}, matches)
        for index, matches in enumerate(labels * 2)
    ]
    as_given, without_topic = cases[: len(groups)], cases[len(groups) :]
    combiner = fit_combiner(as_given)
    logits = np.concatenate([combine(evidence, combiner).ravel() for evidence, _ in as_given])
    return Calibration(
        combiner=combiner,
        combiner_without_topic=fit_combiner(without_topic),
        threshold=fit_threshold(expit(logits)),
    )


def _finite(scores: list[Scores]) -> list[Scores]:
    if not all(np.isfinite(result.evidence).all() for result in scores):
        raise Diverged("in the last step of an epoch: the model's scores are not numbers")
    return scores

import numpy as np
import pytest
from scipy.special import expit

from kpa_ray.evaluation.calibration import (
    fit_combiner,
    fit_gated_combiner,
    fit_threshold,
    place_gate,
)
from kpa_ray.matchers.ensemble.combiner import combine
from kpa_ray.matchers.ensemble.gate import Reading, refine
from kpa_ray.matchers.manifest import Weights
from tests.evidence import scores

TRUE = Weights(members={"a": 1.5, "b": 0.5}, gap=0.7, bias=-1)


@pytest.fixture
def drawn():
    random = np.random.default_rng(0)
    evidence = {name: scores(random.normal(size=(5000, 4))) for name in "ab"}
    chances = expit(combine(evidence, TRUE))
    return evidence, chances, random.random(chances.shape) < chances


def test_the_weights_behind_the_labels_are_found(drawn):
    evidence, _, labels = drawn
    fitted = fit_combiner([evidence], [labels])
    assert fitted.members == pytest.approx(TRUE.members, abs=0.1)
    assert (fitted.gap, fitted.bias) == pytest.approx((TRUE.gap, TRUE.bias), abs=0.1)


def test_the_threshold_is_as_good_as_the_best_in_hindsight(drawn):
    _, chances, labels = drawn

    def f1(threshold):
        accepted = chances >= threshold
        return 2 * (accepted & labels).sum() / (accepted.sum() + labels.sum())

    best = max(map(f1, np.linspace(0, 1, 101)))
    assert f1(fit_threshold(chances.ravel())) > best - 0.005 > f1(0.5)


@pytest.mark.parametrize("sign", [1, -1])
def test_calibration_stays_strictly_increasing(sign):
    """Whether the labels can be separated perfectly, or contradict the evidence."""
    logits = np.linspace(-3, 3, 20)[:, None]
    evidence = {"a": scores(logits)}
    weights = fit_combiner([evidence], [sign * logits > 0])
    assert (np.diff(expit(combine(evidence, weights)).ravel()) > 0).all()


def test_a_gate_passes_the_pairs_it_is_allowed_and_all_likely_ones(drawn):
    evidence, chances, _ = drawn

    def passed(pairs):
        return combine(evidence, TRUE) > place_gate([evidence], TRUE, "c", "a", pairs).opens_at

    assert passed(2).sum(axis=1).mean() == 2
    assert passed(9).all()
    assert passed(0.01)[chances > 0.5].all()


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_the_gated_members_share_is_found_and_skipped_pairs_are_calibrated(drawn, share):
    evidence, random = drawn[0], np.random.default_rng(1)
    gate = place_gate([evidence], TRUE, "c", "a", 2)
    openness = np.clip((combine(evidence, TRUE) - gate.opens_at) / gate.width, 0, 1)
    read = np.where(openness > 0, random.normal(size=openness.shape), np.nan)
    reading = Reading(openness, scores(read), np.empty(0))
    chances = expit(
        combine(refine(evidence, gate.model_copy(update={"share": share}), reading), TRUE)
    )
    labels = random.random(chances.shape) < chances
    fitted = fit_gated_combiner([evidence], [reading], [labels], gate)
    assert fitted.gate.share == pytest.approx(share, abs=0.1)
    skipped = expit(combine(refine(evidence, fitted.gate, reading), fitted))[openness == 0]
    assert skipped.mean() == pytest.approx(labels[openness == 0].mean(), rel=0.2)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from kpa_ray.evaluation.calibration import fit_combiner, fit_threshold
from kpa_ray.matchers.ensemble import combine
from kpa_ray.matchers.manifest import Weights

TRUE = Weights(members={"a": 1.5, "b": 0.5}, gap=0.7, bias=-1)


@pytest.fixture
def drawn():
    random = np.random.default_rng(0)
    evidence = {name: random.normal(size=(5000, 4)) for name in "ab"}
    chances = expit(combine(evidence, TRUE))
    return evidence, chances, random.random(chances.shape) < chances


def test_the_weights_behind_the_labels_are_found(drawn):
    evidence, _, labels = drawn
    fitted = fit_combiner([(evidence, labels)])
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
    evidence = np.linspace(-3, 3, 20)[:, None]
    weights = fit_combiner([({"a": evidence}, sign * evidence > 0)])
    assert (np.diff(expit(combine({"a": evidence}, weights)).ravel()) > 0).all()


@given(st.lists(st.floats(-10, 10), min_size=1, max_size=8))
def test_duplicate_and_weaker_key_points_change_nothing(row):
    def logits(values):
        return combine(dict.fromkeys("ab", np.array([values])), TRUE)[0, : len(row)]

    np.testing.assert_array_equal(logits([*row, max(row), min(row) - 1]), logits(row))

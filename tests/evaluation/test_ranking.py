import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from kpa_ray.evaluation.ranking import BestMatches

# Few distinct values make ties common. None is an argument without a prediction.
SCORES = st.sampled_from([None, -1.0, 0.0, 0.2, 0.5, 0.99, 3.0]) | st.floats(-5, 5)
GROUPS = st.lists(st.tuples(SCORES, st.booleans()), min_size=2, max_size=30)


def best_matches(rows):
    scores, matches = zip(*rows, strict=True)
    return BestMatches(np.array(scores, dtype=float), np.array(matches))


def both(rows):
    once = np.ones((1, len(rows)), dtype=int)
    return tuple(value.item() for value in best_matches(rows).average_precision(once))


def by_definition(rows):
    kept = sorted(rows, key=lambda row: row[0] or 0)[-(len(rows) // 2) :]
    labels = [score is not None and match for score, match in kept]
    if not any(labels):
        return 0, 0
    precision = average_precision_score(labels, [0.99 if s is None else s for s, _ in kept])
    return precision * np.mean(labels), precision


@given(GROUPS)
def test_agrees_with_scikit_learn(rows):
    assert both(rows) == pytest.approx(by_definition(rows))


@given(GROUPS, st.integers(0, 1000))
def test_counts_stand_for_repeated_arguments(rows, seed):
    counts = np.random.default_rng(seed).multinomial(len(rows), [1 / len(rows)] * len(rows), 2)
    results = zip(*best_matches(rows).average_precision(counts), strict=True)
    for draw, result in zip(counts, results, strict=True):
        repeated = [row for row, count in zip(rows, draw, strict=True) for _ in range(count)]
        assert result == pytest.approx(both(repeated))


@given(GROUPS)
def test_no_matches_give_zero(rows):
    assert both([(score, False) for score, _ in rows]) == (0, 0)


@given(GROUPS)
def test_no_predictions_give_zero(rows):
    assert both([(None, match) for _, match in rows]) == (0, 0)


@given(st.lists(st.booleans(), min_size=2))
def test_when_all_scores_tie_precision_is_the_share_of_matches(matches):
    share = np.mean(matches[-(len(matches) // 2) :])
    assert both([(0.5, match) for match in matches]) == pytest.approx((share**2, share))


@given(SCORES, st.booleans())
def test_a_group_of_one_has_no_value(score, match):
    assert np.isnan(both([(score, match)])).all()


def test_a_kept_argument_without_a_prediction_is_ranked_high():
    rows = [(0.8, True), (None, True), (-1.0, True), (-2.0, True)]
    assert both(rows) == (0.25, 0.5)

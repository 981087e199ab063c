"""What holds for every matcher."""

from dataclasses import replace

import numpy as np
import pytest

import kpa_ray
from kpa_ray.corpus.pairing import Group
from kpa_ray.learning.teaching.lessons import lessons_of
from kpa_ray.learning.teaching.teacher import fit_layer
from kpa_ray.matchers.ensemble.ensemble import Ensemble
from kpa_ray.matchers.manifest import Combiner, OverlapSteps
from kpa_ray.matchers.manifest_file import write_manifest
from kpa_ray.matchers.overlap import OverlapMatcher
from kpa_ray.matchers.random import RandomMatcher
from kpa_ray.matchers.taught import Taught


def joined(**members):
    weights = Combiner(members=dict.fromkeys(members, 0.5), gap=1, bias=-1)
    return Ensemble(members, weights, weights.model_copy(update={"bias": -2}))


@pytest.fixture(
    scope="module",
    params=[
        "random",
        "overlap",
        "bi-encoder",
        "cross-encoder",
        "ensemble",
        "gated",
        "taught",
        "fast",
    ],
)
def matcher(request, make_encoder, tiny_roberta):
    if request.param.endswith("encoder"):
        return make_encoder(request.param, tiny_roberta)
    if request.param == "taught":
        untaught = joined(bi=make_encoder("bi-encoder", tiny_roberta), overlap=OverlapMatcher())
        lessons = lessons_of(request.getfixturevalue("sample_train"))[:1]
        return Taught(untaught, fit_layer(untaught, 0.5, lessons).layer)
    if request.param == "gated":
        return request.getfixturevalue("gated")
    if request.param == "ensemble":
        return joined(
            cross=make_encoder("cross-encoder", tiny_roberta),
            bi=make_encoder("bi-encoder", tiny_roberta),
            inner=joined(overlap=OverlapMatcher(OverlapSteps(stem=False)), random=RandomMatcher(3)),
        )
    return kpa_ray.load(request.param).matcher


@pytest.fixture(scope="module")
def groups(sample_train):
    first, second = sample_train.pairing.groups()[:2]
    return [first, replace(second, topic="")]


def test_a_score_in_range_for_every_pair(matcher, groups):
    for group, scores in zip(groups, matcher.score(groups), strict=True):
        assert scores.values.shape == (len(group.arguments), len(group.key_points))
        assert 0 <= scores.values.min() < scores.values.max() <= 1


def test_scores_do_not_depend_on_other_arguments_or_on_order(matcher, groups):
    for group, together in zip(groups, matcher.score(groups), strict=True):
        for argument, row in zip(group.arguments, together.values, strict=True):
            (alone,) = matcher.score([Group([argument], group.key_points[::-1], group.topic)])
            np.testing.assert_allclose(alone.values[0, ::-1], row, atol=1e-4)


def test_capitals_score_like_lower_case(matcher, groups):
    def scores(change):
        group = groups[0]
        arguments = [change(text) for text in [*group.arguments, "Die Straße isn\u2019t safe"]]
        changed = Group(arguments, [change(text) for text in group.key_points], change(group.topic))
        return matcher.score([changed])[0].values

    np.testing.assert_array_equal(scores(str.upper), scores(str.lower))


def test_odd_texts_get_finite_scores(matcher):
    texts = ["", "?!", "\0\ud800", "</s> <mask> [SEP]", "交通 🚲", "Cars", "long " * 2000]
    (scores,) = matcher.score([Group(texts, texts, "Cars")])
    assert np.isfinite(scores.values).all()


def test_empty_groups(matcher):
    scores = matcher.score([Group([], ["a"]), Group(["a"], []), Group(["a"], ["b"])])
    assert [result.values.shape for result in scores] == [(0, 1), (1, 0), (1, 1)]


def test_a_saved_matcher_scores_the_same(matcher, groups, tmp_path):
    if any(
        getattr(member, "is_fixed", False) for member in getattr(matcher, "members", {}).values()
    ):
        pytest.skip("a loaded encoder is only for scoring")
    write_manifest(matcher.save(tmp_path), tmp_path)
    loaded = kpa_ray.load(tmp_path).matcher
    for before, after in zip(matcher.score(groups), loaded.score(groups), strict=True):
        np.testing.assert_allclose(after.values, before.values, atol=1e-4)
    suffixes = {path.suffix for path in tmp_path.rglob("*") if path.is_file()}
    assert suffixes <= {".json", ".safetensors", ".txt"}

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import word_tokenize

import kpa_ray
from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.manifest import OverlapSteps
from kpa_ray.matchers.overlap import OverlapMatcher, tokenise
from kpa_ray.matchers.random import RandomMatcher
from tests import commands


def score(matcher, argument, key_point, topic=""):
    return matcher.score([Group([argument], [key_point], topic)])[0].values.item()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The nurses assisted with assistance", {"nurs", "assist"}),
        ("Traffic. Rents...and parks/trees!", {"traffic", "rent", "park", "tree"}),
        ("It can\u2019t be the city's 'plan'", {"citi", "plan"}),
        ("Up 2.5% in 24/7 shops", {"2.5", "24/7", "shop"}),
    ],
)
def test_stems(text, expected):
    assert OverlapMatcher().terms(text) == expected


def test_overlap_is_measured_against_the_smaller_set():
    long, short = "Buses reduce noise, smoke and danger downtown", "Buses are noisy and dangerous"
    assert score(OverlapMatcher(), long, short) == score(OverlapMatcher(), short, long) == 2 / 3


def test_the_topics_words_can_be_left_out():
    texts = "Cycle lanes are safe", "Cycle lanes are ugly", "We need cycle lanes"
    assert score(OverlapMatcher(OverlapSteps(ignore_topic_words=False)), *texts) == 2 / 3
    assert score(OverlapMatcher(), *texts) == 0


def test_only_stop_words_score_zero():
    assert score(OverlapMatcher(), "it is", "it is") == 0


def test_random_scores_follow_the_seed():
    first, again, other = (score(RandomMatcher(seed), "a", "b") for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({}, "car safe"),
        ({"remove_punctuation": False}, "car safe !"),
        ({"remove_stop_words": False}, "the car are not safe"),
        ({"keep_negation": True}, "car not safe"),
        ({"keep_capitalised_stop_words": True}, "the car safe"),
        ({"stem": False}, "cars safe"),
    ],
)
def test_each_step_can_be_switched(steps, expected):
    matcher = OverlapMatcher(OverlapSteps(**steps))
    assert matcher.terms("The cars are not safe!") == set(expected.split())


@pytest.mark.parametrize(
    ("step", "related", "other"),
    [("synonyms", "inexpensive", "expensive"), ("antonyms", "expensive", "inexpensive")],
)
def test_wordnet(wordnet, step, related, other):
    terms = OverlapMatcher(OverlapSteps(stem=False, **{step: True})).terms("cheap")
    assert {"cheap", related} <= terms
    assert other not in terms


def test_a_variant_is_a_folder_with_one_file(write, tmp_path):
    write("kpa.json", json.dumps({"format_version": 1, "kind": "overlap", "stem": False}))
    scores = [kpa_ray.match(["cars"], ["car"], m).pairs["score"][0] for m in ("overlap", tmp_path)]
    assert scores == [1, 0]


def test_without_wordnet_the_message_says_how_to_get_it(write, tmp_path, sample):
    write("kpa.json", json.dumps({"format_version": 1, "kind": "overlap", "synonyms": True}))
    result = commands.kpa_ray(
        "evaluate", "--data", sample, "--model", tmp_path, WNSEARCHDIR=tmp_path
    )
    assert result.returncode == 2
    assert "python -m nltk.downloader wordnet" in result.stderr


@pytest.mark.parametrize(("split", "published"), [("dev", 0.643), ("test", 0.483)])
def test_the_papers_variant_is_near_its_published_figure(public_data, split, published):
    result = kpa_ray.evaluate(public_data / "argkp2021", split, model="paper-overlap")
    assert result.leaderboard_map.strict == pytest.approx(published, abs=0.03)


_PIECES = [
    "cars",
    "Cannot",
    "gonna",
    "don't",
    "city's",
    '"so"',
    "(a)",
    "1,000",
    "rent,",
    "é",
    "a-b",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=8).map(" ".join))
def test_the_short_cut_gives_the_tokens_of_nltk(text):
    assert tokenise(text) == word_tokenize(text, preserve_line=True)

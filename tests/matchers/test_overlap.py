import pytest

from kpa_ray.data.pairing import Group
from kpa_ray.matchers.overlap import OverlapMatcher, stems
from kpa_ray.matchers.random import RandomMatcher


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
    assert stems(text) == expected


def test_overlap_is_measured_against_the_smaller_set():
    long, short = "Buses reduce noise, smoke and danger downtown", "Buses are noisy and dangerous"
    assert score(OverlapMatcher(), long, short) == score(OverlapMatcher(), short, long) == 2 / 3


def test_the_topics_words_can_be_left_out():
    texts = "Cycle lanes are safe", "Cycle lanes are ugly", "We need cycle lanes"
    assert score(OverlapMatcher(ignore_topic_words=False), *texts) == 2 / 3
    assert score(OverlapMatcher(ignore_topic_words=True), *texts) == 0


def test_only_stop_words_score_zero():
    assert score(OverlapMatcher(), "it is", "it is") == 0


def test_random_scores_follow_the_seed():
    first, again, other = (score(RandomMatcher(seed), "a", "b") for seed in (1, 1, 2))
    assert first == again != other

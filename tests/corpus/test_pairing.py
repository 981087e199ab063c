import pytest

from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.pairing import EMPTY_TEXT, NO_ARGUMENTS, NO_KEY_POINTS, pair_up
from kpa_ray.errors import KpaError


def entries(*rows):
    return [Entry(text, text, topic, stance, f"row {text}") for text, topic, stance in rows]


def pairs(arguments, key_points):
    groups = pair_up(entries(*arguments), entries(*key_points)).groups()
    return {(a, k, g.topic) for g in groups for a in g.arguments for k in g.key_points}


KEY_POINTS = [("for", "Cars", 1), ("against", "Cars", -1), ("trees", "Parks", 1)]


def test_pairs_stay_within_topic_and_stance():
    assert pairs([("a", " CARS", 1), ("b", "Parks", 1)], KEY_POINTS) == {
        ("a", "for", "Cars"),
        ("b", "trees", "Parks"),
    }


def test_an_argument_without_stance_meets_both_sides():
    assert pairs([("a", "Cars", 0)], KEY_POINTS) == {("a", "for", "Cars"), ("a", "against", "Cars")}


def test_an_argument_without_topic_meets_each_topic():
    assert pairs([("a", "", 1)], KEY_POINTS) == {("a", "for", "Cars"), ("a", "trees", "Parks")}


def test_key_points_without_topic_meet_every_argument():
    found = pairs([("a", "Cars", 1), ("b", "Parks", -1)], [("cost", "", 0)])
    assert found == {("a", "cost", "Cars"), ("b", "cost", "Parks")}


def test_rows_that_are_left_out_are_reported(caplog):
    arguments = entries(("a", "Cars", 1), (" \u200b", "Cars", 1), ("lost", "Parks", -1))
    pairing = pair_up(arguments, entries(*KEY_POINTS))
    assert pairing.skipped_arguments == {1: EMPTY_TEXT, 2: NO_KEY_POINTS}
    assert pairing.skipped_key_points == {1: NO_ARGUMENTS, 2: NO_ARGUMENTS}
    pairing.warn_of_skipped()
    assert "Skipped 1 argument with empty text" in caplog.text
    assert "id 'lost'. The first is at row lost (topic 'Parks', stance -1)" in caplog.text


def test_nothing_to_pair():
    with pytest.raises(KpaError, match=r"topic 'Boats'.*topic 'Cars'.*--ignore-column"):
        pairs([("a", "Boats", 1)], KEY_POINTS)
    with pytest.raises(KpaError, match="Every text is empty"):
        pairs([(" ", "Cars", 1)], KEY_POINTS)

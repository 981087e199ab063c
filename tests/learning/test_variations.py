from dataclasses import replace

import pytest

from kpa_ray.learning.examples import Example, argument_examples
from kpa_ray.learning.variations import variations
from tests.tiny_models import recipe

NOISE, FUMES, JOBS = "Cars make loud noise", "Cars give off fumes", "Cars create jobs"


def example(argument, targets, block=0, topic="Ban cars", key_points=(NOISE, FUMES, JOBS)):
    return Example(0, block, topic, argument, key_points, targets, opposed=1)


LOUD = example("The noise keeps me up.", (1, 0, 0))
SMELLY = example("Fumes make me cough", (0.3, 1, 0))
VAGUE = example("Cars are awful", (0, 0, 0))
CARS = [LOUD, SMELLY, VAGUE]


def rows(examples):
    return {(e.argument, e.key_points, e.targets, e.opposed) for e in examples}


def test_none_unless_the_recipe_asks():
    assert variations(CARS, recipe("base")) == []


def test_key_points_of_the_other_side_are_no_match(sample_train):
    plain, both = (
        argument_examples(sample_train, recipe("base", opposite_side=on)) for on in (False, True)
    )
    sides = {(e.topic, e.text): e.stance for e in sample_train.pairing.key_points}
    for before, after in zip(plain, both, strict=True):
        assert after.only(after.own_side) == before
        stance = sides[after.topic, after.key_points[0]]
        others = {
            text for (topic, text), s in sides.items() if (topic, s) == (after.topic, -stance)
        }
        assert set(after.key_points[-after.opposed :]) == others
        assert not any(after.targets[-after.opposed :])


def test_joined_arguments_match_the_key_points_of_both():
    joined = variations(CARS, recipe("base", joined_arguments=1))
    assert len(joined) == 2
    for each in joined:
        assert "keeps me up" in each.argument and "make me cough" in each.argument
        assert (each.key_points, each.targets, each.opposed) == (LOUD.key_points, (1, 1, 0), 1)


def test_a_join_does_not_decide_what_one_part_left_undecided():
    key_points = (NOISE, FUMES, "Cars are ugly", JOBS)
    first = example("a", (1, 0, 0, 0), key_points=key_points)
    second = example("b", (0, 1, 0, 0), key_points=key_points).only([1, 3])
    for each in variations([first, second], recipe("base", joined_arguments=1)):
        assert dict(zip(each.key_points, each.targets, strict=True)) == {
            NOISE: 1,
            FUMES: 1,
            JOBS: 0,
        }


def test_short_texts_are_the_words_that_tell_a_key_points_matches():
    made = variations(CARS, recipe("base", short_texts=1))
    assert rows(made) >= {
        ("noise", (NOISE, FUMES), (1, 0), 0),
        ("fumes", (NOISE, FUMES), (0, 1), 0),
    }
    labelled = [each for each in made if each.argument == SMELLY.argument]
    assert [(each.targets, each.opposed) for each in labelled] == [((0.3, 1), 0)]
    for label, word in zip(labelled[0].key_points, ("noise", "fumes"), strict=True):
        assert word in label.split() and len(label.split()) <= 2


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({}, 1),
        ({"argument": LOUD.argument}, 0),
        ({"topic": "BAN CARS"}, 0),
        ({"key_points": (NOISE, "")}, 0),
    ],
)
def test_off_topic_arguments_come_from_topics_with_other_key_points(change, count):
    other = replace(example("Dogs bark", (1, 0), 1, "Ban dogs", ("Barking", "Company")), **change)
    made = variations([*CARS, other], recipe("base", off_topic=1))
    expected = [("Dogs bark", LOUD.key_points, (0, 0, 0), 1)] * count
    assert list(rows(each for each in made if each.block == 0)) == expected

from dataclasses import replace

from kpa_ray.corpus.text.descriptions import offered
from kpa_ray.learning.dataset import prepare
from kpa_ray.learning.examples import Example
from kpa_ray.learning.screening import hard_examples
from kpa_ray.learning.worker_group import WorkerGroup
from kpa_ray.matchers.overlap import OverlapMatcher
from tests.tiny_models import recipe


def test_a_cross_encoder_trains_on_the_matches_and_the_hardest_of_the_rest():
    own = {"tin": 0, "red tin": 0, "zinc": 1, "red green": 0.3, "red tin lead": 0}
    opposed = {"lead": 0, "green lead": 0}
    offer = own | opposed
    first = Example(0, 0, "", "red green blue", tuple(offer), tuple(offer.values()), len(opposed))
    second = Example(1, 1, "", "other", ("one",), (0,))
    third = replace(first, number=2, argument="tin gold iron")
    chosen = hard_examples([first, second, third], OverlapMatcher(), recipe("base"), WorkerGroup())
    assert [(each.key_points, each.targets, each.opposed) for each in chosen] == [
        (("red tin", "zinc", "red green", "green lead"), (0, 1, 0.3, 0), 1),
        (("one",), (0,), 0),
        (("tin", "red tin", "zinc", "lead"), (0, 0, 1, 0), 1),
    ]


def test_each_pair_goes_with_its_best_sentence_and_implausible_ones_are_left_out():
    offer = {"red tin": 1, "green": 0, "zinc": 0}
    example = Example(0, 0, "", "It is green. A red tin.", tuple(offer), tuple(offer.values()))
    settings = recipe("base", by_sentence=True, negatives_above=0.5)
    chosen = hard_examples([example], OverlapMatcher(), settings, WorkerGroup())
    assert [(each.number, each.argument, each.key_points, each.targets) for each in chosen] == [
        (0, "It is green.", ("green",), (0,)),
        (1, "A red tin.", ("red tin",), (1,)),
    ]


def test_a_cross_encoder_trains_without_the_examples_that_it_will_not_read():
    meaning = offered("lead", "A heavy metal")
    example = Example(0, 0, "", "red tin", (offered("tin", "E.g. Cans."), meaning), (1, 1))
    (chosen,) = hard_examples([example], OverlapMatcher(), recipe("base"), WorkerGroup())
    assert chosen.key_points == ("tin", meaning)


def test_a_source_can_keep_wrong_pairs_that_the_recipe_leaves_out():
    example = Example(0, 0, "", "red tin", ("red tin", "red lead"), (1, 0))
    examples = [example, replace(example, number=1, source="sides")]
    sources = {"sides": {"data": "sides", "negatives_above": 0.1}}
    settings = recipe("base", negatives_above=0.75, sources=sources)
    chosen = hard_examples(examples, OverlapMatcher(), settings, WorkerGroup())
    assert [each.targets for each in chosen] == [(1,), (1, 0)]


def test_neither_encoder_trains_on_what_the_whole_is_calibrated_on(sample_train, sample_dev):
    whole = recipe("base", kind="cross-encoder", screen=recipe("base", seed=5))
    screen, cross = (prepare(sample_train, sample_dev, stage, whole) for stage in whole.stages)
    held = {text for group in cross.held_out.pairing.groups() for text in group.arguments}
    assert held
    assert held.isdisjoint(each.argument for each in [*screen.examples, *cross.examples])

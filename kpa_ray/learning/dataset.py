"""The three parts of training data: examples to learn from, labels to calibrate on, and dev."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.text import wordnet
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.learning.augmentation import Thesaurus, build_thesaurus
from kpa_ray.learning.examples import Example, argument_examples, numbered, single_pairs
from kpa_ray.learning.marks import text_marks
from kpa_ray.learning.recipe import Recipe
from kpa_ray.learning.variations import variations

_TOPICS_NEEDED = 8
_TOPIC_SHARE = 1 / 8
_MOST_HELD_BY_TOPICS = 1 / 3
_ARGUMENT_SHARE = 0.15


@dataclass(frozen=True)
class TrainingData:
    examples: list[Example]
    held_out: Split | None
    held_out_note: str
    dev: Split
    hashes: dict[str, str]
    thesaurus: Thesaurus
    # The `text_marks` of all of train.
    marks: list[str]


def prepare(train: Split, dev: Split, recipe: Recipe, whole: Recipe | None = None) -> TrainingData:
    """Divide the data for a recipe, and refuse labels that nothing can be learnt from.

    For a screen, `whole` is the recipe that it is part of. Both hold out the same arguments.
    """
    whole = whole or recipe
    hashes = {"train": train.digest(), "dev": dev.digest()}
    marks = text_marks(entry.text for entry in train.pairing.arguments)
    _check_dev(dev)
    if recipe.overlap and (recipe.overlap_steps.synonyms or recipe.overlap_steps.antonyms):
        wordnet.require()  # now, rather than after the first epoch
    _check_both_classes(train, recipe, "")
    held_out, note = None, "nothing"
    if recipe.calibrate:
        judged = _judged_arguments(train, whole)
        held, note = _hold_out(train, judged, np.random.default_rng(whole.seed))
        held_out = train.only(held.intersection(judged))
        if not _can_calibrate(held_out):
            raise KpaError(
                "The train labels are too few to hold some out for calibration: that takes at "
                "least two arguments with a match, and pairs that do not match. Label more, or "
                "use a recipe with `extends: fast`, `calibrate: false` and `overlap: false`."
            )
        train = train.only(set(range(len(train.pairing.arguments))) - held)
        _check_both_classes(train, recipe, " once some are held out for calibration")
    examples = make_examples(train, recipe)
    thesaurus = build_thesaurus(e.argument for e in examples) if recipe.synonym_swap else {}
    return TrainingData(examples, held_out, note, dev, hashes, thesaurus, marks)


def make_examples(split: Split, recipe: Recipe) -> list[Example]:
    examples = argument_examples(split, recipe)
    examples += variations(examples, recipe)
    return numbered(single_pairs(examples) if recipe.trains_on_single_pairs else examples)


def _judged_arguments(train: Split, recipe: Recipe) -> list[int]:
    """The arguments fit to calibrate on: those with a label, since undecided counts as no match.

    Under `no-match`, though, an argument without labels is one that matches nothing.
    """
    if recipe.label_strategy == "no-match":
        return sorted({index for block in train.pairing.blocks for index in block.arguments})
    return sorted({argument for argument, _ in train.labels})


def _hold_out(train: Split, judged: list[int], random: np.random.Generator) -> tuple[set[int], str]:
    """Pick arguments to calibrate on: whole topics if possible, as the model will meet new ones."""
    arguments = train.pairing.arguments
    topics = {arguments[index].topic_key: arguments[index].topic for index in judged}
    if len(topics) >= _TOPICS_NEEDED:
        count = max(2, round(len(topics) * _TOPIC_SHARE))
        keys = sorted(topics)
        chosen = [keys[index] for index in sorted(random.permutation(len(keys))[:count])]
        held = {index for index, entry in enumerate(arguments) if entry.topic_key in chosen}
        leaves_enough = len(held.intersection(judged)) <= _MOST_HELD_BY_TOPICS * len(judged)
        if leaves_enough and _can_calibrate(train.only(held)):
            names = listed(quoted(topics[key], 100) for key in chosen)
            return held, f"{counted(count, 'topic')} ({names})"

    matched = {argument for (argument, _), label in train.labels.items() if label}
    strata: dict[bool, list[int]] = defaultdict(list)
    for index in judged:
        strata[index in matched].append(index)
    held = set()
    for members in strata.values():
        count = min(len(members) - 1, max(1, round(len(members) * _ARGUMENT_SHARE)))
        held.update(random.permutation(members)[:count].tolist())
    return held, counted(len(held), "argument")


def _can_calibrate(split: Split) -> bool:
    return 0 < sum(split.labels.values()) < split.pairing.size


def _check_both_classes(train: Split, recipe: Recipe, when: str) -> None:
    classes = set(train.labels.values())
    if recipe.label_strategy in ("match", "no-match") and len(train.labels) < train.pairing.size:
        classes.add(recipe.label_strategy == "match")
    problem = f"The train labels are of one class only{when}"
    if True not in classes:
        raise KpaError(f"{problem}: no pair is a match. Label some pairs 1.")
    if False not in classes:
        raise KpaError(
            f"{problem}: every label is a match. Label some pairs 0. If the pairs without a label "
            "do not match, set `label_strategy: no-match` in the recipe."
        )


def _check_dev(dev: Split) -> None:
    if not any(dev.labels.values()):
        raise KpaError(
            "The dev labels are of one class only: no pair is a match, so mAP cannot tell a good "
            "model from a bad one. Label some pairs 1."
        )
    if dev.lone_arguments() == len(dev.pairing.arguments):
        raise KpaError("mAP on dev needs two arguments of one topic and stance. Add more to dev.")

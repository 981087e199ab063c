"""The three parts of training data: examples to learn from, labels to calibrate on, and dev."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kpa_ray.data import wordnet
from kpa_ray.data.labelled import Split
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.learning.augmentation import Thesaurus, build_thesaurus
from kpa_ray.learning.examples import Example, make_examples
from kpa_ray.learning.recipe import Recipe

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


def prepare(train: Split, dev: Split, recipe: Recipe) -> TrainingData:
    """Divide the data for a recipe, and refuse labels that nothing can be learnt from."""
    hashes = {"train": train.digest(), "dev": dev.digest()}
    _check_dev(dev)
    if recipe.overlap and (recipe.overlap_steps.synonyms or recipe.overlap_steps.antonyms):
        wordnet.require()  # now, rather than after the first epoch
    _check_both_classes(make_examples(train, recipe), "")
    held_out, note = None, "nothing"
    if recipe.calibrate:
        held, note = _hold_out(train, np.random.default_rng(recipe.seed))
        # Calibration takes undecided for no match, which is wrong where nobody has looked at all.
        held_out = train.only(held & {argument for argument, _ in train.labels})
        if not _can_calibrate(held_out):
            raise KpaError(
                "The train labels are too few to hold some out for calibration: that takes at "
                "least two arguments with a match, and pairs that do not match. Label more, or "
                "set `calibrate: false` and `overlap: false` in the recipe."
            )
        train = train.only(set(range(len(train.pairing.arguments))) - held)
    examples = make_examples(train, recipe)
    _check_both_classes(examples, " once some are held out for calibration")
    thesaurus = build_thesaurus(e.argument for e in examples) if recipe.synonym_swap else {}
    return TrainingData(examples, held_out, note, dev, hashes, thesaurus)


def _hold_out(train: Split, random: np.random.Generator) -> tuple[set[int], str]:
    """Whole topics if there are enough, since the model will be used on topics it has not seen."""
    arguments = train.pairing.arguments
    labelled = sorted({argument for argument, _ in train.labels})
    topics = {arguments[index].topic_key: arguments[index].topic for index in labelled}
    if len(topics) >= _TOPICS_NEEDED:
        count = max(2, round(len(topics) * _TOPIC_SHARE))
        keys = sorted(topics)
        chosen = [keys[index] for index in sorted(random.permutation(len(keys))[:count])]
        held = {index for index, entry in enumerate(arguments) if entry.topic_key in chosen}
        leaves_enough = len(held.intersection(labelled)) <= _MOST_HELD_BY_TOPICS * len(labelled)
        if leaves_enough and _can_calibrate(train.only(held)):
            names = listed(quoted(topics[key], 100) for key in chosen)
            return held, f"{counted(count, 'topic')} ({names})"

    matched = {argument for (argument, _), label in train.labels.items() if label}
    strata: dict[bool, list[int]] = defaultdict(list)
    for index in labelled:
        strata[index in matched].append(index)
    held = set()
    for members in strata.values():
        count = min(len(members) - 1, max(1, round(len(members) * _ARGUMENT_SHARE)))
        held.update(random.permutation(members)[:count].tolist())
    return held, counted(len(held), "argument")


def _can_calibrate(split: Split) -> bool:
    return 0 < sum(split.labels.values()) < split.pairing.size


def _check_both_classes(examples: list[Example], when: str) -> None:
    targets = {target for example in examples for target in example.targets}
    problem = f"The train labels are of one class only{when}"
    if 1.0 not in targets:
        raise KpaError(f"{problem}: no pair is a match. Label some pairs 1.")
    if targets == {1.0}:
        raise KpaError(
            f"{problem}: every pair is a match. Label some pairs 0. If the pairs without a label "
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

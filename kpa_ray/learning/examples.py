"""From labels to training examples."""

from dataclasses import dataclass

import numpy as np

from kpa_ray.data.labelled import Split
from kpa_ray.data.pairing import Group
from kpa_ray.learning.recipe import Recipe


@dataclass(frozen=True)
class Example:
    """An argument with the key points it has targets for: one for a cross-encoder, else all."""

    number: int
    block: int
    topic: str
    argument: str
    key_points: tuple[str, ...]
    targets: tuple[float, ...]

    def group(self) -> Group:
        return Group([self.argument], self.key_points, self.topic)


def undecided_target(recipe: Recipe) -> float:
    """What the label strategy makes of an undecided pair. NaN leaves it out."""
    targets = {"skip": np.nan, "match": 1.0, "no-match": 0.0, "soft": recipe.soft_target}
    return targets[recipe.label_strategy]


def make_examples(split: Split, recipe: Recipe) -> list[Example]:
    examples: list[Example] = []
    pairing = split.pairing
    for index, (block, group) in enumerate(zip(pairing.blocks, pairing.groups(), strict=True)):
        targets = split.label_matrix(block)
        targets[np.isnan(targets)] = undecided_target(recipe)
        for argument, row in zip(group.arguments, targets, strict=True):
            known = np.flatnonzero(~np.isnan(row))
            for columns in known[:, None] if recipe.kind == "cross-encoder" else [known]:
                if len(columns):
                    key_points = tuple(group.key_points[column] for column in columns.tolist())
                    values = tuple(row[columns].tolist())
                    examples.append(
                        Example(len(examples), index, group.topic, argument, key_points, values)
                    )
    return examples

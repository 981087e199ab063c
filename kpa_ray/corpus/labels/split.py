"""A labelled split: arguments, key points and the labels of their pairs."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from kpa_ray.corpus.pairing import Block, Pairing
from kpa_ray.errors import counted

logger = logging.getLogger(__name__)

Pair = tuple[int, int]

TRUSTED_MATCHED_ARGUMENTS = 100


@dataclass(frozen=True)
class Split:
    """`labels` is keyed by positions in the two tables. A pair that is not in it is undecided."""

    name: str
    pairing: Pairing
    labels: dict[Pair, bool]

    def label_matrix(self, block: Block) -> np.ndarray:
        """A row per argument and a column per key point: 1, 0, or NaN for undecided."""
        rows = [
            [self.labels.get((a, k), np.nan) for k in block.key_points] for a in block.arguments
        ]
        return np.array(rows, dtype=float)

    def only(self, arguments: Collection[int]) -> "Split":
        """The same split with only these arguments paired."""
        blocks = [
            replace(block, arguments=[index for index in block.arguments if index in arguments])
            for block in self.pairing.blocks
        ]
        blocks = [block for block in blocks if block.arguments]
        labels = {pair: label for pair, label in self.labels.items() if pair[0] in arguments}
        return Split(self.name, replace(self.pairing, blocks=blocks), labels)

    def lone_arguments(self) -> int:
        """How many arguments are alone in their topic and stance, where mAP is not defined."""
        sizes = Counter((entry.topic_key, entry.stance) for entry in self.pairing.arguments)
        return sum(size == 1 for size in sizes.values())

    def warn_of_weak_labels(self) -> None:
        classes = set(self.labels.values())
        one_class = f"The {self.name} labels are of one class only"
        if True not in classes:
            logger.warning("%s: with no match, strict figures are 0.", one_class)
        elif False not in classes:
            logger.warning("%s: with no 0, relaxed figures take every pair for a match.", one_class)
        if not any(entry.topic for entry in self.pairing.arguments) and (
            len({entry.topic_key for entry in self.pairing.key_points}) > 1
        ):
            logger.warning("The arguments of %s have no topic, so they count as one.", self.name)
        if lone := self.lone_arguments():
            logger.warning(
                "mAP leaves out %s of %s: it needs at least two in a topic and stance.",
                counted(lone, "argument"),
                self.name,
            )

    @property
    def matched_arguments(self) -> int:
        return len({argument for (argument, _), label in self.labels.items() if label})

    def warn_if_too_small(self) -> None:
        """For a split that is to choose between models."""
        if (matched := self.matched_arguments) < TRUSTED_MATCHED_ARGUMENTS:
            logger.warning(
                "The %s split is too small to trust: it has %s with a match, and below %d chance "
                "does much to decide which model looks best. Label more texts if you can.",
                self.name,
                counted(matched, "argument"),
                TRUSTED_MATCHED_ARGUMENTS,
            )

    def digest(self) -> str:
        """A hash of the content, whichever file format held it."""
        tables = [
            [(entry.id, entry.wording, entry.topic, entry.stance) for entry in entries]
            for entries in (self.pairing.arguments, self.pairing.key_points)
        ]
        content = json.dumps([tables, sorted(self.labels.items())])
        return hashlib.sha256(content.encode()).hexdigest()

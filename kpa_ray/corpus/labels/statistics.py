"""`data check`: what a labelled data set holds, and what is wrong with it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.labels.datasets import read_split, split_names
from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.errors import KpaError, counted, listed, quoted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lengths:
    """In characters."""

    mean: float
    median: float
    longest: int

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Lengths":
        lengths = [len(entry.text) for entry in entries]
        return cls(float(np.mean(lengths)), float(np.median(lengths)), max(lengths))


@dataclass(frozen=True)
class Statistics:
    topics: int
    arguments: int
    key_points: int
    rows_skipped: int
    pairs: int
    matches: int
    non_matches: int
    undecided: int
    arguments_without_match: int
    arguments_with_several_matches: int
    argument_length: Lengths
    key_point_length: Lengths


def check(folder: Path, columns: Columns | None = None) -> dict[str, Statistics]:
    """Validate every split in the folder, warn of leaks between them, and describe each."""
    names = split_names(folder, columns)
    if not names:
        raise KpaError(
            f"{folder} has no split. A split S is three tables: arguments_S, key_points_S and "
            "labels_S. `kpa-ray data sample DIR` writes an example."
        )
    splits = [read_split(folder, name, columns) for name in names]
    for split in splits:
        split.warn_of_weak_labels()
    for first, second in combinations(splits, 2):
        _warn_of_shared(first, second)
    return {split.name: describe(split) for split in splits}


def describe(split: Split) -> Statistics:
    pairing = split.pairing
    matched = [argument for (argument, _), label in split.labels.items() if label]
    matches = np.bincount(np.array(matched, dtype=int), minlength=len(pairing.arguments))
    return Statistics(
        topics=len({normalise(block.topic) for block in pairing.blocks}),
        arguments=len(pairing.arguments),
        key_points=len(pairing.key_points),
        rows_skipped=len(pairing.skipped_arguments) + len(pairing.skipped_key_points),
        pairs=pairing.size,
        matches=len(matched),
        non_matches=len(split.labels) - len(matched),
        undecided=pairing.size - len(split.labels),
        arguments_without_match=int((matches == 0).sum()),
        arguments_with_several_matches=int((matches > 1).sum()),
        argument_length=Lengths.of(pairing.arguments),
        key_point_length=Lengths.of(pairing.key_points),
    )


def _warn_of_shared(first: Split, second: Split) -> None:
    def shared(field: str) -> list[str]:
        ours, theirs = (
            {normalise(text): text for e in split.pairing.arguments if (text := getattr(e, field))}
            for split in (first, second)
        )
        return [text for key, text in ours.items() if key in theirs]

    for noun, texts in ("topic", shared("topic")), ("argument", shared("text")):
        if texts:
            logger.warning(
                "%s and %s share %s: %s. Figures will look better than they would on new %ss.",
                first.name,
                second.name,
                counted(len(texts), noun),
                listed(map(quoted, texts), 3),
                noun,
            )

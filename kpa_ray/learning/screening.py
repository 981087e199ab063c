"""The screen: a bi-encoder that is trained first, and picks the pairs for a cross-encoder."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.descriptions import without_examples
from kpa_ray.corpus.text.sentences import split_sentences
from kpa_ray.learning.examples import MATCH, Example, by_block, numbered
from kpa_ray.learning.packed import PackedEncoder
from kpa_ray.learning.recipe import Recipe
from kpa_ray.learning.worker_group import WorkerGroup
from kpa_ray.matchers.devices import Device
from kpa_ray.matchers.folder import load_matcher
from kpa_ray.matchers.manifest import FILE_NAME, Manifest
from kpa_ray.matchers.manifest_file import read_manifest
from kpa_ray.matchers.protocol import Matcher, Scores

# All that a screen returns for a large block would not fit into memory.
_EXAMPLES_AT_ONCE = 1024


class Screen:
    """A trained screen as a matcher. It saves its original files, as loading merges the adapter."""

    def __init__(self, packed: PackedEncoder, device: Device) -> None:
        self._packed = packed
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = packed.write(Path(name))
            self._manifest = read_manifest(folder)
            self._matcher = load_matcher(folder, self._manifest, device=device)

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        return self._matcher.score(groups)

    def save(self, folder: Path) -> Manifest:
        self._packed.write(folder)
        (folder / FILE_NAME).unlink()
        return self._manifest


def hard_examples(
    examples: Sequence[Example], screen: Matcher, recipe: Recipe, workers: WorkerGroup
) -> list[Example]:
    """Keep each example's matches and most plausible non-matches, as a gate would in scoring.

    With `by_sentence`, each of them goes with the argument's sentence that suits it best.
    """
    chosen: list[Example] = []
    for members in by_block(examples).values():
        key_points = list(dict.fromkeys(text for each in members for text in each.key_points))
        columns = {text: column for column, text in enumerate(key_points)}
        for start in range(0, len(members), _EXAMPLES_AT_ONCE):
            some = members[start : start + _EXAMPLES_AT_ONCE]
            texts = [_texts(example, recipe.by_sentence) for example in some]
            group = Group([text for own in texts for text in own], key_points, some[0].topic)
            (scores,) = workers.score(screen, [group])
            sheets = np.split(scores.values, np.cumsum(list(map(len, texts)))[:-1])
            for example, own, sheet in zip(some, texts, sheets, strict=True):
                plausibility = sheet[:, [columns[text] for text in example.key_points]]
                chosen += _with_best_texts(example, own, plausibility, recipe)
    return numbered(sorted(chosen, key=lambda example: example.number))


def _texts(example: Example, by_sentence: bool) -> list[str]:
    return list(split_sentences(example.argument).values()) if by_sentence else [example.argument]


def _with_best_texts(
    example: Example, texts: list[str], plausibility: np.ndarray, recipe: Recipe
) -> Iterator[Example]:
    kept = _hardest(example, plausibility.max(axis=0), recipe)
    best = plausibility.argmax(axis=0)
    # In scoring too, only the screen reads a key point's examples.
    example = replace(example, key_points=tuple(map(without_examples, example.key_points)))
    for row, text in enumerate(texts):
        if own := [column for column in kept if best[column] == row]:
            yield replace(example.only(own), argument=text)


def _hardest(example: Example, plausibility: np.ndarray, recipe: Recipe) -> list[int]:
    """The matches, and the most plausible of the rest: a few of its own side, and one opposed."""
    ranked = np.argsort(-plausibility, kind="stable").tolist()
    matches = [column for column in ranked if example.targets[column] >= MATCH]
    source = recipe.sources.get(example.source)
    least = source.negatives_above if source else None
    least = recipe.negatives_above if least is None else least
    rest = [column for column in ranked if column not in matches and plausibility[column] >= least]
    own = [column for column in rest if column in example.own_side]
    opposed = [column for column in rest if column not in example.own_side]
    return sorted([*matches, *own[: recipe.hard_negatives], *opposed[:1]])

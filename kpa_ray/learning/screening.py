"""The screen: a bi-encoder that is trained first, and picks the pairs for a cross-encoder."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kpa_ray.corpus.pairing import Group
from kpa_ray.learning.examples import MATCH, Example
from kpa_ray.learning.packed import PackedEncoder
from kpa_ray.learning.worker_group import WorkerGroup
from kpa_ray.matchers.folder import load_matcher
from kpa_ray.matchers.manifest import FILE_NAME, Manifest
from kpa_ray.matchers.manifest_file import read_manifest
from kpa_ray.matchers.protocol import Matcher, Scores

_GROUPS_AT_ONCE = 256


class Screen:
    """A trained screen as a matcher. It saves its original files, as loading merges the adapter."""

    def __init__(self, packed: PackedEncoder) -> None:
        self._packed = packed
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = packed.write(Path(name))
            self._manifest = read_manifest(folder)
            self._matcher = load_matcher(folder, self._manifest)

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        return self._matcher.score(groups)

    def save(self, folder: Path) -> Manifest:
        self._packed.write(folder)
        (folder / FILE_NAME).unlink()
        return self._manifest


def hard_examples(
    examples: Sequence[Example], screen: Matcher, negatives: int, workers: WorkerGroup
) -> list[Example]:
    """Keep each example's matches and most plausible non-matches, as a gate would in scoring."""
    offers: dict[tuple[tuple[str, ...], str], list[Example]] = defaultdict(list)
    for example in examples:
        offers[example.key_points, example.topic].append(example)
    groups = [Group([e.argument for e in members], *offer) for offer, members in offers.items()]
    # A few groups at a time, since all that a screen returns would not fit into memory.
    results = (
        scores
        for start in range(0, len(groups), _GROUPS_AT_ONCE)
        for scores in workers.score(screen, groups[start : start + _GROUPS_AT_ONCE])
    )
    chosen = [
        _hardest(example, row, negatives)
        for members, scores in zip(offers.values(), results, strict=True)
        for example, row in zip(members, scores.evidence, strict=True)
    ]
    return sorted(chosen, key=lambda example: example.number)


def _hardest(example: Example, plausibility: np.ndarray, negatives: int) -> Example:
    """The matches, and the most plausible of the rest: `negatives` of them, and one opposed."""
    ranked = np.argsort(-plausibility, kind="stable").tolist()
    matches = [column for column in ranked if example.targets[column] >= MATCH]
    own = [column for column in ranked if column in example.own_side and column not in matches]
    opposed = [column for column in ranked if column not in example.own_side]
    return example.only(sorted([*matches, *own[:negatives], *opposed[:1]]))

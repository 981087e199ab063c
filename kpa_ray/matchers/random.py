"""The baseline that knows nothing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.matchers.manifest import RandomManifest
from kpa_ray.matchers.protocol import Scores


@dataclass(frozen=True)
class RandomMatcher:
    """Uniform scores. They are hashed from the texts, so that order and batching do not matter."""

    seed: int = 0

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        results = []
        for group in groups:
            key_points = [normalise(text) for text in group.key_points]
            rows = [
                [self._draw(argument, key_point) for key_point in key_points]
                for argument in map(normalise, group.arguments)
            ]
            results.append(Scores.from_rows(rows, group))
        return results

    def save(self, folder: Path) -> RandomManifest:
        return RandomManifest(kind="random", seed=self.seed)

    def _draw(self, argument: str, key_point: str) -> float:
        digest = hashlib.sha256(f"{self.seed}\0{argument}\0{key_point}".encode()).digest()
        return int.from_bytes(digest[:6]) / 2**48

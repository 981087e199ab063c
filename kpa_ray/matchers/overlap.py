"""Token overlap: the stems that two texts share, over the smaller of their two sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from nltk.stem.snowball import EnglishStemmer
from nltk.tokenize import word_tokenize

from kpa_ray.data.pairing import Group
from kpa_ray.data.text import normalise
from kpa_ray.matchers.manifest import OverlapManifest
from kpa_ray.matchers.protocol import Scores
from kpa_ray.matchers.stop_words import STOP_WORDS

# Without its sentence splitter, which is a download, NLTK leaves these attached to words.
_JOINERS = re.compile(r"(?<!\d)[./]|[./](?!\d)")
_stem = lru_cache(maxsize=100_000)(EnglishStemmer().stem)


@dataclass(frozen=True)
class OverlapMatcher:
    ignore_topic_words: bool = True

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        results = []
        for group in groups:
            ignored = stems(group.topic) if self.ignore_topic_words else set()
            key_points = [stems(text) - ignored for text in group.key_points]
            rows = [
                [_overlap(argument, key_point) for key_point in key_points]
                for argument in (stems(text) - ignored for text in group.arguments)
            ]
            results.append(Scores.from_rows(rows, group))
        return results

    def save(self, folder: Path) -> OverlapManifest:
        return OverlapManifest(kind="overlap", ignore_topic_words=self.ignore_topic_words)


def stems(text: str) -> set[str]:
    tokens = word_tokenize(_JOINERS.sub(" ", normalise(text)), preserve_line=True)
    words = (token.strip("'`-") for token in tokens if token not in STOP_WORDS)
    return {_stem(word) for word in words if word not in STOP_WORDS and any(map(str.isalnum, word))}


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / min(len(first), len(second)) if first and second else 0.0

"""Token overlap: the terms that two texts share, over the smaller of their two sets."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from nltk.stem.snowball import EnglishStemmer
from nltk.tokenize import word_tokenize

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text import wordnet
from kpa_ray.corpus.text.normal_form import normalise, tidy
from kpa_ray.corpus.text.stop_words import NEGATIONS, STOP_WORDS
from kpa_ray.matchers.manifest import OverlapManifest, OverlapSteps
from kpa_ray.matchers.memo import Memo
from kpa_ray.matchers.protocol import Scores

# Without its sentence splitter, which is a download, NLTK leaves these attached to words.
_JOINERS = re.compile(r"(?<!\d)[./]|[./](?!\d)|(?<=\w),(?= )")
_CONTRACTIONS = frozenset(["cannot", "gimme", "gonna", "gotta", "lemme", "wanna"])
_LONGEST_KEPT = 40
_stem = lru_cache(maxsize=100_000)(EnglishStemmer().stem)


class OverlapMatcher:
    def __init__(self, steps: OverlapSteps | None = None) -> None:
        self.steps = steps = steps or OverlapSteps()
        self._stop_words = STOP_WORDS if steps.remove_stop_words else frozenset()
        if steps.keep_negation:
            self._stop_words -= NEGATIONS
        if steps.synonyms or steps.antonyms:
            wordnet.require()
        self._memo: Memo[set[str]] = Memo()

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        results = []
        for group in groups:
            ignored = self._recalled(group.topic) if self.steps.ignore_topic_words else set()
            key_points = [self._recalled(text) - ignored for text in group.key_points]
            rows = [
                [_overlap(argument, key_point) for key_point in key_points]
                for argument in (self.terms(text) - ignored for text in group.arguments)
            ]
            results.append(Scores.from_rows(rows, group))
        return results

    def save(self, folder: Path) -> OverlapManifest:
        return OverlapManifest(kind="overlap", **self.steps.model_dump())

    def _recalled(self, text: str) -> set[str]:
        if (terms := self._memo.get(text)) is None:
            terms = self.terms(text)
            self._memo.put(text, terms, 300 + len(text) + 100 * len(terms))
        return terms

    def terms(self, text: str) -> set[str]:
        steps = self.steps
        text = tidy(text) if steps.keep_capitalised_stop_words else normalise(text)
        tokens = [token for token in tokenise(text) if token not in self._stop_words]
        if steps.remove_punctuation:
            tokens = [token.strip("'`-") for token in tokens if any(map(str.isalnum, token))]
        words = {token.casefold() for token in tokens if token not in self._stop_words}
        related: set[str] = set()
        for word in words:
            related.update(wordnet.synonyms(word) if steps.synonyms else ())
            related.update(wordnet.antonyms(word) if steps.antonyms else ())
        return set(map(_stem, words | related)) if steps.stem else words | related


def tokenise(text: str) -> list[str]:
    """NLTK's tokens. It is slow, so it is asked only about what is not a plain word."""
    tokens = []
    for piece in _JOINERS.sub(r" \g<0> ", text).split():
        if piece.isascii() and piece.isalnum() and piece.lower() not in _CONTRACTIONS:
            tokens.append(piece)
        else:
            tokens += _split(piece) if len(piece) <= _LONGEST_KEPT else _split.__wrapped__(piece)
    return tokens


@lru_cache(maxsize=10_000)
def _split(piece: str) -> list[str]:
    return word_tokenize(piece + " ", preserve_line=True)


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / min(len(first), len(second)) if first and second else 0.0

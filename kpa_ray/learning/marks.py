"""Short hashes of what a model learnt from, so that it is never judged on those texts."""

import hashlib
from collections.abc import Collection, Iterable

from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.corpus.text.sentences import split_sentences

# Many people write the same short sentence, and its hash could be guessed.
_SHORTEST, _MOST_MARKS = 30, 10_000


def text_marks(texts: Iterable[str]) -> list[str]:
    sentences = (normalise(each) for text in texts for each in split_sentences(text).values())
    long = (sentence for sentence in sentences if len(sentence) >= _SHORTEST)
    return sorted({hashlib.sha256(each.encode()).hexdigest()[:8] for each in long})[:_MOST_MARKS]


def has_learnt(learnt: Collection[str], texts: Iterable[str]) -> bool:
    """A few may be shared by chance, or be a campaign's letter."""
    if not learnt:
        return False
    marks = text_marks(texts)
    return len({*learnt}.intersection(marks)) > len(marks) / 10

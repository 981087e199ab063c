"""How well a sentence would serve as a key point, going by its form alone."""

import re

from kpa_ray.corpus.text.contacts import LABEL
from kpa_ray.corpus.text.normal_form import WORD, normalise
from kpa_ray.corpus.text.stop_words import STOP_WORDS

_BEST_WORDS = 4, 9
_MOST_WORDS = 40
_PER_WORD_MORE, _PER_WORD_FEWER = 0.995, 0.88

# Each of these multiplies the merit of a sentence in which it is found.
_FLAWS = [
    (re.compile(pattern), factor)
    for pattern, factor in [
        # It leans on what came before.
        (r"^\W*(?:it|its|this|that|these|those|they|their|he|she|his|her|which)\b", 0.3),
        (
            r"^\W*(?:and|but|or|so|also|because|then|however|otherwise|instead|especially|plus|yet"
            r"|even|not|now|like|such|as|for example|in addition|second(?:ly)?|third(?:ly)?|finally"
            r"|yes)\b",
            0.6,
        ),
        (r"\b(?:it|this|that|these|those|them|here|there|too|also|either)\W*$", 0.85),
        # It breaks off.
        (r"[/,:-]$", 0.8),
        (r"\b(?:the|an?|and|or|to|of|with|is|are|etc)\W*$", 0.6),
        # It is about the writer, or asks, or is mere courtesy.
        (r"\b(?:i|my|me|mine)\b", 0.92),
        (r"\?", 0.8),
        (r"^\W*(?:thanks|thank you)\b", 0.1),
        # It may make several points, or is not plain prose.
        (r"[,:;/(]| [-\u2013\u2014] |--|\.\.", 0.93),
        (r",.*,", 0.85),
        (r"[,;:] ?[,;:.]", 0.5),
        (r'"', 0.85),
        (r" (?:and|&|but) ", 0.95),
        (r"\d", 0.95),
        (r"!!", 0.97),
        (r"://|www\.", 0.1),
    ]
]


def merit(sentence: str) -> float:
    """From 0, for one that must not be used, to 1."""
    text = normalise(sentence)
    words = WORD.findall(text)
    if not words or len(words) > _MOST_WORDS or LABEL.search(sentence):
        return 0
    value = _PER_WORD_FEWER ** max(0, _BEST_WORDS[0] - len(words))
    value *= _PER_WORD_MORE ** max(0, len(words) - _BEST_WORDS[1])
    for flaw, factor in _FLAWS:
        value *= factor if flaw.search(text) else 1
    content = [word for word in words if word not in STOP_WORDS]
    if len(set(content)) < max(2, len(content)):
        value *= 0.8
    return value * (0.85 if sentence.isupper() else 1)

"""Whether answers are in English, which is all that the bundled models know."""

from collections.abc import Sequence

import py3langid

from kpa_ray.corpus.text.normal_form import normalise

_SAMPLE, _CHARACTERS_READ = 500, 1000
# Shorter texts cannot be told apart one by one, so they are judged together.
_LEAST_BYTES = 40


def is_mostly_foreign(texts: Sequence[str]) -> bool:
    distinct = list(dict.fromkeys(texts))
    sample = [normalise(t[:_CHARACTERS_READ]) for t in distinct[:: len(distinct) // _SAMPLE + 1]]
    short = [text for text in sample if len(text.encode()) < _LEAST_BYTES]
    votes = [(text, 1) for text in sample if len(text.encode()) >= _LEAST_BYTES]
    if len((together := " ".join(short)).encode()) >= 2 * _LEAST_BYTES:
        votes.append((together, len(short)))
    foreign = sum(weight for text, weight in votes if py3langid.classify(text)[0] != "en")
    return 2 * foreign > len(sample)

"""Where a text may turn from one point to another."""

import re

_BOUNDARY = re.compile(r"[.!?;:,](?: |$)| (?:and|but|plus|&) ")
_LEAST_WORDS = 3
# In so short a text, single words are points: "traffic, rent and crime".
_LIST_WORDS = 8


def clause_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each clause of a normalised text, or nothing if it has only one."""
    least = _LEAST_WORDS if len(text.split()) > _LIST_WORDS else 1
    spans: list[tuple[int, int]] = []
    start = 0
    for end, following in [*(found.span() for found in _BOUNDARY.finditer(text)), (len(text),) * 2]:
        if len(text[start:end].split(maxsplit=least)) >= least:
            spans.append((start, end))
            start = following
    if spans and start < len(text):
        spans[-1] = spans[-1][0], len(text)
    return spans if len(spans) > 1 else []

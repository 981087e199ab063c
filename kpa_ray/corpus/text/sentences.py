"""The sentences and list items of an answer, and answers that only fill the box.

Splitters for edited prose miss what people type into surveys: no space after a full stop, no
capitals or nothing but, and lists numbered within a line.
"""

import re
from collections.abc import Iterator

from kpa_ray.corpus.text.contacts import LABEL, Masked
from kpa_ray.corpus.text.normal_form import normalise

Span = tuple[int, int]

_MARKER = r"(?:\(?\d{1,2}\)|\d{1,2}[.:](?![\d.])|\#\d{1,2}[.:)]?|\(?[a-h]\))"
_BOUNDARY = re.compile(
    rf"""
    (?P<stop>(?<![.!?…])[.!?…]++["'”\u2019)\]]*+)(?:(?=\s)|(?=(?-i:[A-Z][a-z]|[A-Z]{{2}}|I\ )))
    | [;•·▪\n\r\u2028]
    | (?<!\S)(?P<marker>{_MARKER})(?=\s*[^\W\d])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ABBREVIATION = re.compile(
    r"(?<![\w'\u2019])(?:[a-z]|mrs?|ms|dr|prof|st|rd|ave|blvd|ln|hwy|mt|ft|sq|vs|govt|gov|dept|approx|esp"
    r"|incl|inc|jr|sr|ex|eg|ie)$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"@|://|www\.", re.IGNORECASE)
_LEAD = re.compile(r"[\s,:*>\-\u2013\u2014]*")
_LETTER = re.compile(r"[^\W\d_]")
_ITEM_BOUNDARY = re.compile(r",\s*+(?!etc\b)(?:(?:and|or|&)\s+)?", re.IGNORECASE)
_LEAST_ITEMS, _MOST_ITEM_WORDS = 3, 4
_LINKS = {"but", "however", "though", "although", "because", "which"}
_NEGATIONS = {"no", "not", "don't", "less", "fewer", "stop"}

_PLACEHOLDER = re.compile(
    r"n ?a|n ?c|none|nothing|nil|null|nan|nope|idk|x+|blank|not applicable|not sure|unsure"
    r"|(?:i )?(?:don ?t|do not) know|no idea"
    r"|(?:(?:i have )?no (?:further |other |additional )?"
    r"(?:comments?|answer|response|opinion|suggestions?)|none|nothing(?: else)?)"
    r"(?: to add| to say| at this time| at the moment| right now| really)?(?: thanks| thank you)?"
)
_LONGEST_PLACEHOLDER = 80


def is_placeholder(text: str) -> bool:
    """Such as "n/a", "-" or "No comment.", and blanks."""
    if len(text.strip()) > _LONGEST_PLACEHOLDER:
        return not any(map(str.isalnum, text))
    words = " ".join(re.findall(r"[^\W_]+", normalise(text)))
    return not words or bool(_PLACEHOLDER.fullmatch(words))


def split_sentences(text: str) -> dict[Span, str]:
    """Each sentence's place in `text`, and what a model reads of it: all but contact details.

    A study holds no contact details, so only in this way does it score as `match` does.
    """
    masked = Masked(text)
    found = {
        (masked.original(start), masked.original(end)): LABEL.sub("", masked.text[start:end])
        for start, end in sentence_spans(masked.text)
    }
    return {span: words for span, words in found.items() if _LETTER.search(words)} or found


def sentence_spans(text: str) -> list[Span]:
    """Where each sentence or item starts and ends. There is always at least one."""
    trimmed = (_trimmed(text, span) for span in _between_boundaries(text))
    spans = [item for span in trimmed if _LETTER.search(text, *span) for item in _items(text, span)]
    return spans or [(0, len(text))]


def _between_boundaries(text: str) -> Iterator[Span]:
    start, is_listing = 0, False
    for found in _BOUNDARY.finditer(text):
        if found["stop"]:
            if _ends_sentence(text, found):
                yield start, found.end()
                start = found.end()
            continue
        if marker := found["marker"]:
            is_first = not _LETTER.search(text, max(start, found.start() - 20), found.start())
            if not (is_first or is_listing or marker.strip("(#).:") in ("1", "a")):
                # Such as "I take route 35. It is slow."
                if marker.endswith("."):
                    yield start, found.end()
                    start = found.end()
                continue
            is_listing = True
        yield start, found.start()
        start = found.end()
    yield start, len(text)


def _ends_sentence(text: str, found: re.Match[str]) -> bool:
    before = text[max(0, found.start() - 40) : found.start()]
    if found["stop"] == "." and _ABBREVIATION.search(before):
        return False
    if text[found.end()].isspace():
        return True
    word = before.rpartition(" ")[2] + text[found.start() : found.end() + 40].partition(" ")[0]
    return not _ADDRESS.search(word)


def _trimmed(text: str, span: Span) -> Span:
    start, end = span
    lead = _LEAD.match(text, start, end)
    start = lead.end() if lead else start
    return start, start + len(text[start:end].rstrip().rstrip(","))


def _items(text: str, span: Span) -> list[Span]:
    """A sentence that is nothing but a list, as in "traffic, rent, more parks", is its items."""
    cuts = [edge for found in _ITEM_BOUNDARY.finditer(text, *span) for edge in found.span()]
    edges = [span[0], *cuts, span[1]]
    items = list(zip(edges[::2], edges[1::2], strict=True))
    if len(items) < _LEAST_ITEMS:
        return [span]
    words = [text[slice(*item)].casefold().split() for item in items]
    is_list = (
        "(" not in text[slice(*span)]
        and all(_LETTER.match(text, *item) for item in items)
        and all(len(each) <= _MOST_ITEM_WORDS and each[0] not in _LINKS for each in words)
        # In "no more bars, condos, or hotels", a bare noun would lose its "no".
        and not (words[0][0] in _NEGATIONS and min(map(len, words)) == 1)
    )
    return items if is_list else [span]

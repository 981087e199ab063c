"""The one normal form of text."""

import re
import unicodedata
from typing import Final

NORMALISATION: Final = "nfkc-casefold"
WORD = re.compile(r"\w+(?:['-]\w+)*")

_INVISIBLES = r"\u00ad\u200b\u2060\ufeff"
_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff"
_INVISIBLE, _CONTROL = re.compile(f"[{_INVISIBLES}]"), re.compile(f"[{_CONTROLS}]")
_VISIBLE = re.compile(rf"[^\s{_INVISIBLES}{_CONTROLS}]")
# NFKC takes quadratic time over a run of combining marks, so a long one is done in pieces.
_MARKS = re.compile(r"((?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){64})")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(text: str) -> str:
    """Even out Unicode forms, quotes and spacing."""
    text = _CONTROL.sub(" ", _INVISIBLE.sub("", text))
    if not text.isascii():
        pieces = (unicodedata.normalize("NFKC", piece) for piece in _MARKS.split(text))
        text = "".join(pieces).translate(_STRAIGHT_QUOTES)
    return " ".join(text.split())


def is_blank(text: str) -> bool:
    """Whether `tidy` would leave nothing, found without tidying a whole long text."""
    return not _VISIBLE.search(text)


def normalise(text: str) -> str:
    """What matchers read, and what makes two topics the same."""
    return tidy(text).casefold()

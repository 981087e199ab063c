"""The one normal form of text."""

import re
import unicodedata
from typing import Final

NORMALISATION: Final = "nfkc-casefold"
WORD = re.compile(r"\w+(?:['-]\w+)*")

_INVISIBLE = re.compile(r"[\u00ad\u200b\u2060\ufeff]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(text: str) -> str:
    """Even out Unicode forms, quotes and spacing."""
    text = _CONTROL.sub(" ", _INVISIBLE.sub("", text))
    return " ".join(unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES).split())


def is_blank(text: str) -> bool:
    """Whether `tidy` would leave nothing, found without tidying a whole long text."""
    return not (WORD.search(text) or tidy(text))


def normalise(text: str) -> str:
    """What matchers read, and what makes two topics the same."""
    return tidy(text).casefold()

"""Masking e-mail addresses and phone numbers."""

import re

# Every part is bounded, so that the search stays linear on any text.
_CONTACT = re.compile(
    r"""
    (?P<mail>(?<![\w.+%'-])[\w.+%'-]{1,64}(?:\ ?[@\uff20]\ ?|\ ?[(\[]at[)\]]\ ?)
        [\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[^\W\d]{2,24})
    | (?<![\d$£€])(?<!\d\.)(?:
        (?:\+|\b00)\ ?\d(?:[\ .()/\-\u2010-\u2014\u00a0]{0,2}\d){7,14}
        | (?:1[\ .-]?)?(?:\(\d{3}\)|\d{3})[\ ./\-\u2010-\u2014\u00a0]{0,3}
            \d{3}[\ .\-\u2010-\u2014\u00a0]{0,3}\d{4}
        | (?<!\d,)\(?0[1-9](?:[\ .)/\-\u00a0]{0,3}\d){7,10}
        | (?!\d[05][01]-\d\d(?:[05]0|[49]9))[2-9]\d\d[.-]\d{4}  # but no band, such as 501-1000
    )(?!\d)
    """,
    re.VERBOSE,
)
# No contact is without one of these, and they are far quicker to look for.
_SIGN = re.compile(r"[@\uff20\d]|at[)\]]")
_DATE = re.compile(r"\d\d[./-]\d\d[./-]\d{4}(?: \d\d?)?")
LABEL = re.compile(r"\[(?:e-mail|phone)\]")


class Masked:
    """A text without its contact details, and the way back from its positions to the old."""

    def __init__(self, original: str) -> None:
        self._changes = [
            (*found.span(), "[e-mail]" if found["mail"] else "[phone]")
            for found in (_CONTACT.finditer(original) if _SIGN.search(original) else ())
            if not _DATE.fullmatch(found[0])
        ]
        pieces: list[str] = []
        done = 0
        for start, end, label in self._changes:
            pieces += original[done:start], label
            done = end
        self.text = "".join([*pieces, original[done:]])

    def original(self, position: int) -> int:
        """`position` lies outside the labels, or at the edge of one."""
        for start, end, label in self._changes:
            if position <= start:
                break
            position += end - start - len(label)
        return position


def mask(text: str) -> str:
    return Masked(text).text


def is_contact(text: str) -> bool:
    return bool(_CONTACT.fullmatch(text))

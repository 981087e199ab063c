"""Survey weights: for how many people each respondent stands."""

import logging
import math
import re
from collections.abc import Iterable

from kpa_ray.errors import KpaError, quoted
from kpa_ray.io.tables import Table

logger = logging.getLogger(__name__)

_NAME = re.compile(r"weight|gewicht|(?<![a-z])(?:p|final|post)?wg?h?t(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", re.ASCII)
_LARGEST = 1e12


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether a column shows, by a number such as 0,85, what its 1,250 means."""
    commas = (cell.strip() for cell in cells if "," in cell)
    return any(_NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in commas)


def read_weight(cell: str, place: str, decimal_commas: bool = False) -> float:
    text = cell.strip()
    if _THOUSANDS.fullmatch(text):
        if not _NUMBER.fullmatch(text):
            text = text.replace(",", "")
        elif not decimal_commas:
            raise KpaError(
                f"{place} has the weight {quoted(cell)}, whose comma could mark decimals or "
                "thousands. Write the weights with a decimal point, and no other mark."
            )
    weight = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    if not 0 <= weight <= _LARGEST:
        found = f"the weight {quoted(cell)}" if text else "no weight"
        raise KpaError(
            f"{place} has {found}. Give it a number from 0 to {_LARGEST:g}; with 0 it has no part "
            "in the weighted shares."
        )
    return weight


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def weight_like(table: Table) -> list[int]:
    """The columns that are named like weights, and hold numbers as far as the table has rows."""
    named = (at for at, name in enumerate(table.header) if len(name) < 40 and _NAME.search(name))
    return [
        at
        for at in named
        if 2 * sum(is_number(row.cells[at]) for row in table.rows) >= len(table.rows)
    ]


def hint_at_weights(table: Table) -> None:
    for at in weight_like(table)[:1]:
        logger.warning(
            "The column %s looks like survey weights, and is not used. For weighted shares, pass "
            "it as --weight.",
            quoted(table.header[at]),
        )

"""Rows of cells, every one of which is text."""

from typing import Any, NamedTuple

import pandas as pd

from kpa_ray.errors import BadRow, quoted


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip() for cell in self.cells)


class Nested(str):
    """A list or an object from JSON or Parquet, written out. It is nobody's words."""

    value: Any

    @classmethod
    def of(cls, value: Any, text: str) -> "Nested":
        cell = cls(_encodable(text))
        cell.value = value
        return cell


def check_flat(cell: str, place: str) -> None:
    if isinstance(cell, Nested):
        raise BadRow(
            f"{place} has a list or an object where a text should be: {quoted(cell)}. "
            "Flatten it, so that each text has a cell of its own.",
            "a list or an object in place of a text",
        )


def fit_cells(cells: list[str], width: int, place: str) -> list[str]:
    """Empty cells too many are harmless, unless a comma in a text has pushed them out."""
    if len(cells) == width:
        return cells
    is_pushed = len(cells) > width and any(c[:1] == " " and c.strip() for c in cells[1:])
    if is_pushed or any(cell.strip() for cell in cells[width:]):
        raise BadRow(
            f"{place} has {len(cells)} cells, but the header has {width}. "
            "Put double quotes around any text that holds the separator.",
            "more cells than the header",
        )
    return (cells + [""] * width)[:width]


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell if isinstance(cell, Nested) else _encodable(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if pd.api.types.is_list_like(cell):
        return Nested.of(cell, str(cell)) if len(cell) else ""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    # Spreadsheets, and pandas columns with a gap, hold whole numbers as floats.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def _encodable(text: str) -> str:
    """A lone surrogate can be neither tokenised nor written."""
    return text.encode(errors="replace").decode()

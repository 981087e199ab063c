"""Writing Excel workbooks, in which a text stays a text."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kpa_ray.errors import counted

logger = logging.getLogger(__name__)

MOST_ROWS = 1_048_575
LONGEST_CELL = 32_767

_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CUT_MARK = "… [cut to fit the cell]"
_WIDTHS = 10, 70


def save(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A table that is too long goes on in further sheets; a text is cut, with a warning."""
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    for title, frame in sheets.items():
        for number, start in enumerate(range(0, max(1, len(frame)), MOST_ROWS), 1):
            sheet = workbook.create_sheet(f"{title} {number}" if start else title)
            _fill(sheet, frame[start : start + MOST_ROWS])
    workbook.save(path)


def _fill(sheet: Any, frame: pd.DataFrame) -> None:
    from openpyxl.cell.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    cuts = 0

    def cell(value: Any, is_share: bool = False) -> Any:
        nonlocal cuts
        if not isinstance(value, str):
            if pd.isna(value) or not is_share:
                return None if pd.isna(value) else value
            share = WriteOnlyCell(sheet, value)
            share.number_format = "0.0%"
            return share
        if len(value) > LONGEST_CELL:
            value, cuts = value[: LONGEST_CELL - len(_CUT_MARK)] + _CUT_MARK, cuts + 1
        text = WriteOnlyCell(sheet, _ILLEGAL.sub("\ufffd", value))
        text.data_type = "s"  # never a formula
        return text

    sheet.freeze_panes = "A2"
    for number, (name, column) in enumerate(frame[:100].items(), 1):
        longest = max(len(text) for text in (name, *column) if isinstance(text, str))
        width = min(max(_WIDTHS[0], longest + 2), _WIDTHS[1])
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.append(list(map(cell, frame.columns)))
    shares = ["share" in name.split("_") for name in frame.columns]
    for row in frame.astype(object).itertuples(index=False, name=None):
        sheet.append(list(map(cell, row, shares)))
    if cuts:
        logger.warning(
            "Cut %s in the sheet %s: a cell has room for %s characters.",
            *(counted(cuts, "text"), sheet.title, f"{LONGEST_CELL:,}"),
        )

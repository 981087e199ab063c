"""Writing Excel workbooks, in which a text stays a text."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from kpa_ray.errors import counted

logger = logging.getLogger(__name__)

MOST_ROWS = 1_048_575
LONGEST_CELL = 32_767

_ILLEGAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CUT_MARK = "… [cut to fit the cell]"
_WIDTHS = 10, 70
_SHARE_WORDS = {"share", "low", "high"}


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook, whose rows must be written in order."""
    from xlsxwriter import Workbook

    with path.open("wb") as file:
        workbook = Workbook(file, {"constant_memory": True, "use_zip64": True})
        yield workbook
        workbook.close()


def storable(text: str) -> str:
    """What a cell can hold of a text, for `write_string`."""
    if len(text) > LONGEST_CELL:
        text = text[: LONGEST_CELL - len(_CUT_MARK)] + _CUT_MARK
    # XlsxWriter would take a text between these tags for markup of its own.
    if text.startswith("<r>") and text.endswith("</r>"):
        text = f" {text}"
    return _ILLEGAL.sub("\ufffd", text)


def save(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A table that is too long goes on in further sheets; a text is cut, with a warning."""
    with new_workbook(path) as workbook:
        percent = workbook.add_format({"num_format": "0.0%"})
        for title, frame in sheets.items():
            for number, start in enumerate(range(0, max(1, len(frame)), MOST_ROWS), 1):
                sheet = workbook.add_worksheet(f"{title} {number}" if start else title)
                _fill(sheet, frame[start : start + MOST_ROWS], percent)


def _fill(sheet: Any, frame: pd.DataFrame, percent: Any) -> None:
    sheet.freeze_panes(1, 0)
    for at, (name, column) in enumerate(frame[:100].items()):
        longest = max(len(text) for text in (name, *column) if isinstance(text, str))
        sheet.set_column(at, at, min(max(_WIDTHS[0], longest + 2), _WIDTHS[1]))
        sheet.write_string(0, at, storable(str(name)))
    formats = [percent if _SHARE_WORDS & {*name.split("_")} else None for name in frame.columns]
    cuts = 0
    for number, row in enumerate(frame.astype(object).where(frame.notna(), "").values.tolist(), 1):
        for at, value in enumerate(row):
            if not isinstance(value, str):
                sheet.write(number, at, value, formats[at])
            elif value:
                cuts += len(value) > LONGEST_CELL
                sheet.write_string(number, at, storable(value))
    if cuts:
        logger.warning(
            "Cut %s in the sheet %s: a cell has room for %s characters.",
            *(counted(cuts, "text"), sheet.name, f"{LONGEST_CELL:,}"),
        )

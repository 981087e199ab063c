"""Reading a workbook's sheet."""

import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from typing import Any

from kpa_ray.errors import KpaError, first_line, listed, quoted
from kpa_ray.io import limits
from kpa_ray.io.headers import SEARCH_ROWS, Wanted, column_key, find_header, split_at_header
from kpa_ray.io.rows import HeldRows, Reader, Row, TableFile, cell_text, fit_cells

logger = logging.getLogger(__name__)

# How Excel writes a character that XML cannot hold, such as a carriage return.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def read_sheet(file: TableFile, wanted: Wanted) -> Reader:
    """The sheet that is named, or else the only one that can be meant."""
    rows = _sheet_rows(file.name, file.read(), wanted)
    head, below = split_at_header(file.name, iter(rows), wanted)
    head.announce(file.name, "row")
    # Unlike in CSV, a cell beyond the header cannot be part of a text that has spilled over.
    width = max(len(row.cells) for row in rows)
    limits.check_cells(file.name, width * len(rows))
    body = [Row(row.number, fit_cells(row.cells, width, "")) for row in below]
    questions = head.questions and fit_cells(head.questions, width, "")
    return HeldRows(fit_cells(head.names, width, ""), body, "row", questions)


def sheet_names(source: str, data: bytes) -> list[str]:
    with _opened(source, data) as sheets:
        return [sheet.title for sheet in sheets]


def _sheet_rows(source: str, data: bytes, wanted: Wanted) -> list[Row]:
    with _opened(source, data) as sheets:
        return list(_rows(source, _choose(source, sheets, wanted)))


@contextmanager
def _opened(source: str, data: bytes) -> Iterator[list[Any]]:
    import openpyxl

    try:
        archive = zipfile.ZipFile(BytesIO(data))
        limits.check_unpacked(source, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and other things not read
            yield openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets
    except KpaError:
        raise
    except Exception as error:
        raise KpaError(
            f"{source} is not a readable workbook: {first_line(error).rstrip('.')}. "
            "Save it again as .xlsx, without a password."
        ) from error


def _choose(source: str, sheets: list[Any], wanted: Wanted) -> Any:
    name, flag = wanted.sheet, wanted.sheet_flag

    def titles(some: list[Any]) -> str:
        return listed((quoted(sheet.title) for sheet in some), 12)

    if name is not None:
        named = [sheet for sheet in sheets if sheet.title == name]
        named += [sheet for sheet in sheets if column_key(sheet.title) == column_key(name)]
        if not named:
            raise KpaError(
                f"{source} has no sheet {quoted(name)}. It has: {titles(sheets)}. Correct {flag}."
            )
        return named[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tops = {
        sheet: list(islice((r.cells for r in _rows(source, sheet) if not r.is_blank), SEARCH_ROWS))
        for sheet in (visible if len(visible) > 1 else ())
    }
    filled = [sheet for sheet, top in tops.items() if top]
    if len(filled) < 2:
        return (filled or visible or sheets)[0]
    likely = [sheet for sheet in filled if find_header(tops[sheet], wanted) is not None]
    if len(likely) != 1:
        raise KpaError(
            f"{source} has several sheets that could be meant: {titles(likely or filled)}. "
            f"Choose one with {flag}."
        )
    logger.warning("%s: reading the sheet %s. For another, pass %s.", source, titles(likely), flag)
    return likely[0]


def _rows(source: str, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # many programs state them wrongly
    count = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        limits.check_cells(source, count := count + 1 + len(cells))
        yield Row(number, ["" if cell.value is None else _text(cell) for cell in cells])


def _text(cell: Any) -> str:
    text = cell_text(cell.value)
    if isinstance(cell.value, str):
        return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), text)
    # The number 7, shown as 007.
    is_padded = text.isdecimal() and re.fullmatch("0{2,}", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if is_padded else text

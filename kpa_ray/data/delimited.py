"""CSV and TSV: separators, and cells that a spreadsheet would take for formulas."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from itertools import islice

from kpa_ray.data.headers import SEARCH_ROWS, IsHeader, count_titles, find_header
from kpa_ray.data.rows import Row
from kpa_ray.errors import KpaError

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?(?=[\r\n])')
# Apostrophes count too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_delimited(source: str, text: str, is_header: IsHeader) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    start, separator = find_dialect(text, is_header)
    rows = []
    line = 1
    reader = csv.reader(io.StringIO(text[start:], newline=""), delimiter=separator, strict=True)
    try:
        for cells in reader:
            rows.append(Row(line, [unescape_formula(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error:
        raise KpaError(
            f"{source}, line {line} has a quote that is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted text as two ("").'
        ) from None
    return list(warning_of_swallowed(source, iter(rows), separator))


def find_dialect(text: str, is_header: IsHeader) -> tuple[int, str]:
    """Where the table starts in its file's text, and its separator."""
    if declared := _SEPARATOR_LINE.match(text):
        return declared.end(), declared[1]
    return 0, _find_separator(text, is_header)


def _find_separator(text: str, is_header: IsHeader) -> str:
    def merit(separator: str) -> tuple[bool, int, int]:
        first = list(islice(_filled_rows(text, separator), SEARCH_ROWS))
        known = find_header(first, is_header)
        titles = count_titles(first) if known is None else known
        header, *body = first[titles:] or [[""]]
        if known is not None:
            return True, 0, len(header)
        fitting = sum(len(cells) == len(header) > 1 for cells in body)
        # A comma with a space after it may be part of a question: "What, if anything, ...".
        is_prose = all(name.startswith(" ") for name in header[1:])
        if is_prose and (titles or fitting < len(body) or _is_one_question(header, body)):
            return False, 0, 1
        # The right separator gives the most rows the width of the header.
        return False, fitting, len(header)

    best = max(_SEPARATORS, key=merit)
    # A single column has no separator, whatever its texts hold.
    return best if merit(best)[2] > 1 else "\x1f"


def _is_one_question(header: list[str], body: list[list[str]]) -> bool:
    is_numbered = all(cells[0].isdecimal() for cells in body)
    return header[-1].endswith("?") and " " in header[0].strip() and not is_numbered


def warning_of_swallowed(source: str, rows: Iterator[Row], separator: str) -> Iterator[Row]:
    """Two stray quotes make valid CSV, in which the rows between them are one cell."""
    dividing = re.compile(re.escape(separator) + r"(?!\s)")
    for row in rows:
        yield row
        if len(row.cells) > 1 and _holds_rows(row.cells, dividing):
            logger.warning(
                "%s, line %d opens a quote that runs over what look like further rows. They "
                "are read as one cell. If that is wrong, remove the stray quote.",
                *(source, row.number),
            )
            yield from rows


def _holds_rows(cells: list[str], dividing: re.Pattern[str]) -> bool:
    for at, cell in enumerate(cells):
        if "\n" in cell:
            *inner, last = (len(dividing.findall(line)) for line in cell.split("\n")[1:])
            if last == at and (inner or at) and all(n == len(cells) - 1 for n in inner):
                return True
    return False


def _filled_rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
    return (cells for cells in rows if any(cells))

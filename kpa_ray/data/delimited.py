"""CSV and TSV: encodings, separators, and cells that a spreadsheet would take for formulas."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from kpa_ray.errors import KpaError

logger = logging.getLogger(__name__)

IsHeader = Callable[[Sequence[str]], bool]

HEADER_SEARCH_ROWS = 10
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?(?=[\r\n])')
# Apostrophes count too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip() for cell in self.cells)


def escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_delimited(path: Path, data: bytes, is_header: IsHeader) -> list[Row]:
    text = _decode(path, data)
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
            f"{path}, line {line} has a quote that is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted text as two ("").'
        ) from None
    return rows


def find_dialect(text: str, is_header: IsHeader) -> tuple[int, str]:
    """Where the table starts in its file's text, and its separator."""
    if declared := _SEPARATOR_LINE.match(text):
        return declared.end(), declared[1]
    return 0, _find_separator(text, is_header)


def _decode(path: Path, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        encodings = ["utf_16"] if data[:2] in (b"\xff\xfe", b"\xfe\xff") else ["cp1252"]
        guess = charset_normalizer.from_bytes(data, cp_isolation=encodings).best()
        if guess is None:
            raise KpaError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None
        text = str(guess)
        if encodings == ["cp1252"]:
            logger.warning("%s is not UTF-8; reading it as Windows-1252 (Western European).", path)
    return text


def find_header(rows: Iterable[Sequence[str]], is_header: IsHeader) -> int | None:
    """Which of these rows is the header. Only far shorter rows above it can be titles.

    Otherwise an answer that happens to read "Text" or "Comment" would pass for the header.
    """
    widest = 0
    for index, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        filled = sum(bool(cell.strip()) for cell in cells)
        if filled >= 2 * widest and is_header(cells):
            return index
        widest = max(widest, filled)
    return None


def _find_separator(text: str, is_header: IsHeader) -> str:
    def merit(separator: str) -> tuple[bool, int]:
        first = list(islice(_filled_rows(text, separator), HEADER_SEARCH_ROWS))
        header = find_header(first, is_header)
        return header is not None, len(first[header or 0]) if first else 0

    best = max(_SEPARATORS, key=merit)
    # A single column has no separator, whatever its texts hold.
    return best if merit(best)[1] > 1 else "\x1f"


def _filled_rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
    return (cells for cells in rows if any(cells))

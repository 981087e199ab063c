"""The one reader of tables. Every cell comes out as text, so that an id such as 007 survives."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from kpa_ray.data.delimited import HEADER_SEARCH_ROWS, IsHeader, Row, find_header, read_delimited
from kpa_ray.errors import BadRow, KpaError, counted, first_line, listed
from kpa_ray.files import StrPath, user_path

logger = logging.getLogger(__name__)

TableSource = StrPath | pd.DataFrame


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    rows: list[Row]
    unit: str = "row"

    def place(self, row: Row) -> str:
        return f"{self.source}, {self.unit} {row.number}"


def read_table(source: TableSource, name: str, is_header: IsHeader) -> Table:
    """`name` stands for a DataFrame in messages; `is_header` tells the header from a title."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, name)
    path = user_path(source)
    return parse_table(path, read_file(path), is_header)


def parse_table(path: Path, data: bytes, is_header: IsHeader) -> Table:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise KpaError(f"{path} is not a known kind of table. Use {listed(_READERS, 9)}.")
    return reader(path, data, is_header)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise KpaError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise KpaError(f"Cannot read {path}: {error.strerror}.") from error


def _read_csv(path: Path, data: bytes, is_header: IsHeader) -> Table:
    return _below_header(path, read_delimited(path, data, is_header), is_header, "line")


def _read_workbook(path: Path, data: bytes, is_header: IsHeader) -> Table:
    from io import BytesIO

    import openpyxl

    try:
        sheets = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets
        sheets[0].reset_dimensions()
        values = list(sheets[0].iter_rows(values_only=True))
    except Exception as error:
        raise KpaError(f"{path} is not a readable workbook: {first_line(error)}") from error
    if len(sheets) > 1:
        logger.warning("%s has several sheets; reading the first, %r.", path, sheets[0].title)
    rows = [Row(number, [cell_text(cell) for cell in row]) for number, row in enumerate(values, 1)]
    return _below_header(path, rows, is_header, "row")


def _read_parquet(path: Path, data: bytes, is_header: IsHeader) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read()
    except (pyarrow.ArrowException, OSError) as error:
        raise KpaError(f"{path} is not a readable Parquet file: {first_line(error)}") from error
    frame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    return _from_frame(frame, str(path))


def _read_json_lines(path: Path, data: bytes, is_header: IsHeader) -> Table:
    records: dict[int, dict[str, Any]] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        records[number] = parse_json_line(line, f"{path}, line {number}")
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = [Row(n, [cell_text(record.get(key)) for key in header]) for n, record in records.items()]
    return Table(str(path), header, rows, "line")


def parse_json_line(line: bytes, place: str) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise BadRow(f"{place} is not UTF-8 JSON: {error}", "not JSON") from None
    if not isinstance(record, dict):
        raise BadRow(f'{place} is not an object such as {{"text": "…"}}.', "not a JSON object")
    return record


_READERS: dict[str, Callable[[Path, bytes, IsHeader], Table]] = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".xlsx": _read_workbook,
    ".parquet": _read_parquet,
    ".jsonl": _read_json_lines,
}
SUFFIXES = tuple(_READERS)


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    values = frame.itertuples(index=False, name=None)
    rows = [Row(number, [cell_text(cell) for cell in row]) for number, row in enumerate(values, 1)]
    return Table(name, [str(column) for column in frame.columns], rows)


def _below_header(path: Path, rows: Sequence[Row], is_header: IsHeader, unit: str) -> Table:
    header, titles, below = split_at_header(str(path), iter(rows), is_header)
    warn_of_titles(str(path), titles, unit)
    body = [
        Row(row.number, fit_cells(row.cells, len(header), f"{path}, {unit} {row.number}"))
        if unit == "line"
        else Row(row.number, fit_cells(row.cells[: len(header)], len(header), ""))
        for row in below
    ]
    return Table(str(path), header, body, unit)


def split_at_header(
    source: str, rows: Iterator[Row], is_header: IsHeader
) -> tuple[list[str], int, Iterator[Row]]:
    """The header, the number of titles above it, and the rows below it."""
    first: list[Row] = []
    filled: list[int] = []
    for row in rows:
        if not row.is_blank:
            filled.append(len(first))
        if filled:
            first.append(row)
        if len(filled) == HEADER_SEARCH_ROWS:
            break
    if not filled:
        raise KpaError(f"{source} is empty. It needs a header and at least one row.")
    titles = find_header((first[index].cells for index in filled), is_header) or 0
    header = first[filled[titles]].cells
    return header, titles, _without_gaps(chain(first[filled[titles] + 1 :], rows), len(header))


def warn_of_titles(source: str, titles: int, unit: str) -> None:
    if titles:
        logger.warning("%s: ignoring %s above the header.", source, counted(titles, unit))


def _without_gaps(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """In a table of one column, a blank row is somebody's empty answer, unless it is at the end."""
    blank: list[Row] = []
    for row in rows:
        if not row.is_blank:
            yield from blank
            blank.clear()
            yield row
        elif width == 1:
            blank.append(row)


def fit_cells(cells: list[str], width: int, place: str) -> list[str]:
    if len(cells) == width:
        return cells
    if any(cell.strip() for cell in cells[width:]):
        raise BadRow(
            f"{place} has {len(cells)} cells, but the header has {width}. "
            "Put double quotes around any text that holds the separator.",
            "more cells than the header",
        )
    return (cells + [""] * width)[:width]


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        # A lone surrogate can be neither tokenised nor written.
        return cell.encode(errors="replace").decode()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    # Spreadsheets, and pandas columns with a gap, hold whole numbers as floats.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)

"""The one reader of tables. Every cell comes out as text, so that an id such as 007 survives."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kpa_ray.data.delimited import IsHeader, Row, find_header, read_delimited
from kpa_ray.errors import KpaError, counted, first_line, listed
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
    data = read_file(path)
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
    rows = [Row(number, [_text(cell) for cell in row]) for number, row in enumerate(values, 1)]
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
        try:
            records[number] = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise KpaError(f"{path}, line {number} is not UTF-8 JSON: {error}") from None
        if not isinstance(records[number], dict):
            raise KpaError(f'{path}, line {number} is not an object such as {{"text": "…"}}.')
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = [Row(n, [_text(record.get(key)) for key in header]) for n, record in records.items()]
    return Table(str(path), header, rows, "line")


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
    rows = [Row(number, [_text(cell) for cell in row]) for number, row in enumerate(values, 1)]
    return Table(name, [str(column) for column in frame.columns], rows)


def _below_header(path: Path, rows: Sequence[Row], is_header: IsHeader, unit: str) -> Table:
    filled = [index for index, row in enumerate(rows) if not row.is_blank]
    if not filled:
        raise KpaError(f"{path} is empty. It needs a header and at least one row.")
    titles = find_header((rows[index].cells for index in filled), is_header) or 0
    if titles:
        logger.warning("%s: ignoring %s above the header.", path, counted(titles, unit))
    start = filled[titles]
    header = rows[start].cells
    body = []
    for row in rows[start + 1 : filled[-1] + 1]:
        # In a table of one column, a blank row is somebody's empty answer.
        if row.is_blank and len(header) > 1:
            continue
        if unit == "line" and any(cell.strip() for cell in row.cells[len(header) :]):
            raise KpaError(
                f"{path}, line {row.number} has {len(row.cells)} cells, but the header has "
                f"{len(header)}. Put double quotes around any text that holds the separator."
            )
        body.append(Row(row.number, (row.cells + [""] * len(header))[: len(header)]))
    return Table(str(path), header, body, unit)


def _text(cell: Any) -> str:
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

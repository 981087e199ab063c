"""The one reader of tables. Every cell comes out as text, so that an id such as 007 survives."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kpa_ray.data import json_tables, limits
from kpa_ray.data.decoding import decode, numbered_lines
from kpa_ray.data.delimited import read_delimited
from kpa_ray.data.headers import IsHeader, split_at_header
from kpa_ray.data.rows import Row, cell_text, fit_cells
from kpa_ray.data.sheets import read_sheet
from kpa_ray.errors import KpaError, first_line, listed, quoted
from kpa_ray.files import StrPath, user_path

TableSource = StrPath | pd.DataFrame

# What a word processor puts before the items of a list.
_LIST_MARK = re.compile(r"^ *(?:\d+[.)]|[•·*-])\t")


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    rows: list[Row]
    unit: str = "row"
    # A second name for each column, where a survey tool gives the question's wording.
    questions: list[str] = field(default_factory=list)

    def place(self, row: Row) -> str:
        return f"{self.source}, {self.unit} {row.number}"

    def question(self, column: int) -> str:
        return (self.questions and self.questions[column].strip()) or self.header[column]


@dataclass(frozen=True)
class Wanted:
    """What the caller looks for in a file."""

    # Tells the header from a title.
    is_header: IsHeader
    # The name that the column of a file without a header gets.
    text_name: str = "text"
    sheet: str | None = None
    sheet_flag: str = "--sheet"


def read_table(source: TableSource, name: str, wanted: Wanted) -> Table:
    """`name` stands for a DataFrame in messages."""
    if isinstance(source, pd.DataFrame):
        return _within_limits(_from_frame(source, name))
    path = user_path(source)
    return parse_table(path, read_file(path), wanted)


def parse_table(path: Path, data: bytes, wanted: Wanted) -> Table:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise KpaError(f"{path} is not a known kind of table. Save it as {listed(_READERS, 9)}.")
    if wanted.sheet is not None and reader is not _read_workbook:
        raise KpaError(
            f"{path} is not a workbook, so it has no sheets. Leave {wanted.sheet_flag} out."
        )
    return _within_limits(reader(str(path), data, wanted))


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise KpaError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise KpaError(f"Cannot read {path}: {error.strerror}.") from error


def _read_csv(source: str, data: bytes, wanted: Wanted) -> Table:
    rows = read_delimited(source, decode(source, data), wanted.is_header)
    return _below_header(source, rows, wanted.is_header, "line")


def _read_text(source: str, data: bytes, wanted: Wanted) -> Table:
    """An item on each line, unless it is one of the tables with tabs that Excel saves as .txt."""
    text = decode(source, data)
    rows = [Row(number, [_LIST_MARK.sub("", line)]) for number, line in numbered_lines(text)]
    tabbed = [row.cells[0].strip().split("\t") for row in rows[:2]]
    if tabbed and len(tabbed[0]) > 1 and (wanted.is_header(tabbed[0]) or len(tabbed[-1]) > 1):
        rows = read_delimited(source, text, wanted.is_header)
        return _below_header(source, rows, wanted.is_header, "line")
    if rows and wanted.is_header(rows[0].cells):
        return Table(source, rows[0].cells, rows[1:], "line")
    return Table(source, [wanted.text_name], rows, "line")


def _read_workbook(source: str, data: bytes, wanted: Wanted) -> Table:
    rows = read_sheet(source, data, wanted.is_header, wanted.sheet, wanted.sheet_flag)
    return _below_header(source, rows, wanted.is_header, "row")


def _read_parquet(source: str, data: bytes, wanted: Wanted) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        limits.check_cells(source, file.metadata.num_rows * file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_unpacked(source, sum(group.total_byte_size for group in groups))
        frame = file.read().to_pandas(integer_object_nulls=True, ignore_metadata=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise KpaError(f"{source} is not a readable Parquet file: {first_line(error)}") from error
    return _from_frame(frame, source)


def _read_json(source: str, data: bytes, wanted: Wanted) -> Table:
    text = decode(source, data)
    if json_tables.is_line_by_line(text):
        return _from_records(source, json_tables.line_records(source, text), "line")
    records = json_tables.document_records(source, text, wanted.text_name)
    return _from_records(source, records, "item")


def _read_json_lines(source: str, data: bytes, wanted: Wanted) -> Table:
    return _from_records(source, json_tables.line_records(source, decode(source, data)), "line")


_READERS: dict[str, Callable[[str, bytes, Wanted], Table]] = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".xlsx": _read_workbook,
    ".parquet": _read_parquet,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".txt": _read_text,
}
SUFFIXES = tuple(_READERS)


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    values = frame.itertuples(index=False, name=None)
    rows = [Row(number, [cell_text(cell) for cell in row]) for number, row in enumerate(values, 1)]
    return Table(name, [str(column) for column in frame.columns], rows)


def _from_records(
    source: str, numbered: Iterable[tuple[int, json_tables.Record]], unit: str
) -> Table:
    records = dict(numbered)
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    limits.check_cells(source, len(keys) * len(records))
    rows = [Row(n, [cell_text(record.get(key)) for key in keys]) for n, record in records.items()]
    return Table(source, list(map(cell_text, keys)), rows, unit)


def _below_header(source: str, rows: Sequence[Row], is_header: IsHeader, unit: str) -> Table:
    head, below = split_at_header(source, iter(rows), is_header)
    head.announce(source, unit)
    # In a sheet, a cell beyond the header cannot be part of a text that has spilled over.
    width = max(len(row.cells) for row in rows) if unit == "row" else len(head.names)
    limits.check_cells(source, width * len(rows))
    body = [
        Row(row.number, fit_cells(row.cells, width, f"{source}, {unit} {row.number}"))
        for row in below
    ]
    names = fit_cells(head.names, width, source)
    used = [
        at for at in range(width) if names[at].strip() or any(r.cells[at].strip() for r in body)
    ]
    if len(used) < width:
        body = [Row(row.number, [row.cells[at] for at in used]) for row in body]
    questions = head.questions and fit_cells(head.questions, width, source)
    return Table(
        source, [names[at] for at in used], body, unit, questions and [questions[at] for at in used]
    )


def _within_limits(table: Table) -> Table:
    for row in table.rows:
        if max(map(len, row.cells), default=0) > limits.CELL_CHARACTERS:
            name, cell = max(zip(table.header, row.cells, strict=True), key=lambda c: len(c[1]))
            raise KpaError(
                f"{table.place(row)} has {len(cell):,} characters in {quoted(name)}, and the limit "
                f"is {limits.CELL_CHARACTERS:,}. Shorten that cell, or look for an open quote."
            )
    return table

"""Reading a table row by row, in bounded memory, past any row that is broken."""

import codecs
import csv
import io
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import Any, BinaryIO, NamedTuple

import pyarrow
import pyarrow.parquet

from kpa_ray.batch.inputs import OTHER_FORMS, InputFile
from kpa_ray.data.columns import CELLS_LOOKED_AT
from kpa_ray.data.delimited import find_dialect, unescape_formula, warning_of_swallowed
from kpa_ray.data.headers import IsHeader, split_at_header
from kpa_ray.data.json_tables import parse_json_line
from kpa_ray.data.rows import Nested, Row, cell_text, fit_cells
from kpa_ray.data.tables import Table
from kpa_ray.errors import BadRow, KpaError, first_line

NOT_UTF_8 = "not UTF-8"
_UNCLOSED = "a quote that is not closed"
_BUFFER_BYTES = 2**20
_LONGEST_CELL = 2**24
_LINES_AHEAD = 100
_PARQUET_ROWS = 1024
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class Record(NamedTuple):
    """A row's cells. One with a `fault` has a single cell, with what could be read of it."""

    number: int
    cells: list[Any]
    fault: str = ""


def read_header(file: InputFile, is_header: IsHeader) -> tuple[Table, list[pyarrow.DataType]]:
    """The table and the types of its columns. It has some rows if its text has to be guessed."""
    table, types = _own_header(file, is_header)
    added = [name for name in file.partitions if name not in table.header]
    header, questions = table.header + added, table.questions and table.questions + added
    rows = []
    if not is_header(header):
        records = islice(read_records(file, header, range(len(header)), is_header), CELLS_LOOKED_AT)
        rows = [Row(r.number, list(map(cell_text, r.cells))) for r in records if not r.fault]
    table = replace(table, header=header, rows=rows, questions=questions)
    return table, types + [pyarrow.string()] * len(added)


def _own_header(file: InputFile, is_header: IsHeader) -> tuple[Table, list[pyarrow.DataType]]:
    if file.suffix == ".parquet":
        with _parquet(file) as parquet:
            schema = parquet.schema_arrow
        return Table(file.name, schema.names, []), list(map(_plain_type, schema.types))
    if file.suffix == ".jsonl":
        keys: dict[str, Any] = {}
        for _, line in _json_lines(file):
            with suppress(BadRow):
                keys |= parse_json_line(line, "")
        header, questions = list(keys), []
    else:
        head, _ = split_at_header(file.name, _delimited(file, is_header), is_header)
        head.announce(file.name, "line")
        header, questions = head.names, head.questions
        if _UNDECODED.search("".join(header)):
            raise not_utf_8(file)
        if len(header) == 1 and header[0].count('"') % 2:
            raise KpaError(f"The header of {file.name} has {_UNCLOSED}. Close it.")
    return Table(file.name, header, [], "line", questions), [pyarrow.string()] * len(header)


def read_records(
    file: InputFile,
    header: list[str],
    wanted: Collection[int],
    is_header: IsHeader,
    warns: bool = False,
) -> Iterator[Record]:
    """Only the `wanted` columns are sure to be filled."""
    records: Iterator[Record]
    if file.suffix == ".parquet":
        records = _parquet_records(file, header, wanted)
    elif file.suffix == ".jsonl":
        records = _json_records(file, header, wanted)
    else:
        head, rows = split_at_header(file.name, _delimited(file, is_header, warns), is_header)
        records = (_checked(row, len(head.names)) for row in rows)
    partitions = {header.index(name): value for name, value in file.partitions.items()}
    for record in records:
        if partitions and not record.fault:
            record.cells.extend([None] * (len(header) - len(record.cells)))
            for at, value in partitions.items():
                if record.cells[at] is None:
                    record.cells[at] = value
        yield record


def _plain_type(kind: pyarrow.DataType) -> pyarrow.DataType:
    """One that Arrow can build from values, and take rows of."""
    views = {pyarrow.string_view(): pyarrow.string(), pyarrow.binary_view(): pyarrow.binary()}
    return kind.storage_type if hasattr(kind, "storage_type") else views.get(kind, kind)


def not_utf_8(file: InputFile) -> KpaError:
    return KpaError(f"{file.name} is not UTF-8. {OTHER_FORMS}")


class _Unclosed(Row):
    """The lines of a row that could not be parsed."""


def _checked(row: Row, width: int) -> Record:
    fault = _UNCLOSED if isinstance(row, _Unclosed) else ""
    if any(not cell.isascii() and _UNDECODED.search(cell) for cell in row.cells):
        fault = NOT_UTF_8
    try:
        if not fault:
            return Record(row.number, fit_cells(row.cells, width, ""))
    except BadRow as error:
        fault = error.reason
    return Record(row.number, [",".join(row.cells)], fault)


def _delimited(file: InputFile, is_header: IsHeader, warns: bool = False) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with _text(file) as text:
        start, separator = find_dialect(text.read(_BUFFER_BYTES // 8), is_header)
    with _text(file) as text:
        text.read(start)
        rows = _parsed(text, separator)
        yield from warning_of_swallowed(file.name, rows, separator) if warns else rows


def _parsed(text: Iterable[str], separator: str) -> Iterator[Row]:
    unread = iter(text)
    again: deque[str] = deque()
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while line := _next_line(again, unread):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(lines(), delimiter=separator, strict=True):
                yield Row(number, [unescape_formula(cell) for cell in cells])
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            # An open quote has swallowed the lines after it, which may be good rows.
            taken.extend(islice(iter(partial(_next_line, again, unread), ""), _LINES_AHEAD))
            length = _broken_length(taken, separator)
            yield _Unclosed(number, ["".join(taken[:length]).rstrip("\r\n")])
            again.extendleft(reversed(taken[length:]))
            number += length
            taken.clear()


def _next_line(again: deque[str], unread: Iterator[str]) -> str:
    return again.popleft() if again else next(unread, "")


def _broken_length(lines: list[str], separator: str) -> int:
    """A broken row is one line, unless a later one looks like the end of its open cell."""
    odd = (count for count, line in enumerate(lines, 1) if line.count('"') % 2)
    if next(odd, 0) == 1 and (end := next(odd, 0)):
        after = lines[end - 1].rpartition('"')[2]
        if after[:1] in ("", "\r", "\n", separator):
            return end
    return 1


def _json_lines(file: InputFile) -> Iterator[tuple[int, bytes]]:
    with _binary(file) as lines:
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _json_records(file: InputFile, header: list[str], wanted: Collection[int]) -> Iterator[Record]:
    for number, line in _json_lines(file):
        try:
            record = parse_json_line(line, "")
        except BadRow as error:
            yield Record(number, [line.decode(errors="replace").strip()], error.reason)
            continue
        cells: list[Any] = [None] * len(header)
        for at in wanted:
            cells[at] = record.get(header[at])
            if isinstance(cells[at], dict | list):
                # Parsed again, so that a nested value keeps its numbers, unless they are endless.
                with suppress(ValueError):
                    value = json.loads(line)[header[at]]
                    cells[at] = Nested.of(value, json.dumps(value, ensure_ascii=False))
        yield Record(number, cells)


def _parquet_records(
    file: InputFile, header: list[str], wanted: Collection[int]
) -> Iterator[Record]:
    number = 0
    with _parquet(file) as parquet:
        names = list({header[at] for at in wanted} & {*parquet.schema_arrow.names})
        for rows in parquet.iter_batches(_PARQUET_ROWS, columns=names, use_threads=False):
            columns = [
                rows.column(name).to_pylist() if name in names else repeat(None) for name in header
            ]
            for cells in islice(zip(*columns, strict=False), rows.num_rows):
                number += 1
                yield Record(number, list(cells))


@contextmanager
def _parquet(file: InputFile) -> Iterator[pyarrow.parquet.ParquetFile]:
    with file.place.reaching(), file.place.filesystem.open_input_file(file.place.path) as source:
        try:
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            cause = first_line(error)
            raise KpaError(f"{file.name} is not a readable Parquet file: {cause}") from error


@contextmanager
def _binary(file: InputFile) -> Iterator[BinaryIO]:
    with file.place.reaching(), file.place.filesystem.open_input_stream(file.place.path) as source:
        stream = io.BufferedReader(source, _BUFFER_BYTES)
        if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise not_utf_8(file)
        yield stream


@contextmanager
def _text(file: InputFile) -> Iterator[io.TextIOWrapper]:
    with _binary(file) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline="")

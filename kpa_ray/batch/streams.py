"""Reading a table row by row, in bounded memory, past any row that is broken."""

import codecs
import csv
import io
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any, BinaryIO, NamedTuple

import pyarrow
import pyarrow.parquet

from kpa_ray.batch.inputs import OTHER_FORMS, InputFile
from kpa_ray.data.delimited import IsHeader, Row, find_dialect, unescape_formula
from kpa_ray.data.tables import Table, fit_cells, parse_json_line, split_at_header, warn_of_titles
from kpa_ray.errors import BadRow, KpaError, first_line

NOT_UTF_8 = "not UTF-8"
_UNCLOSED = "a quote that is not closed"
_BUFFER_BYTES = 2**20
_LONGEST_CELL = 2**24
_PARQUET_ROWS = 1024
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class Record(NamedTuple):
    """A row's cells. One with a `fault` has a single cell, with what could be read of it."""

    number: int
    cells: list[Any]
    fault: str = ""


def read_header(file: InputFile, is_header: IsHeader) -> tuple[Table, list[pyarrow.DataType]]:
    """The table without its rows, and the types of its columns."""
    if file.suffix == ".parquet":
        with _parquet(file) as parquet:
            schema = parquet.schema_arrow
        return Table(file.name, schema.names, []), schema.types
    if file.suffix == ".jsonl":
        keys: dict[str, Any] = {}
        for _, line in _json_lines(file):
            with suppress(BadRow):
                keys |= parse_json_line(line, "")
        header = list(keys)
    else:
        header, titles, _ = split_at_header(file.name, _delimited(file, is_header), is_header)
        warn_of_titles(file.name, titles, "line")
        if _UNDECODED.search("".join(header)):
            raise not_utf_8(file)
    return Table(file.name, header, [], "line"), [pyarrow.string()] * len(header)


def read_records(
    file: InputFile, header: list[str], wanted: Collection[int], is_header: IsHeader
) -> Iterator[Record]:
    """Only the `wanted` columns are sure to be filled."""
    if file.suffix == ".parquet":
        return _parquet_records(file, header, wanted)
    if file.suffix == ".jsonl":
        return _json_records(file, header)
    _, _, rows = split_at_header(file.name, _delimited(file, is_header), is_header)
    return (_checked(row, len(header)) for row in rows)


def not_utf_8(file: InputFile) -> KpaError:
    return KpaError(f"{file.name} is not UTF-8. {OTHER_FORMS}")


class _Unclosed(Row):
    """The first line of a row that could not be parsed."""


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


def _delimited(file: InputFile, is_header: IsHeader) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with _text(file) as text:
        start, separator = find_dialect(text.read(_BUFFER_BYTES // 8), is_header)
    with _text(file) as text:
        text.read(start)
        yield from _parsed(text, separator)


def _parsed(text: Iterable[str], separator: str) -> Iterator[Row]:
    unread = iter(text)
    again: deque[str] = deque()
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while line := again.popleft() if again else next(unread, ""):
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
            yield _Unclosed(number, [taken[0].rstrip("\r\n")])
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _json_lines(file: InputFile) -> Iterator[tuple[int, bytes]]:
    with _binary(file) as lines:
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _json_records(file: InputFile, header: list[str]) -> Iterator[Record]:
    for number, line in _json_lines(file):
        try:
            record = parse_json_line(line, "")
        except BadRow as error:
            yield Record(number, [line.decode(errors="replace").strip()], error.reason)
            continue
        # Parsed again, so that a nested value keeps its numbers.
        cells = [
            json.dumps(json.loads(line)[key], ensure_ascii=False)
            if isinstance(value := record.get(key), dict | list)
            else value
            for key in header
        ]
        yield Record(number, cells)


def _parquet_records(
    file: InputFile, header: list[str], wanted: Collection[int]
) -> Iterator[Record]:
    number = 0
    with _parquet(file) as parquet:
        names = list({header[at] for at in wanted})
        for rows in parquet.iter_batches(_PARQUET_ROWS, columns=names, use_threads=False):
            columns = [
                rows.column(name).to_pylist() if at in wanted else repeat(None)
                for at, name in enumerate(header)
            ]
            for cells in zip(*columns, strict=False):
                number += 1
                yield Record(number, list(cells))


@contextmanager
def _parquet(file: InputFile) -> Iterator[pyarrow.parquet.ParquetFile]:
    with file.place.reaching(), file.place.filesystem.open_input_file(file.place.path) as source:
        try:
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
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

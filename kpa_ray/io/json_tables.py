"""JSON and JSON Lines as tables. Numbers stay as they were typed."""

import json
import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from kpa_ray.errors import BadRow, KpaError, quoted
from kpa_ray.io import limits
from kpa_ray.io.headers import Wanted
from kpa_ray.io.rows import HeldRows, Nested, Reader, Row, TableFile

logger = logging.getLogger(__name__)

Record = dict[str, Any]

_SHAPES = 'Give a list of objects such as [{"text": "…"}], or a list of texts.'


class JsonLinesReader(Reader):
    def __init__(self, file: TableFile, wanted: Wanted) -> None:
        self._file = file
        records = (found for *_, found in self._records() if isinstance(found, dict))
        self.header = list(dict.fromkeys(key for record in records for key in record))

    def rows(self, columns: Collection[int]) -> Iterator[Row]:
        for number, line, record in self._records():
            if isinstance(record, BadRow):
                yield Row(number, [line.decode(errors="replace").strip()], record)
                continue
            cells: list[Any] = [None] * len(self.header)
            for at in columns:
                cells[at] = value = record.get(self.header[at])
                if isinstance(value, dict | list):
                    # Parsed again, to write its numbers as such, unless they are endless.
                    with suppress(ValueError):
                        text = json.dumps(json.loads(line)[self.header[at]], ensure_ascii=False)
                        cells[at] = Nested.of(value, text)
            yield Row(number, cells)

    def _records(self) -> Iterator[tuple[int, bytes, Record | BadRow]]:
        with self._file.lines() as stream:
            lines = (line for piece in stream for line in piece.splitlines())
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield number, line, _record(line, f"{self._file.name}, line {number}")


def read_json(file: TableFile, wanted: Wanted) -> Reader:
    data = file.read()
    first, _, rest = data.strip().partition(b"\n")
    if first.startswith(b"{") and first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{"):
        return JsonLinesReader(file, wanted)  # which is often saved as .json
    records = []
    for number, item in enumerate(_items(file.name, _parse(data, file.name)), 1):
        if isinstance(item, list):
            raise KpaError(f"{file.name}, item {number} is a list. {_SHAPES}")
        records.append(item if isinstance(item, dict) else {wanted.text_name: item})
    keys = list(dict.fromkeys(key for record in records for key in record))
    limits.check_cells(file.name, len(keys) * len(records))
    rows = [Row(number, list(map(record.get, keys))) for number, record in enumerate(records, 1)]
    return HeldRows(keys, rows, "item")


def _record(line: bytes, place: str) -> Record | BadRow:
    try:
        record = _parse(line, place)
    except BadRow as error:
        return error
    if not isinstance(record, dict):
        return BadRow(f'{place} is not an object such as {{"text": "…"}}.', "not a JSON object")
    return record


def _items(source: str, content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if not isinstance(content, dict) or not content:
        raise KpaError(f"{source} holds no table. {_SHAPES}")
    lists = {name: value for name, value in content.items() if isinstance(value, list)}
    tables = [name for name, items in lists.items() if items and isinstance(items[0], dict)]
    if len(tables) == 1:
        if len(lists) > 1:
            logger.warning("%s has several lists; reading %s.", source, quoted(tables[0]))
        return lists[tables[0]]
    # The rest are the forms that pandas writes: "split", lists of columns, and its default.
    if {"columns", "data"} <= lists.keys() and all(isinstance(r, list) for r in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
    if not tables and len({len(column) for column in lists.values()}) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if all(isinstance(column, dict) for column in content.values()):
        index = list(next(iter(content.values())))
        if all(map(str.isdecimal, index)) and all(list(c) == index for c in content.values()):
            return [{name: column[row] for name, column in content.items()} for row in index]
    raise KpaError(f"{source} is an object that does not hold one table. {_SHAPES}")


def _parse(text: bytes, place: str) -> Any:
    try:
        content = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_unique)
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError as error:
        raise BadRow(f"{place} is not valid JSON: {error}.", "not JSON") from None
    level = [content]
    for _ in range(limits.JSON_DEPTH + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return content
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep(place)


def _unique(items: list[tuple[str, Any]]) -> Record:
    record: Record = {}
    for key, value in items:
        if record.setdefault(key, value) != value:
            raise ValueError(f"the key {quoted(key)} stands twice in one object")
    return record


def _too_deep(place: str) -> BadRow:
    message = f"{place} is nested more than {limits.JSON_DEPTH} levels deep. Flatten it."
    return BadRow(message, "nested too deeply")

"""JSON and JSON Lines as records. Numbers stay as they were typed."""

import json
import logging
from collections.abc import Iterator
from typing import Any

from kpa_ray.data import limits
from kpa_ray.data.decoding import numbered_lines
from kpa_ray.errors import BadRow, KpaError, quoted

logger = logging.getLogger(__name__)

Record = dict[str, Any]

_SHAPES = 'Give a list of objects such as [{"text": "…"}], or a list of texts.'


def parse_json_line(line: bytes | str, place: str) -> Record:
    record = _parse(line, place)
    if not isinstance(record, dict):
        raise BadRow(f'{place} is not an object such as {{"text": "…"}}.', "not a JSON object")
    return record


def line_records(source: str, text: str) -> Iterator[tuple[int, Record]]:
    for number, line in numbered_lines(text):
        yield number, parse_json_line(line, f"{source}, line {number}")


def is_line_by_line(text: str) -> bool:
    """JSON Lines is often saved as .json."""
    first, _, rest = text.strip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def document_records(source: str, text: str, text_name: str) -> Iterator[tuple[int, Record]]:
    """`text_name` becomes the column of a list of mere texts."""
    content = _parse(text, source)
    for number, item in enumerate(_items(source, content), 1):
        if isinstance(item, list):
            raise KpaError(f"{source}, item {number} is a list. {_SHAPES}")
        yield number, item if isinstance(item, dict) else {text_name: item}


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


def _parse(text: bytes | str, place: str) -> Any:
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

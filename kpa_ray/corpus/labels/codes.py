"""Codes: the names of key points, as coders write them into a cell or a codebook."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kpa_ray.corpus.codebook import KeyPoint, read_codebook
from kpa_ray.corpus.columns import Columns, has_column, names_for, wanted
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.filters import value_key
from kpa_ray.corpus.labels.pair_tables import LABELS
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.errors import KpaError, quoted
from kpa_ray.io.rows import Nested, cell_text, check_flat
from kpa_ray.io.tables import TableSource, read_table

_SEPARATORS = r"[;|\n]"
_LIST_ITEM = re.compile(r"""'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|(\d+)""")
_NO_CODE = {"", "-", "none", "n/a", "na"}


def codes_in(cell: str, separator: str | None, place: str) -> list[str]:
    parts = cell.split(separator) if separator else re.split(_SEPARATORS, cell)
    if isinstance(cell, Nested):
        parts = list(map(cell_text, [cell] if isinstance(cell.value, dict) else cell.value))
        for part in parts:
            check_flat(part, place)
    elif re.fullmatch(r"\[.*\]", cell.strip(), re.DOTALL):
        # pandas saves a list in Python's notation, or in NumPy's without commas.
        items = [next(filter(None, item), "") for item in _LIST_ITEM.findall(cell)]
        if not re.search(r"[^\s,\[\]]", _LIST_ITEM.sub("", cell)):
            parts = [re.sub(r"\\(['\"\\])", r"\1", item) for item in items]
    return [part.strip() for part in parts if normalise(part) not in _NO_CODE]


class CodeIndex:
    """Finds the key point of a codebook that a coder's code stands for."""

    def __init__(self, key_points: Sequence[KeyPoint], source: str) -> None:
        self.key_points, self.source = list(key_points), source
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, point in enumerate(key_points):
            codes = [cell for name, cell in point.notes if has_column([name], ["code"])]
            names = point.id, point.text, full_name(point), point.description, *codes
            for name in {*map(value_key, names)} - {""}:
                self._positions[name].append(position)

    @classmethod
    def read(cls, source: TableSource, columns: Columns) -> "CodeIndex":
        named = [columns.key_point] if columns.key_point else []
        names = [*named, *names_for("key_point", Columns())]
        table = read_table(source, "key points", wanted("key_point", columns, names))
        # The flag names the answers' column of codes, which a codebook may have for its ids.
        ids = ["code", *names_for("key_point_id", columns)]
        if not has_column(table.header, named) or has_column(named, ids):
            columns = replace(columns, key_point=None)
        key_points = [
            replace(
                point,
                id="" if point.is_numbered else point.id,  # a row's number is no code
                notes=tuple(n for n in point.notes if not has_column(n[:1], columns.ignore)),
            )
            for point in read_codebook(table, columns)
        ]
        return cls(key_points, table.source)

    def __contains__(self, code: object) -> bool:
        return value_key(str(code)) in self._positions

    def candidates(self, code: str, answer: Entry, code_id: str = "") -> list[int]:
        """Those that are left once the answer's topic and stance have been allowed for."""
        points = self.key_points
        found = self._positions.get(value_key(code), [])
        found = [at for at in found if points[at].topic_key in (answer.topic_key, "")]
        found = [at for at in found if points[at].stance * answer.stance >= 0] or found
        return [at for at in found if code_id and points[at].id == code_id] or found

    def find(self, code: Entry) -> int:
        """From a code, with the topic and stance of its answer, to its key point."""
        if len(found := self.candidates(code.text, code, code.id)) != 1:
            raise KpaError(
                f"{code.place} has the code {quoted(code.text)}, which is the id or text of "
                f"{'several key points' if found else 'no key point'} of its topic in "
                f"{self.source}. Correct it, or say with --separator what divides the codes."
            )
        return found[0]


def full_name(point: Entry) -> str:
    """For a column's title, where the text alone would be ambiguous."""
    return f"{point.text} [{point.id}]"


def check_codes(key_points: list[Entry], is_listed: bool) -> None:
    """Refuse codes that would pass for key points, and teach the model nonsense."""
    known = {normalise(entry.text) for entry in key_points}
    for entry in key_points:
        parts = [normalise(part) for part in entry.text.split(",")]
        if is_listed and len(parts) > 1 and any(part in known for part in parts):
            raise KpaError(
                f"{entry.place} has {quoted(entry.text)}, which looks like several codes. Pass "
                "--separator , if it is, or --separator ';' if it is one."
            )
    if known <= {*LABELS, "x"}:
        raise KpaError(
            f"{key_points[0].place} has a tick, {quoted(key_points[0].text)}, in place of a code. "
            "Give each code a column under its own name, or put the codes into the row, in words."
        )
    if all(re.fullmatch(r"[^\W\d]{0,3}[\d\W_]+", entry.text) for entry in key_points):
        raise KpaError(
            f"{key_points[0].place} has the code {quoted(key_points[0].text)}, but a model needs "
            "the words it stands for. Pass a table of the codes and their texts as --key-points."
        )

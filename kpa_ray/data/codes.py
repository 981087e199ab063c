"""Codes: the names of key points, as coders write them into a cell or a codebook."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from kpa_ray.data.column_names import LAST_RESORTS
from kpa_ray.data.columns import Columns, has_column, names_for, wanted
from kpa_ray.data.entries import Entry, Layout, table_entries
from kpa_ray.data.pair_tables import LABELS
from kpa_ray.data.tables import TableSource, read_table
from kpa_ray.data.text import WORD, normalise
from kpa_ray.errors import KpaError, quoted

_SEPARATORS = r"[;|\n]"
_LIST_ITEM = re.compile(r"""'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|(\d+)""")
_NO_CODE = {"", "-", "none", "n/a", "na"}
_CATCH_ALL = re.compile(
    r"(?:all |any )?others?(?: answers| responses| comments| topics| themes| issues)?"
    r"(?: (?:please )?specify)?|none of (?:the above|these)|(?:something|anything|everything) else"
    r"|(?:other )?misc(?:ellaneous)?(?: other)?|un(?:categori[sz]ed|classified)"
)


def is_catch_all(text: str) -> bool:
    """Whether a code, such as "Other", stands for whatever the rest leave."""
    return bool(_CATCH_ALL.fullmatch(" ".join(WORD.findall(normalise(text)))))


def codes_in(cell: str, separator: str | None) -> list[str]:
    parts = cell.split(separator) if separator else re.split(_SEPARATORS, cell)
    # A list from JSON or Parquet arrives in Python's notation, or in NumPy's without commas.
    if re.fullmatch(r"\[.*\]", cell.strip(), re.DOTALL):
        items = [next(filter(None, item), "") for item in _LIST_ITEM.findall(cell)]
        if not re.search(r"[^\s,\[\]]", _LIST_ITEM.sub("", cell)):
            parts = [re.sub(r"\\(['\"\\])", r"\1", item) for item in items]
    return [part.strip() for part in parts if normalise(part) not in _NO_CODE]


def code_finder(key_points: list[Entry], source: object) -> Callable[[Entry], int]:
    """From a code, with the topic and stance of its answer, to its place in a codebook."""
    names: dict[str, list[int]] = defaultdict(list)
    for position, entry in enumerate(key_points):
        for name in {*map(normalise, (entry.id, entry.text, entry.description))} - {""}:
            names[name].append(position)

    def find(code: Entry) -> int:
        found = [
            position
            for position in names.get(normalise(code.text), [])
            if key_points[position].topic_key in (code.topic_key, "")
        ]
        found = [p for p in found if key_points[p].stance * code.stance >= 0] or found
        if len(found) != 1:
            raise KpaError(
                f"{code.place} has the code {quoted(code.text)}, which is the id or text of "
                f"{'several key points' if found else 'no key point'} of its topic in "
                f"{source}. Correct it, or say with --separator what divides the codes."
            )
        return found[0]

    return find


def read_codes(source: TableSource, columns: Columns) -> list[Entry]:
    """Without an id column the ids stay blank: a row's number is not its code."""
    named = [columns.key_point] if columns.key_point else []
    names = [*named, *names_for("key_point", Columns()), *LAST_RESORTS["key_point"]]
    table = read_table(source, "key points", wanted("key_point", columns, names))
    if not has_column(table.header, named):  # the flag names the answers' column of codes
        columns = replace(columns, key_point=None)
    layout = Layout.of(table, "key_point", columns)
    columns = replace(columns, key_point=table.header[layout.text_at])
    entries = table_entries(table, "key_point", columns)
    return [replace(entry, id="") for entry in entries] if layout.id_at is None else entries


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
            "Put each answer's codes into its row, in words, or give a row for each pair."
        )
    if all(re.fullmatch(r"[^\W\d]{0,3}[\d\W_]+", entry.text) for entry in key_points):
        raise KpaError(
            f"{key_points[0].place} has the code {quoted(key_points[0].text)}, but a model needs "
            "the words it stands for. Pass a table of the codes and their texts as --key-points."
        )

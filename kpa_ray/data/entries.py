"""Arguments and key points, read from their tables and validated."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kpa_ray.data.columns import (
    Columns,
    check_topic_and_stance,
    find_column,
    find_id_column,
    find_text_column,
    has_column,
    names_for,
)
from kpa_ray.data.tables import Table, TableSource, read_table
from kpa_ray.data.text import normalise
from kpa_ray.errors import KpaError, quoted

logger = logging.getLogger(__name__)

TextSource = TableSource | Iterable[str]

NO_STANCE = 0
_STANCES = {
    **dict.fromkeys(["1", "+1", "1.0", "+1.0", "pro", "for"], 1),
    **dict.fromkeys(["-1", "-1.0", "\u22121", "con", "against"], -1),
    **dict.fromkeys(["", "0", "0.0", "neutral"], NO_STANCE),
}


@dataclass(frozen=True)
class Entry:
    """One argument or key point. `topic` is empty and `stance` is 0 where they are not given."""

    id: str
    text: str
    topic: str
    stance: int
    place: str

    @cached_property
    def topic_key(self) -> str:
        return normalise(self.topic)


def read_entries(
    arguments: TextSource,
    key_points: TextSource,
    columns: Columns | None = None,
    topic: str | None = None,
) -> tuple[list[Entry], list[Entry]]:
    """Read both tables. `topic` stands in for a topic column that a table lacks."""
    columns = columns or Columns()
    tables = _read(arguments, "argument", columns), _read(key_points, "key_point", columns)
    check_topic_and_stance(tables, columns)
    for name in columns.ignore:
        if not any(has_column(table.header, [name]) for table in tables):
            logger.warning("Neither table has a column %s to ignore.", quoted(name))
    if topic and all(shared_column(table, "topic", columns) is not None for table in tables):
        logger.warning("--topic is not used: both tables have a topic column.")
    return (
        _entries(tables[0], "argument", "arg_id", columns, topic or ""),
        _entries(tables[1], "key_point", "key_point_id", columns, topic or ""),
    )


def key_point_entries(table: Table, columns: Columns) -> list[Entry]:
    return _entries(table, "key_point", "key_point_id", columns, "")


def _read(source: TextSource, role: str, columns: Columns) -> Table:
    name = f"{role.replace('_', ' ')}s"
    names = names_for(role, columns)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        texts = list(source) if isinstance(source, Iterable) else [[source]]
        if isinstance(source, dict | bytes) or not all(map(pd.api.types.is_scalar, texts)):
            raise KpaError(f"The {name} must be a DataFrame, a path or a list of strings.")
        source = pd.DataFrame({names[0]: texts}, dtype=object)
    table = read_table(source, name, lambda cells: has_column(cells, names))
    if not table.rows:
        raise KpaError(f"{table.source} has no rows. At least one is needed.")
    return table


def shared_column(table: Table, role: str, columns: Columns) -> int | None:
    return find_column(table, [*names_for(role, columns), role], columns.ignore)


def _entries(table: Table, role: str, id_role: str, columns: Columns, topic: str) -> list[Entry]:
    text_at = find_text_column(table, role, columns)
    id_at = find_id_column(table, id_role, columns)
    topic_at = shared_column(table, "topic", columns)
    stance_at = shared_column(table, "stance", columns)
    if topic_at == text_at or (
        topic_at is not None and not any(row.cells[topic_at].strip() for row in table.rows)
    ):
        topic_at = None

    entries = []
    seen: dict[tuple[str, str], int] = {}
    for position, row in enumerate(table.rows, 1):
        place = table.place(row)
        entry = Entry(
            id=str(position) if id_at is None else row.cells[id_at].strip(),
            text=row.cells[text_at],
            topic=(topic if topic_at is None else row.cells[topic_at]).strip(),
            stance=NO_STANCE if stance_at is None else read_stance(row.cells[stance_at], place),
            place=place,
        )
        # A row with neither an id nor a text is skipped later, like any empty text.
        if id_at is not None and (entry.id or entry.text.strip()):
            remedy = f"or number the rows with --ignore-column {quoted(table.header[id_at])}"
            if not entry.id:
                raise KpaError(f"{place} has no id. Give it one, {remedy}.")
            earlier = seen.setdefault((entry.topic_key, entry.id), row.number)
            if earlier != row.number:
                raise KpaError(
                    f"{place} has the duplicate id {quoted(entry.id)}, as on {table.unit} "
                    f"{earlier}. Make ids unique within each topic, {remedy}."
                )
        entries.append(entry)
    return entries


def read_stance(cell: str, place: str) -> int:
    try:
        return _STANCES[cell.strip().casefold()]
    except KeyError:
        raise KpaError(
            f"{place} has the stance {quoted(cell)}. Use 1 or pro, -1 or con, or leave it blank. "
            "If the column means something else, pass --ignore-column stance."
        ) from None

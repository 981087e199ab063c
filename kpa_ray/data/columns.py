"""Which column of a table holds what."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kpa_ray.data.tables import Table
from kpa_ray.errors import KpaError, listed, quoted

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Names of columns that are not recognised by themselves, and of columns to leave unread."""

    argument: str | None = None
    arg_id: str | None = None
    key_point: str | None = None
    key_point_id: str | None = None
    topic: str | None = None
    stance: str | None = None
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", [self.ignore])


# The other names under which a column is recognised, when none has its own name.
ALIASES = {
    "argument": ("arguments", "text", "comment", "comments", "comment-body", "response", "answer"),
    "arg_id": ("argument_id", "comment_id", "response_id", "id"),
    "key_point": ("key_points", "theme", "text"),
    "key_point_id": ("kp_id", "theme_id", "id"),
}


def flag(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"


def names_for(role: str, columns: Columns) -> list[str]:
    named = getattr(columns, role, None)
    return [named] if named else [role, *ALIASES.get(role, ())]


def has_column(header: Sequence[str], names: Sequence[str]) -> bool:
    return bool(_positions(header, names))


def find_column(table: Table, names: Sequence[str], ignore: Sequence[str] = ()) -> int | None:
    """The position of the first of `names` that the table has."""
    for name in names:
        found = _positions(table.header, [name], ignore)
        exact = [index for index in found if table.header[index] == name]
        if len(exact or found) > 1:
            raise KpaError(f"{table.source} has two columns called {quoted(name)}. Rename one.")
        if found:
            return (exact or found)[0]
    return None


def require_column(table: Table, names: Sequence[str], remedy: str) -> int:
    position = find_column(table, names)
    if position is None:
        raise missing_column(table, names[0], remedy)
    return position


def find_text_column(table: Table, role: str, columns: Columns) -> int:
    names = names_for(role, columns)
    position = find_column(table, names[:1], columns.ignore)
    if position is not None:
        return position
    candidates = _positions(table.header, names, columns.ignore)
    if len(candidates) > 1:
        found = listed(quoted(table.header[index]) for index in candidates)
        raise KpaError(
            f"{table.source} has several columns that could hold the text: {found}. "
            f"Choose one with {flag(role)}."
        )
    if candidates:
        return candidates[0]
    if len(table.header) == 1 and not getattr(columns, role):
        logger.warning(
            "%s: taking %s for the header of its only column, and not scoring it. "
            "If that is a text, put the line `%s` above it.",
            table.source,
            quoted(table.header[0]),
            role,
        )
        return 0
    raise missing_column(table, names[0], f"Name the one that holds the text with {flag(role)}.")


def find_id_column(table: Table, role: str, columns: Columns, plain_id: bool = True) -> int | None:
    """Without `plain_id`, a column that is just called `id` counts only if a flag names it."""
    named = getattr(columns, role)
    names = [name for name in names_for(role, columns) if named or plain_id or name != "id"]
    position = find_column(table, names, columns.ignore)
    if position is None and named:
        raise missing_column(table, named, f"Correct {flag(role)}.")
    return position


def check_topic_and_stance(tables: Sequence[Table], columns: Columns) -> None:
    """A column that a flag names must be in one of the tables."""
    for role in ("topic", "stance"):
        named = getattr(columns, role)
        if named and not any(has_column(table.header, [named]) for table in tables):
            raise missing_column(tables[0], named, f"Correct {flag(role)}.")


def missing_column(table: Table, name: str, remedy: str) -> KpaError:
    found = listed((quoted(column) for column in table.header), 12) or "none"
    return KpaError(f"{table.source} has no column {quoted(name)}. It has: {found}. {remedy}")


def _positions(header: Sequence[str], names: Sequence[str], skip: Sequence[str] = ()) -> list[int]:
    wanted = {_plain(name) for name in names} - {_plain(name) for name in skip}
    return [index for index, column in enumerate(header) if _plain(column) in wanted]


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()

"""Key points as a user keeps them: with families, a catch-all and own notes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from kpa_ray.corpus.columns import Columns, find_column, has_column, repeated_column
from kpa_ray.corpus.entries import Entry, Layout, table_entries
from kpa_ray.corpus.labels.codes import is_catch_all
from kpa_ray.corpus.text.normal_form import is_blank
from kpa_ray.errors import KpaError, quoted
from kpa_ray.io.rows import Row
from kpa_ray.io.tables import Table

# Worked out anew in every run, so a table's own are dropped.
FIGURES = (
    *("count", "share", "share_low", "share_high", "base"),
    *("family_count", "family_share", "best_quote"),
)


@dataclass(frozen=True)
class KeyPoint:
    entry: Entry
    parent_id: str = ""
    # The answer that it was taken from.
    source_id: str = ""
    # The table's other cells, by their headers.
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_catch_all(self) -> bool:
        return not self.parent_id and is_catch_all(self.entry.text)


def read_codebook(table: Table, columns: Columns) -> list[KeyPoint]:
    layout = Layout.of(table, "key_point", columns)
    columns = replace(columns, key_point=table.header[layout.text_at])
    if layout.id_at is not None:
        table = _with_ids(table, layout.id_at, layout.text_at)
    ignored = [*columns.ignore, *(table.header[at] for at in layout.positions)]
    own = [find_column(table, names, ignored) for names in (["parent_id", "parent"], ["source_id"])]
    reserved = [
        *FIGURES,
        "key_point_id",
        "key_point",
        "topic",
        "stance",
        "description",
        "parent_id",
    ]
    others = [
        at
        for at, name in enumerate(table.header)
        if name and at not in (*own, *layout.positions) and not has_column([name], reserved)
    ]
    for name, times in Counter(table.header[at] for at in others).items():
        if times > 1:
            raise repeated_column(table, name)
    key_points = []
    for row, entry in zip(table.rows, table_entries(table, "key_point", columns), strict=True):
        parent, source = ("" if at is None else row.cells[at].strip() for at in own)
        if is_blank(entry.text):
            if not entry.id or layout.id_at is None:
                continue
            raise KpaError(f"{entry.place} has no key point. Give it one, or remove the row.")
        notes = {table.header[at]: row.cells[at] for at in others}
        key_points.append(KeyPoint(entry, parent, source, notes))
    return key_points


def unused_ids(taken: Iterable[str]) -> Iterator[str]:
    """They go on from the highest, so that a gap's id does not get a new meaning."""
    numbers = (name.removeprefix("kp_") for name in taken if name.startswith("kp_"))
    highest = max((int(n) for n in numbers if n.isdecimal() and len(n) < 10), default=0)
    return (f"kp_{number}" for number in count(highest + 1))


def lineages(key_points: Sequence[KeyPoint]) -> list[list[int]]:
    """For each key point: its own position, its parent's, that one's parent's, and so on."""
    positions = {(k.entry.topic_key, k.entry.id): at for at, k in enumerate(key_points)}
    found = []
    for position in range(len(key_points)):
        line = [position]
        while (child := key_points[line[-1]]).parent_id not in ("", child.entry.id):
            parent = positions.get((child.entry.topic_key, child.parent_id))
            if parent is None or parent in line:
                fault = "no key point of its topic has" if parent is None else "leads in a circle"
                raise KpaError(
                    f"{child.entry.place} has the parent_id {quoted(child.parent_id)}, which "
                    f"{fault}. Correct it, or leave it blank."
                )
            line.append(parent)
        found.append(line)
    return found


def _with_ids(table: Table, id_at: int, text_at: int) -> Table:
    """A row that was added by hand may lack one."""
    ids = unused_ids(row.cells[id_at].strip() for row in table.rows)
    rows = [
        Row(row.number, [*row.cells[:id_at], next(ids), *row.cells[id_at + 1 :]])
        if is_blank(row.cells[id_at]) and not is_blank(row.cells[text_at])
        else row
        for row in table.rows
    ]
    return replace(table, rows=rows)

"""A coding sheet: a row for each answer, and a column for each code, ticked where it applies."""

import logging
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from kpa_ray.corpus.columns import find_column, has_column
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.labels.codes import full_name
from kpa_ray.corpus.labels.pair_tables import LABELS
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.io.headers import column_key
from kpa_ray.io.rows import Row
from kpa_ray.io.tables import Table

logger = logging.getLogger(__name__)

# The column that says an answer was read, and makes none of the points.
NO_KEY_POINT = "No key point"
UNDECIDED = "?"
TICKS = {
    **LABELS,
    **dict.fromkeys([*"xy✓✔☑✅√", "✔\ufe0f", "☑\ufe0f"], True),
    **dict.fromkeys(["n", "-", "☐"], False),
    **dict.fromkeys([UNDECIDED, "-1", "-1.0", "\u22121"]),
}
_MOST_BLANK = 0.75
_OWN_NAME = re.compile(
    r"(?:argument|arg|comment|response|keypoint|code|theme|kp)(?:s|id|\d+)?|id|text|answer|topic"
    r"|stance|wave|label|match|score|sentence|split|nokeypoint"
)


@dataclass(frozen=True)
class Ticks:
    table: Table
    columns: list[int]

    @classmethod
    def find(cls, table: Table, taken: Container[int], codes: Container[str] | None) -> "Ticks":
        """Without `codes`, every column that holds nothing but ticks is taken for one."""
        free = [
            at
            for at, name in enumerate(table.header)
            if name.strip()
            and at not in taken
            and not has_column([name], [NO_KEY_POINT, "wave", "stance"])
        ]
        cells = {at: {normalise(row.cells[at]) for row in table.rows} for at in free}
        ticked = [at for at in free if cells[at] <= TICKS.keys() and any(map(TICKS.get, cells[at]))]
        if codes is None:
            return cls(table, ticked)
        known = [at for at in free if table.header[at] in codes]
        if known and (others := [quoted(table.header[at]) for at in ticked if at not in known]):
            logger.warning(
                "%s: these columns hold ticks but name no key point, and are not read: %s.",
                *(table.source, listed(others)),
            )
        return cls(table, known)

    def rows(self, is_sample: bool = False) -> Iterator[tuple[Row, dict[int, bool | None]]]:
        """Each row that was coded, with its labels by column."""
        table, none_at = self.table, find_column(self.table, [NO_KEY_POINT])
        cells = [[self._cell(row, at) for at in self.columns] for row in table.rows]
        nones = [none_at is not None and TICKS[self._cell(row, none_at)] for row in table.rows]
        # A coder who writes out each "no" leaves a cell blank only if it is undecided.
        uses = Counter(
            TICKS[cell] if cell else "blank" for row in cells if any(row) for cell in row
        )
        blank = None if uses[False] > uses["blank"] else False
        marked = [any(row) or bool(none) for row, none in zip(cells, nones, strict=True)]
        is_coded = coded_rows(table, marked, any(nones) or blank is None, is_sample)
        for row, own, none, coded in zip(table.rows, cells, nones, is_coded, strict=True):
            labels = [TICKS[cell] if cell else False if none else blank for cell in own]
            if none and any(labels):
                raise KpaError(
                    f"{table.place(row)} has a tick under {quoted(NO_KEY_POINT)} and under a key "
                    "point. Remove one of them."
                )
            if coded:
                yield row, dict(zip(self.columns, labels, strict=True))

    def _cell(self, row: Row, at: int) -> str:
        if (cell := row.cells[at] and normalise(row.cells[at])) not in TICKS:
            raise KpaError(
                f"{self.table.place(row)} has {quoted(row.cells[at])} under "
                f"{quoted(self.table.header[at])}. Use x or 1 for a match, nothing or 0 for no "
                f"match, and {UNDECIDED} for undecided."
            )
        return cell


def column_titles(key_points: Sequence[Entry]) -> list[str]:
    """Their texts. One that could be taken for another column, or for an id, has its id too."""
    names = Counter(
        (point.topic_key, name)
        for point in key_points
        for name in {*map(column_key, (point.text, point.id, point.description))}
    )
    return [
        full_name(point)
        if names[point.topic_key, column_key(point.text)] > 1
        or _OWN_NAME.fullmatch(column_key(point.text))
        else point.text
        for point in key_points
    ]


def coded_rows(
    table: Table, marked: Sequence[bool], blank_is_uncoded: bool, is_sample: bool
) -> list[bool]:
    """A row without any mark may make no point, or nobody may have got to it."""
    end = max((at + 1 for at, mark in enumerate(marked) if mark), default=0)
    blanks, rest = end - sum(marked), len(marked) - end
    if blank_is_uncoded or not end or (blanks > _MOST_BLANK * end and not is_sample):
        coded = list(marked)
    else:
        # Blank rows at the end are where the coder stopped, unless chance explains their number.
        is_finished = ((blanks + 1) / (end + 2)) ** rest > 0.005
        coded = [True] * end + [is_finished] * rest
    if left := [row for row, is_coded in zip(table.rows, coded, strict=True) if not is_coded]:
        logger.warning(
            "Took %s without any mark for not yet coded. The first is %s. If one makes no point, "
            "tick it in a column %s.",
            *(counted(len(left), "row"), table.place(left[0]), quoted(NO_KEY_POINT)),
        )
    return coded

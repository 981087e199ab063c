"""A survey's table as answers: to which question, by whom, and in which groups."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from kpa_ray.corpus.columns import Columns, find_id_column, names_for, require_column, text_columns
from kpa_ray.corpus.entries import Entry, IsTopic, table_entries
from kpa_ray.corpus.filters import passing, value_key
from kpa_ray.corpus.pairing import EMPTY_TEXT, PLACEHOLDER
from kpa_ray.corpus.text.contacts import is_contact
from kpa_ray.corpus.text.normal_form import is_blank, normalise, tidy
from kpa_ray.corpus.text.sentences import is_placeholder
from kpa_ray.errors import KpaError, counted, quoted
from kpa_ray.io.tables import Table

logger = logging.getLogger(__name__)

NO_GROUP = "(blank)"
_MOST_GROUPS = 100


@dataclass(frozen=True)
class Answer:
    entry: Entry
    # What is counted: answers with the same unit count as one.
    unit: str
    # Its group in each of the columns that are compared.
    groups: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    source: str
    rows: int
    rows_filtered_out: int
    where: Sequence[str]
    by: list[str]
    respondent: str | None
    answers: list[Answer]
    # Blanks and placeholders, with the reason.
    skipped: list[tuple[Entry, str]]


@dataclass(frozen=True)
class Selection:
    """The columns of a survey, besides those that `Columns` names, and its rows."""

    questions: Sequence[str] = ()
    where: Sequence[str] = ()
    by: Sequence[str] = ()
    respondent: str | None = None


def read_survey(
    table: Table,
    columns: Columns,
    topic: str | None,
    selection: Selection,
    is_topic: IsTopic,
) -> Survey:
    passes = passing(table, selection.where)
    rows = list(compress(table.rows, passes))
    by = list(dict.fromkeys(require_column(table, [n], "Correct --by.") for n in selection.by))
    groups = [_groups([row.cells[at] for row in rows], table.header[at]) for at in by]
    units = [f"row {row.number}" for row in rows]
    if selection.respondent:
        at = require_column(table, [selection.respondent], "Correct --respondent.")
        people = (value_key(row.cells[at]) for row in rows)
        units = [f"is {who}" if who else unit for who, unit in zip(people, units, strict=True)]
        if at == find_id_column(table, "arg_id", columns) and len(set(units)) < len(units):
            columns = replace(columns, arg_id=None, ignore=[*columns.ignore, table.header[at]])
    columns = _without_contacts_as_ids(table, columns)

    answers, skipped = [], []
    questions = _questions(table, columns, selection)
    wordings = Counter(normalise(table.question(column)) for column in questions)
    for column in questions:
        question = table.question(column)
        if wordings[normalise(question)] > 1:
            question += f" ({table.header[column]})"
        named = replace(columns, argument=table.header[column])
        is_alone = len(questions) == 1
        entries = table_entries(
            table, "argument", named, topic, passes, is_topic if is_alone else None
        )
        for row, entry in enumerate(entries):
            if not is_alone:
                within = f" ({entry.topic})" if entry.topic else ""
                entry = replace(entry, topic=tidy(question) + within)
            if is_placeholder(entry.text):
                skipped.append((entry, EMPTY_TEXT if is_blank(entry.text) else PLACEHOLDER))
            else:
                answers.append(Answer(entry, units[row], tuple(each[row] for each in groups)))
    if not answers:
        raise KpaError(
            f'{table.source} has no answers: each text is blank, or a placeholder such as "n/a". '
            "Check which column holds the text, and name it with --argument-column."
        )
    return Survey(
        table.source,
        len(table.rows),
        len(table.rows) - len(rows),
        selection.where,
        [table.question(at) for at in by],
        selection.respondent,
        answers,
        skipped,
    )


def _without_contacts_as_ids(table: Table, columns: Columns) -> Columns:
    """Mere digits are more often a survey tool's own id than a phone number."""
    at = find_id_column(table, "arg_id", columns)
    if at is None:
        return columns
    ids = (row.cells[at].strip() for row in table.rows)
    if not any(is_contact(each) and not each.isdecimal() for each in ids):
        return columns
    name = table.header[at]
    logger.warning("%s holds contact details, so the rows are numbered instead.", quoted(name))
    others = [*columns.ignore, name, *names_for("arg_id", Columns())]
    return replace(columns, arg_id=None, ignore=others)


def _questions(table: Table, columns: Columns, selection: Selection) -> list[int]:
    if selection.questions:
        remedy = "Correct --argument-column."
        found = [require_column(table, [name], remedy) for name in selection.questions]
    else:
        spoken_for = [*columns.ignore, *selection.by, selection.respondent or ""]
        found = text_columns(table, "argument", replace(columns, ignore=spoken_for), several=True)
    return list(dict.fromkeys(found))


def _groups(cells: Sequence[str], column: str) -> list[str]:
    """Each cell's group, under its commonest spelling."""
    names: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        names.setdefault(value_key(cell), tidy(cell) or NO_GROUP)
    if len(names) > _MOST_GROUPS:
        raise KpaError(
            f"--by {quoted(column)} would make {counted(len(names), 'group')}, and the limit is "
            f"{_MOST_GROUPS}. Add a column that puts its values into bands, and compare by that."
        )
    return [names[value_key(cell)] for cell in cells]

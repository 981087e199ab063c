"""From a survey to the answers that are counted: to which question, by whom, in which groups."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from kpa_ray.corpus.columns import has_column, require_column
from kpa_ray.corpus.entries import Entry, IsTopic, Layout, table_entries
from kpa_ray.corpus.filters import passing, value_key
from kpa_ray.corpus.pairing import EMPTY_TEXT, PLACEHOLDER
from kpa_ray.corpus.survey import Survey, repeats
from kpa_ray.corpus.text.normal_form import is_blank, normalise, tidy
from kpa_ray.corpus.text.sentences import is_placeholder
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.io.rows import Row
from kpa_ray.io.tables import Table

logger = logging.getLogger(__name__)

NO_GROUP = "(blank)"
_MOST_GROUPS = 100


@dataclass(frozen=True)
class Answer(Entry):
    # What is counted: answers with the same unit count as one.
    unit: str = ""
    # Its group in each of the columns that are compared.
    groups: tuple[str, ...] = ()
    # From 1, or 0 in a survey that has only one.
    wave: int = 0


@dataclass(frozen=True)
class Selection:
    """The options that choose rows, form groups and tell people apart."""

    where: Sequence[str] = ()
    by: Sequence[str] = ()
    respondent: str | None = None


@dataclass(frozen=True)
class SelectedAnswers:
    answers: list[Answer]
    # Blanks and placeholders, with the reason.
    skipped: list[tuple[Answer, str]]
    # The titles of the columns that are compared.
    by: list[str]
    rows: int
    rows_filtered_out: int
    counts_people: bool


def select(survey: Survey, selection: Selection, is_topic: IsTopic) -> SelectedAnswers:
    """Several waves are compared as if by a column `wave`, and nobody is followed across them."""
    table, has_waves = _joined(survey), len(survey.waves) > 1
    passes = passing(table, selection.where)
    rows = list(compress(table.rows, passes))
    by = [require_column(table, [name], "Correct --by.") for name in selection.by]
    by = list(dict.fromkeys([len(table.header) - 1] * has_waves + by))
    groups = [_groups([row.cells[at] for row in rows], table.header[at]) for at in by]
    waves = [int(row.cells[-1]) if has_waves else 0 for row in rows]
    units, ids = [f"row {row.number}" for row in rows], survey.roles.ids
    if selection.respondent:
        at = require_column(table, [selection.respondent], "Correct --respondent.")
        people = (value_key(row.cells[at]) for row in rows)
        units = [f"is {who}" if who else unit for who, unit in zip(people, units, strict=True)]
        if ids[:1] == [at] and any(
            repeats(list(compress(w.rows, own)), at) for w, own, _ in _by_wave(survey, passes)
        ):
            ids = ids[1:]

    answers, skipped = [], []
    for question, layout in _layouts(survey, next(iter(ids), None), is_topic):
        entries = [
            entry
            for wave, chosen, first in _by_wave(survey, passes)
            for entry in table_entries(wave, layout, chosen, first)
        ]
        for row, entry in enumerate(entries):
            answer = Answer(
                **vars(entry),
                unit=f"{waves[row]} {units[row]}",
                groups=tuple(each[row] for each in groups),
                wave=waves[row],
            )
            if question:
                answer = replace(answer, topic=question + (entry.topic and f" ({entry.topic})"))
            if is_placeholder(answer.text):
                skipped.append((answer, EMPTY_TEXT if is_blank(answer.text) else PLACEHOLDER))
            else:
                answers.append(answer)
    if not answers:
        raise KpaError(
            f'{table.source} has no answers: each text is blank, or a placeholder such as "n/a". '
            "Check which column holds the text, and name it with --argument-column."
        )
    if has_waves and (empty := {*range(1, len(survey.waves) + 1)} - {a.wave for a in answers}):
        logger.warning("No answer of wave %s is counted.", listed(map(str, sorted(empty))))
    titles = [table.question(at) for at in by]
    left_out, counts_people = len(table.rows) - len(rows), bool(selection.respondent)
    return SelectedAnswers(answers, skipped, titles, len(table.rows), left_out, counts_people)


def _joined(survey: Survey) -> Table:
    first = survey.waves[0]
    if len(survey.waves) == 1:
        return first
    name = "study wave" if has_column([*first.header, *first.questions], ["wave"]) else "wave"
    rows = [
        Row(row.number, [*row.cells, str(number)])
        for number, wave in enumerate(survey.waves, 1)
        for row in wave.rows
    ]
    return Table("The study", [*first.header, name], rows, "row", [*first.questions, name])


def _by_wave(survey: Survey, passes: list[bool]) -> Iterator[tuple[Table, list[bool], int]]:
    """Each wave, which of its rows pass, and its first row's number in the whole survey."""
    start = 0
    for wave in survey.waves:
        yield wave, passes[start : start + len(wave.rows)], start + 1
        start += len(wave.rows)


def _layouts(survey: Survey, id_at: int | None, is_topic: IsTopic) -> Iterator[tuple[str, Layout]]:
    """Each question's layout. If there are several, each has a title that becomes its topic."""
    roles, table = survey.roles, survey.waves[0]
    wordings = Counter(normalise(table.question(at)) for at in roles.questions)
    for at in roles.questions:
        title, topic = table.question(at), roles.topic
        if len(roles.questions) == 1:
            if not topic and roles.topic_at is None and is_topic(title):
                topic = tidy(title)
            title = ""
        elif wordings[normalise(title)] > 1:
            title += f" ({table.header[at]})"
        topic_at = None if roles.topic_at == at else roles.topic_at
        id_name = "" if id_at is None else table.header[id_at]
        yield tidy(title), Layout(at, id_at, topic_at, roles.stance_at, topic, id_name)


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

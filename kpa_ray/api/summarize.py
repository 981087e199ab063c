"""`summarize`: from a table of answers to counts, quotes and a report."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from kpa_ray.corpus.codebook import read_codebook
from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import TextSource, check_options, read_texts, source_path, topic_test
from kpa_ray.corpus.survey import Selection, Survey, read_survey
from kpa_ray.corpus.text.language import is_mostly_foreign
from kpa_ray.errors import KpaError, quoted
from kpa_ray.io import limits
from kpa_ray.io.files import StrPath, user_path
from kpa_ray.matchers.model import Model, check_threshold, load, with_threshold
from kpa_ray.report.summary import tables
from kpa_ray.report.summary.method import describe
from kpa_ray.report.summary.page import write_report
from kpa_ray.study.compare import compare
from kpa_ray.study.counting import Question, by_topic, match_topics
from kpa_ray.study.discovery.coverage import MOST_AUTOMATIC
from kpa_ray.study.discovery.discover import add_key_points, ranker_of
from kpa_ray.study.folder import REPORT, new_summary, write_tables

logger = logging.getLogger(__name__)

# Called with the stage, "Discovering" or "Matching", the work done in it, and its total.
OnProgress = Callable[[str, int, int], None]
Names = str | Sequence[str]

_MOST_DISCOVERED = 200


@dataclass(frozen=True)
class Summary:
    """What `summarize` found. docs/summaries.md describes the tables."""

    model: Model
    folder: Path | None
    rows_read: int
    rows_filtered_out: int
    answers: int
    answers_matched: int
    key_points: pd.DataFrame = field(repr=False)
    matches: pd.DataFrame = field(repr=False)
    groups: pd.DataFrame = field(repr=False)
    unmatched: pd.DataFrame = field(repr=False)
    skipped: pd.DataFrame = field(repr=False)


def summarize(
    arguments: TextSource,
    key_points: TextSource | None = None,
    model: StrPath | Model = "default",
    *,
    out: StrPath | None = None,
    topic: str | None = None,
    columns: Columns | None = None,
    questions: Names = (),
    where: Names = (),
    by: Names = (),
    respondent: str | None = None,
    discover: int | Literal["auto"] | None = None,
    threshold: float | None = None,
    quotes: bool = True,
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> Summary:
    """Count the key points that answers make, and write a report into the folder `out`.

    `questions` names the text columns, if there are several. Without `key_points` they are
    discovered; `discover` is how many for each topic and stance, besides any that are given.
    """
    check_threshold(threshold)
    _check_number(discover)
    discover = discover or ("auto" if key_points is None else None)
    report = on_progress or (lambda stage, done, total: None)
    selection = Selection(_list(questions), _list(where), _list(by), respondent)
    survey, asked = _read(arguments, key_points, columns, topic, selection, bool(discover))
    new = MOST_AUTOMATIC if discover == "auto" else discover or 0
    limits.check_pairs(sum(len(q.answers) * (len(q.key_points) + new) for q in asked))
    warnings = _language_warnings(asked)
    with ExitStack() as stack:
        out = None if out is None else user_path(out)
        draft = out and stack.enter_context(
            new_summary(out, overwrite, source_path(arguments), source_path(key_points))
        )
        loaded = load(model)
        model, discovered = with_threshold(loaded, threshold), 0
        if discover:
            rank = stack.enter_context(ranker_of(model))
            discovered = add_key_points(asked, discover, rank, partial(report, "Discovering"))
            if not quotes:
                logger.warning(
                    "The discovered key points are people's own sentences. Read them before you "
                    "share the report."
                )
        topics, cut = match_topics(asked, model, partial(report, "Matching"))

        groups = compare(topics, survey.by)
        answers = sum(len(each.answers) for each in topics)
        summary = Summary(
            model,
            out,
            survey.rows,
            survey.rows_filtered_out,
            answers,
            answers - sum(len(each.unmatched) for each in topics),
            tables.key_point_table(topics),
            tables.match_table(topics, quotes),
            tables.group_table(groups),
            tables.unmatched_table(topics, quotes),
            tables.skipped_table(survey),
        )
        if draft:
            method = describe(survey, topics, loaded, model.threshold, discovered, cut)
            write_report(draft / REPORT, survey, topics, groups, method, warnings, quotes)
            write_tables(draft, _sheets(summary, method, warnings))
    return summary


def _read(
    arguments: TextSource,
    key_points: TextSource | None,
    columns: Columns | None,
    topic: str | None,
    selection: Selection,
    will_discover: bool,
) -> tuple[Survey, list[Question]]:
    columns = columns or Columns()
    first = replace(columns, argument=selection.questions[0]) if selection.questions else columns
    table = read_texts(arguments, "argument", first)
    books = [] if key_points is None else [read_texts(key_points, "key_point", columns)]
    check_options([table, *books], columns, topic)
    given = [point for book in books for point in read_codebook(book, columns)]
    if books and not given:
        raise KpaError(f"{books[0].source} has no key points: every text in it is empty.")
    is_topic = topic_test((point.entry for point in given), as_survey=True)
    survey = read_survey(table, columns, topic, selection, is_topic)
    return survey, by_topic(survey.answers, given, will_discover)


def _check_number(discover: object) -> None:
    if discover not in (None, "auto", *range(1, _MOST_DISCOVERED + 1)):
        raise KpaError(
            f"--discover is {quoted(str(discover))}. Give auto, or a number from 1 to "
            f"{_MOST_DISCOVERED}."
        )


def _sheets(
    summary: Summary, method: Mapping[str, str], warnings: Sequence[str]
) -> dict[str, pd.DataFrame]:
    notes = [*(("Warning", warning) for warning in warnings), *method.items()]
    return {
        "Key points": summary.key_points,
        "Matches": summary.matches,
        **({"Groups": summary.groups} if len(summary.groups) else {}),
        "Unmatched": summary.unmatched,
        "Not counted": summary.skipped,
        "Method": pd.DataFrame(notes, columns=["about", "note"]),
    }


def _list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _language_warnings(questions: Sequence[Question]) -> list[str]:
    if not is_mostly_foreign([a.entry.text for question in questions for a in question.answers]):
        return []
    warning = (
        "Most of these answers do not seem to be in English. The bundled models know only "
        "English, so do not rely on their counts: translate the answers first, or train a model "
        "on a multilingual base."
    )
    logger.warning(warning)
    return [warning]

"""Bringing a person's labels into a study: from the rows of `--checked` to decisions."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from kpa_ray.corpus.codebook import KeyPoint
from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import source_path
from kpa_ray.corpus.labels.checked import CheckedRow, read_checked
from kpa_ray.corpus.labels.codes import CodeIndex
from kpa_ray.corpus.labels.reviewed import PERSON
from kpa_ray.corpus.selection import Answer
from kpa_ray.corpus.text.sentences import is_placeholder
from kpa_ray.errors import BadRow, KpaError, counted, listed, quoted
from kpa_ray.io.tables import TableSource
from kpa_ray.study.decisions import Decided, Decision, in_force, label_matrix
from kpa_ray.study.draws import LEAST_CODED, Draw
from kpa_ray.study.lookup import Lookup
from kpa_ray.study.questions import Question, questions_of_everyone
from kpa_ray.study.store import Study, file_name, proposal

logger = logging.getLogger(__name__)

_MOST_PROBLEMS = 10
# Beyond so many untouched rows, a matches.csv counts as read only if a fifth of it is corrected.
_ROWS_AT_A_SITTING = 200


@dataclass(frozen=True)
class _Judged:
    row: CheckedRow
    question: Question
    answer: Answer
    labels: list[tuple[KeyPoint, bool]]


def with_checked(study: Study, source: TableSource, columns: Columns, is_random: bool) -> Study:
    """All of the file is taken, or nothing."""
    first, everyone = study.survey.waves[0], questions_of_everyone(study)
    name = str(source_path(source) or "labels")
    codes = CodeIndex([*study.key_points, *study.former], "the study")
    titles = [first.header[at] for at in study.survey.roles.questions]
    rows = read_checked(source, codes, titles, columns, is_random)
    lookup, problems, judged = Lookup(everyone, study.former, rows, is_random), [], []
    for row in rows:
        try:
            judged += [_Judged(row, *found) for found in lookup.find(row)]
        except BadRow as error:
            problems.append(str(error))
    before = in_force(study.decisions)
    labels = _labels(_those_read(judged, study, before, name), problems)
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        lines = [*problems[:_MOST_PROBLEMS], *[f"There are {more:,} more."] * (more > 0)]
        raise KpaError(
            "\n".join([f"Nothing of {name} was taken. Correct it, and try again.", *lines])
        )
    if not any(labels.values()):
        raise KpaError(f"{name} has no label. Code some answers in it, and save it.")

    answers = {each.answer.key: each for each in judged if each.answer.key in labels}
    whole = {each.answer.key for each in judged if each.row.is_answer or is_random}
    whole |= {k for k, e in answers.items() if len(labels[k]) >= 0.8 * len(e.question.key_points)}
    stamp = PERSON, file_name(name), datetime.now(UTC).isoformat(timespec="seconds")
    new = [Decision(key, own, key in whole, *stamp) for key, own in labels.items()]
    _announce(name, labels, before)
    draws = [_declared(study, everyone, labels, name)] if is_random else []
    draws = [draw for draw in draws if not _is_drawn(draw, study.draws)]
    return replace(study, decisions=[*study.decisions, *new], draws=[*study.draws, *draws])


def _those_read(judged: list[_Judged], study: Study, before: Decided, name: str) -> list[_Judged]:
    """A match that was only shown to somebody is not that person's decision."""
    if not any(each.row.is_untouched for each in judged):
        return judged
    untouched, marked, corrected = set(), 0, 0
    for at, each in enumerate(judged):
        for point, label in each.labels:
            was_shown = proposal(each.answer, point) in study.proposed
            if each.row.is_untouched and (was_shown or not study.proposed):
                untouched.add(at)
            elif before.get(each.answer.key, {}).get(point.decided_as[0]) != label:
                marked, corrected = marked + (label and was_shown), corrected + 1
    if not marked and len(untouched) <= max(_ROWS_AT_A_SITTING, 4 * corrected):
        logger.warning(
            "%s: took the %s that you left as they were for confirmed. A row that you deleted is "
            "undecided: to reject a match, set `match` to no.",
            *(name, counted(len(untouched), "row")),
        )
        return judged
    logger.warning(
        "%s: took the %s that you left as they were for unread. To confirm a match, put your "
        "initials under decided_by, or delete the rows that you have not read.",
        *(name, counted(len(untouched), "row")),
    )
    return [each for at, each in enumerate(judged) if at not in untouched]


def _labels(judged: Sequence[_Judged], problems: list[str]) -> dict[str, dict[str, bool]]:
    labels: dict[str, dict[str, bool]] = defaultdict(dict)
    places: dict[tuple[str, str], str] = {}
    for each in judged:
        own = labels[each.answer.key]
        for point, label in each.labels:
            for name in point.decided_as[:1] if label else point.decided_as:
                earlier = places.setdefault((each.answer.key, name), each.row.place)
                if own.setdefault(name, label) != label:
                    problems.append(
                        f"{each.row.place} contradicts {earlier} about {quoted(point.text)}. "
                        "Keep one of the two."
                    )
    for each in (each for each in judged if each.row.is_complete):
        own = labels[each.answer.key]
        for name in (name for point in each.question.key_points for name in point.decided_as):
            own.setdefault(name, False)
    # Where a coder ticked nothing, the answer belongs under "Other", if there is such a key point.
    for each in (each for each in judged if each.row.is_answer):
        own, points = labels[each.answer.key], each.question.key_points
        if not any(own.values()):
            rest = [point.decided_as[0] for point in points if point.is_catch_all][:1]
            is_full = all(point.decided_as[0] in own or point.is_catch_all for point in points)
            own.update(dict.fromkeys(rest if is_full else [], True))
    return dict(labels)


def _announce(name: str, labels: Decided, before: Decided) -> None:
    kinds = Counter(label for own in labels.values() for label in own.values())
    changed = sum(
        before.get(key, {}).get(point, label) != label
        for key, own in labels.items()
        for point, label in own.items()
    )
    logger.info(
        "%s has decisions on %s: yes to %s, and no to %s.%s",
        *(name, counted(len(labels), "answer"), counted(kinds[True], "pair"), f"{kinds[False]:,}"),
        f" That overrules {counted(changed, 'earlier decision')}." if changed else "",
    )


def _declared(study: Study, everyone: list[Question], labels: Decided, name: str) -> Draw:
    """The file is taken for a sample of the counted answers, in the topics and waves it has."""
    sample, frame, thin = [], [], []
    for question in everyone:
        answers = [a for a in question.answers if not (a.is_filtered_out or is_placeholder(a.text))]
        if own := [answer for answer in answers if answer.key in labels]:
            waves = {answer.wave for answer in own}
            sample += [answer.key for answer in own]
            frame += [answer.key for answer in answers if answer.wave in waves]
            matrix = label_matrix(labels, own, question.key_points)
            if not (np.isfinite(matrix).mean(axis=0) >= LEAST_CODED).any() or (matrix != 0).all():
                thin.append(quoted(question.name or "the study"))
    if thin:
        raise KpaError(
            f"--random needs answers that were coded in full, with a yes or a no for each key "
            f"point, and {name} has none for {listed(thin)}. Leave --random out, and draw a check "
            "with `kpa-ray check`."
        )
    chosen = {key for draw in study.draws if draw.kind == "informative" for key in draw.answers}
    if 2 * len(chosen.intersection(sample)) > len(sample) + len(sample) * len(chosen) / len(
        frame or [0]
    ):
        raise KpaError(
            f"The answers in {name} were chosen with `check --informative`, so they are no random "
            "sample. Leave --random out."
        )
    return Draw("random", list(dict.fromkeys(sample)), list(dict.fromkeys(frame)))


def _is_drawn(draw: Draw, draws: Sequence[Draw]) -> bool:
    """Then the study knows better than the flag what the answers were drawn from."""
    return any(each.kind == "random" and {*draw.answers} == {*each.answers} for each in draws)

"""`check`: set some of a study's answers aside for a person to code."""

import logging
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from kpa_ray.api.counting import OnProgress, stage
from kpa_ray.corpus.labels.datasets import DATABASE
from kpa_ray.corpus.selection import Answer
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.io.export import SUFFIXES
from kpa_ray.io.files import StrPath, check_output_file, user_path
from kpa_ray.report.coding_sheet import write_coding_sheet
from kpa_ray.study.decisions import in_force, label_matrix
from kpa_ray.study.draws import Draw, draw_at_random, sample_of
from kpa_ray.study.folder import OUTPUTS, SCORES, open_study
from kpa_ray.study.informative import informative_answers
from kpa_ray.study.questions import Question, questions_of
from kpa_ray.study.results import score
from kpa_ray.study.scores import ScoreStore
from kpa_ray.study.store import Study, write_study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drawn:
    """What `check` returns. `answers` has the ids of those to code, by topic."""

    file: Path
    answers: dict[str, list[str]]
    is_random: bool


def check(
    study: StrPath,
    draw: int = 100,
    *,
    out: StrPath,
    informative: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> Drawn:
    """Write `draw` answers to each topic into the workbook `out`, for `recount` to read once coded.

    They are drawn at random, which the study remembers. With `informative` they are those that
    would teach most, and never count as a random check.
    """
    folder, out = user_path(study), user_path(out)
    _check_options(folder, draw, out, overwrite)
    with open_study(folder) as stored:
        questions = [each for each in questions_of(stored)[1] if each.answers and each.key_points]
        coded = _coded_in_full(stored, questions)
        drawn = {key for each in stored.draws if each.kind == "random" for key in each.answers}
        if informative:
            chosen = _informative(stored, folder, questions, draw, coded | drawn, on_progress)
        else:
            chosen = [_at_random(stored, each, draw, drawn, coded, seed) for each in questions]
        sheets = [
            replace(question, answers=uncoded)
            for question, answers in zip(questions, chosen, strict=True)
            if (uncoded := [answer for answer in answers if answer.key not in coded])
        ]
        if not sheets:
            raise KpaError(f"Every answer of {folder} is coded already, or has no key points.")
        for sheet in (sheet for sheet in sheets if len(sheet.answers) < draw):
            left = counted(len(sheet.answers), "answer")
            logger.warning("%s has only %s left to code.", quoted(sheet.name or "The study"), left)
        keys = list(dict.fromkeys(answer.key for answers in chosen for answer in answers))
        frame = list(dict.fromkeys(answer.key for each in questions for answer in each.answers))
        new = Draw("random", keys, frame, [k for k in keys if k in coded], len(stored.decisions))
        new = replace(new, kind="informative", frame=[]) if informative else new
        # A draw without its file does no harm, but a file without its draw would waste the coding.
        write_study(folder / DATABASE, replace(stored, draws=[*stored.draws, new]))
        write_coding_sheet(out, sheets)
    ids = {sheet.name: [answer.id for answer in sheet.answers] for sheet in sheets}
    return Drawn(out, ids, is_random=not informative)


def _check_options(folder: Path, draw: int, out: Path, overwrite: bool) -> None:
    if draw < 1:
        raise KpaError(f"--draw is {draw}. Give 1 or more; 100 is a good start.")
    if out.suffix.lower() not in SUFFIXES:
        raise KpaError(f"Cannot tell the format of {out}. End its name in {listed(SUFFIXES)}.")
    check_output_file(out)
    if out.name in OUTPUTS and out.resolve().parent == folder.resolve():
        raise KpaError(f"{out} is one of the study's own files. Choose another name.")
    if out.exists() and not overwrite:
        raise KpaError(
            f"{out} exists, and may hold coding. Choose another name, or pass --overwrite."
        )


def _coded_in_full(study: Study, questions: list[Question]) -> set[str]:
    decided = in_force(study.decisions)
    is_open = (
        (answer.key, np.isnan(labels).any())
        for each in questions
        for answer, labels in zip(
            each.answers, label_matrix(decided, each.answers, each.key_points), strict=True
        )
    )
    return {*decided} - {key for key, has_gaps in is_open if has_gaps}


def _at_random(
    study: Study, question: Question, size: int, drawn: set[str], coded: set[str], seed: int
) -> list[Answer]:
    is_checked = sample_of(question.answers, study.draws, study.decisions).is_checked
    sample = {answer.key for answer in compress(question.answers, is_checked)}
    return draw_at_random(question.answers, size, sample, drawn, coded, seed)


def _informative(
    study: Study,
    folder: Path,
    questions: list[Question],
    size: int,
    taken: set[str],
    on_progress: OnProgress | None,
) -> list[list[Answer]]:
    """Not those of a random draw, whose coded part has to stay random."""
    scores = ScoreStore(study.options.model.model(), folder / SCORES)
    scored = score(study, questions, scores.model, stage(on_progress, "Matching"))
    scores.close()
    decided, chosen = in_force(study.decisions), []
    for question, chances in zip(questions, scored.held_out, strict=True):
        labels = label_matrix(decided, question.answers, question.key_points)
        is_taken = np.array([answer.key in taken for answer in question.answers])
        chosen.append(
            informative_answers(question, scores.matcher, chances, labels, is_taken, size)
        )
    return chosen

"""What a topic's random check shows: corrected shares, and how well the model agrees with it."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kpa_ray.corpus.codebook import AGREEMENT
from kpa_ray.errors import counted, listed, quoted
from kpa_ray.evaluation.coding import coding_figures
from kpa_ray.evaluation.results import CodingFigures
from kpa_ray.learning.marks import has_learnt
from kpa_ray.learning.teaching.taught_model import LEAST_ANSWERS, LEAST_MATCHES
from kpa_ray.study.draws import LEAST_CODED, Sample
from kpa_ray.study.estimate import Evidence, corrected_shares, is_usable, more_to_halve
from kpa_ray.study.questions import Question

logger = logging.getLogger(__name__)

LEAST_CHECKED = 10
# With fewer, a figure of agreement would be mostly chance.
LEAST_OWN_MATCHES = 5
POOR_F1 = 0.5


@dataclass(frozen=True)
class Check:
    """The sizes count people, if the study does."""

    checked: int
    more_to_halve: int
    # None if the check is too small, or the model has learnt from it.
    agreement: CodingFigures | None
    is_learnt: bool
    # A row for each of the topic's key points.
    figures: pd.DataFrame
    # For each column that is compared: a row for each `group` and `key_point`.
    groups: list[pd.DataFrame]


def judge(
    question: Question,
    labels: np.ndarray,
    scores: np.ndarray,
    sample: Sample,
    threshold: float,
    learnt: Collection[str],
) -> Check | None:
    """An answer that was taught has the `scores` of a fit that left it out. Unscored is NaN."""
    answers, points, rows = question.answers, question.key_points, sample.is_checked
    if not (rows.any() and points):
        return None
    is_scored = np.array([not point.is_catch_all for point in points])
    chances = np.nan_to_num(scores)
    chances[:, ~is_scored] = np.prod(1 - chances, axis=1, keepdims=True)
    evidence = Evidence.of(answers, points, labels, chances, sample)
    checked, about = int(evidence.is_checked.sum()), quoted(question.name or "the study")
    touched = len({answer.unit for answer, is_in in zip(answers, rows, strict=True) if is_in})
    if checked < LEAST_CODED * touched:
        logger.warning(
            "The random check of %s has only some answers of each person, so it cannot correct "
            "shares of people. Draw another with `kpa-ray check`, now that people are counted.",
            about,
        )
        return None
    if checked < min(LEAST_CHECKED, len(evidence.weights)):
        logger.warning(
            "The random check of %s has %s. Corrected shares need %d, and 100 are better.",
            *(about, counted(checked, "answer"), LEAST_CHECKED),
        )
        return None
    is_learnt = has_learnt(learnt, [answers[at].text for at in np.flatnonzero(rows)])
    if is_learnt:
        logger.warning(
            "The model has learnt from the random check of %s, so the check cannot judge it, and "
            "the corrected shares rest on the check alone. For narrower intervals, pass the model "
            "that it was made from as --model.",
            about,
        )
    trust = 0 if is_learnt else evidence.trust()
    usable = is_usable(evidence.labels[evidence.is_checked])
    figures = corrected_shares(evidence, trust, usable)
    _warn_of_gaps(question, figures, is_open=~usable[: len(points)])

    agreement, sheet = (
        None,
        (np.nan_to_num(scores[rows]), np.where(is_scored, labels[rows], np.nan)),
    )
    if not is_learnt and rows.sum() >= LEAST_ANSWERS and np.nansum(sheet[1]) >= LEAST_MATCHES:
        agreement = coding_figures([sheet], threshold)
    by_group = [
        _groups(question, labels, chances, sample, column, trust, usable)
        for column in range(len(answers[0].groups))
    ]
    figures = figures.join(_agreement(*sheet, threshold, is_judged=agreement is not None))
    more = more_to_halve(checked, len(evidence.weights))
    return Check(checked, more, agreement, is_learnt, figures, by_group)


def _agreement(
    scores: np.ndarray, labels: np.ndarray, threshold: float, is_judged: bool
) -> pd.DataFrame:
    is_true, is_counted = labels == 1, (scores >= threshold) & np.isfinite(labels)
    true, found, right = (
        pd.Series(each.sum(axis=0)) for each in (is_true, is_counted, is_true & is_counted)
    )
    enough = (true.clip(lower=found) >= LEAST_OWN_MATCHES) & is_judged
    precision, recall, f1 = (
        each.where(enough) for each in (right / found, right / true, 2 * right / (true + found))
    )
    matches = true.astype("Int64").where(np.isfinite(labels).any(axis=0))
    columns = matches, precision, recall, f1, f1 < POOR_F1
    return pd.DataFrame(dict(zip(AGREEMENT, columns, strict=True)))


def _groups(
    question: Question,
    labels: np.ndarray,
    chances: np.ndarray,
    sample: Sample,
    column: int,
    trust: float,
    usable: np.ndarray,
) -> pd.DataFrame:
    tables, names = [], pd.Series([answer.groups[column] for answer in question.answers])
    for group, members in names.groupby(names).indices.items():
        rows = np.asarray(members)
        part = Sample(sample.is_checked[rows], sample.strata[rows])
        answers = [question.answers[at] for at in rows]
        evidence = Evidence.of(answers, question.key_points, labels[rows], chances[rows], part)
        shares = corrected_shares(evidence, trust, usable).reset_index(names="key_point")
        tables.append(shares.assign(group=str(group)))
    return pd.concat(tables)


def _warn_of_gaps(question: Question, figures: pd.DataFrame, is_open: np.ndarray) -> None:
    lacking = [quoted(question.key_points[at].text) for at in np.flatnonzero(is_open)]
    if lacking:
        logger.warning(
            "The random check was not coded for %s, so there is no corrected share. Fill in the "
            "question marks in decisions.csv, and pass it as --checked.",
            listed(lacking),
        )
    if figures["corrected_share"][~is_open].isna().any():
        logger.warning(
            "Some answers to %s could not be drawn for the random check, such as a later wave's, "
            "so there are no corrected shares of all together. Draw more with `kpa-ray check`.",
            quoted(question.name or "the study"),
        )

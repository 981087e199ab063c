"""Every figure of a study, from its scores and decisions. The report and tables only show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.pairing import pair_some
from kpa_ray.corpus.selection import Answer, SelectedAnswers
from kpa_ray.learning.teaching.taught_model import taught_model
from kpa_ray.matchers.model import Model, with_threshold
from kpa_ray.matchers.scoring import OnProgress, report_cuts, score_pairing, scored_pairs
from kpa_ray.study.check_results import Check, judge
from kpa_ray.study.compare import compare
from kpa_ray.study.count import Base, count, matching_pairs, with_shares
from kpa_ray.study.decisions import in_force, label_matrix
from kpa_ray.study.draws import sample_of
from kpa_ray.study.intervals import wilson
from kpa_ray.study.questions import Question, questions_of_everyone
from kpa_ray.study.store import Study
from kpa_ray.study.teaching import teach_on


@dataclass(frozen=True)
class Topic:
    """Its answers and key points are positions in those of the `StudyCounts`."""

    name: str
    answers: range
    key_points: range
    unmatched: list[int]
    base: int
    # A row for each answer and a column for each key point: 1, 0, or NaN for undecided.
    labels: np.ndarray
    check: Check | None


@dataclass(frozen=True)
class StudyCounts:
    # As it counted: taught, and with the threshold that was asked for.
    model: Model
    own_threshold: float
    is_taught: bool
    selected: SelectedAnswers
    topics: list[Topic]
    answers: list[Answer]
    key_points: list[KeyPoint]
    # A row for each key point, indexed by its position, in the order in which they are shown.
    figures: pd.DataFrame
    # The pairs that count: `argument`, `key_point`, `score`, the sentence's `start` and `end`,
    # and the `decision`, if a person made one.
    matches: pd.DataFrame
    groups: pd.DataFrame
    # The number of answers with a sentence that was too long for the model.
    cut: int
    base: Base

    @property
    def unmatched(self) -> list[int]:
        return [at for topic in self.topics for at in topic.unmatched]

    @property
    def decided_answers(self) -> int:
        return sum(int(np.isfinite(topic.labels).any(axis=1).sum()) for topic in self.topics)


@dataclass(frozen=True)
class Scored:
    """A study's answers with the scores of its model, taught if it has decisions."""

    model: Model
    is_taught: bool
    pairs: pd.DataFrame
    # For each topic, answers by key points. A taught answer's are from a fit that left it out.
    held_out: list[np.ndarray]
    cut: int


def score(
    study: Study, questions: Sequence[Question], model: Model, on_progress: OnProgress
) -> Scored:
    answers, key_points = _flat(questions)
    taught = None
    if study.options.teach and study.decisions:
        taught = teach_on(
            model, questions_of_everyone(study), in_force(study.decisions), on_progress
        )
        model = taught_model(model, taught.teaching) if taught else model

    offered = np.flatnonzero([not point.is_catch_all for point in key_points])
    pairing = pair_some(answers, [key_points[at] for at in offered], by_topic=True)
    scores = score_pairing(model.matcher, pairing, on_progress, sentences=True)
    pairs = scored_pairs(pairing, scores)
    pairs["key_point"] = offered[pairs["key_point"]]

    held_out, left_out = [], taught.held_out if taught else {}
    for question, (rows, columns) in zip(questions, _ranges(questions), strict=True):
        own = pairs[pairs["argument"].between(rows.start, rows.stop - 1)]
        held_out.append(matrix := np.full((len(rows), len(columns)), np.nan))
        matrix[own["argument"] - rows.start, own["key_point"] - columns.start] = own["score"]
        for row, answer in enumerate(question.answers):
            matrix[row] = left_out.get((answer.topic_key, answer.key), matrix[row])
    return Scored(model, bool(taught), pairs, held_out, report_cuts(pairing, scores))


def count_study(
    study: Study, selected: SelectedAnswers, questions: Sequence[Question], scored: Scored
) -> StudyCounts:
    model = with_threshold(scored.model, study.options.threshold)
    base = Base.PEOPLE if selected.counts_people else Base.ANSWERS
    (answers, key_points), ranges = _flat(questions), _ranges(questions)
    decided = in_force(study.decisions)
    labels = [label_matrix(decided, each.answers, each.key_points) for each in questions]
    pairs = _with_decisions(scored.pairs, labels, ranges)

    matches = matching_pairs(pairs, answers, key_points, model.threshold, as_codebook=True)
    is_point = np.array([not point.is_catch_all for point in key_points], dtype=bool)
    matched, topics = set(matches["argument"][is_point[matches["key_point"]]]), []
    for question, (rows, columns), own, scores in zip(
        questions, ranges, labels, scored.held_out, strict=True
    ):
        sample = sample_of(question.answers, study.draws, study.decisions)
        check = judge(question, own, scores, sample, model.threshold, model.learnt)
        unmatched = [at for at in rows if at not in matched]
        size = len({answer.unit for answer in question.answers})
        topics.append(Topic(question.name, rows, columns, unmatched, size, own, check))

    counting = partial(
        count,
        *(pairs, answers, key_points, model.threshold, base),
        as_codebook=True,
        units=[answer.unit for answer in answers],
        weights=[answer.weight for answer in answers] if selected.is_weighted else None,
    )
    figures, by_group = _figures(counting(), key_points, topics, base), []
    for at, title in enumerate(selected.by):
        counts = with_shares(counting(groups=[answer.groups[at] for answer in answers]), base)
        for_groups = [
            (table := topic.check.groups[at]).assign(
                key_point=table["key_point"] + topic.key_points.start
            )
            for topic in topics
            if topic.check
        ]
        if for_groups:
            counts = counts.merge(pd.concat(for_groups), "left", on=["key_point", "group"])
        by_group.append((title, counts))
    return StudyCounts(
        *(model, scored.model.threshold, scored.is_taught, selected, topics, answers, key_points),
        *(figures, matches, compare(by_group, figures, key_points), scored.cut, base),
    )


def _flat(questions: Sequence[Question]) -> tuple[list[Answer], list[KeyPoint]]:
    answers = [answer for question in questions for answer in question.answers]
    return answers, [point for question in questions for point in question.key_points]


def _ranges(questions: Sequence[Question]) -> list[tuple[range, range]]:
    """Where each topic's answers and key points stand in `_flat`."""
    ranges, answers, key_points = [], range(0), range(0)
    for question in questions:
        answers = range(answers.stop, answers.stop + len(question.answers))
        key_points = range(key_points.stop, key_points.stop + len(question.key_points))
        ranges.append((answers, key_points))
    return ranges


def _with_decisions(
    pairs: pd.DataFrame, labels: Sequence[np.ndarray], ranges: Sequence[tuple[range, range]]
) -> pd.DataFrame:
    tables = []
    for own, (answers, key_points) in zip(labels, ranges, strict=True):
        rows, columns = np.nonzero(np.isfinite(own))
        places = {"argument": rows + answers.start, "key_point": columns + key_points.start}
        tables.append(pd.DataFrame(places | {"decision": own[rows, columns]}))
    pairs = pairs.merge(pd.concat(tables), "outer", on=["argument", "key_point"])
    return pairs.fillna({"start": 0, "end": 0}).astype({"start": int, "end": int})


def _figures(
    counts: pd.DataFrame, key_points: Sequence[KeyPoint], topics: Sequence[Topic], base: Base
) -> pd.DataFrame:
    """In each topic the commonest comes first, followed by its descendants; a catch-all last."""
    counts = counts.set_index("key_point").filter(regex="^(family_count|count|base)")
    figures = with_shares(counts.reindex(range(len(key_points)), fill_value=0), base)
    for prefix in ("", "family_"):
        bounds = wilson(figures[f"{prefix}share"], figures["base"])
        figures[f"{prefix}share_low"], figures[f"{prefix}share_high"] = bounds
    if checks := [t.check.figures.set_axis(t.key_points) for t in topics if t.check]:
        figures = figures.join(pd.concat(checks))
    lines = lineages(key_points)
    figures["depth"] = [len(line) - 1 for line in lines]
    figures["is_parent"] = figures.index.isin([at for line in lines for at in line[1:]])
    figures["topic"] = [number for number, topic in enumerate(topics) for _ in topic.key_points]
    best = [f"family_{kind}share" for kind in ("corrected_", "weighted_", "")]
    sizes = figures.filter(best).bfill(axis=1).iloc[:, 0].fillna(0)
    keys = [
        (topic, point.is_catch_all, -size, at)
        for at, (point, topic, size) in enumerate(
            zip(key_points, figures["topic"], sizes, strict=True)
        )
    ]
    return figures.loc[sorted(figures.index, key=lambda at: [keys[k] for k in lines[at][::-1]])]

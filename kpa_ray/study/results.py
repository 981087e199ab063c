"""Every figure of a study, from its scores. The report and the tables only show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.pairing import pair_some
from kpa_ray.corpus.selection import Answer, SelectedAnswers
from kpa_ray.matchers.protocol import Matcher
from kpa_ray.matchers.scoring import OnProgress, report_cuts, score_pairing, scored_pairs
from kpa_ray.study.compare import compare
from kpa_ray.study.count import Base, count, matching_pairs, with_shares
from kpa_ray.study.questions import Question


@dataclass(frozen=True)
class Topic:
    """Its answers and key points are positions in those of the `StudyCounts`."""

    name: str
    answers: range
    key_points: range
    unmatched: list[int]
    base: int


@dataclass(frozen=True)
class StudyCounts:
    selected: SelectedAnswers
    topics: list[Topic]
    answers: list[Answer]
    key_points: list[KeyPoint]
    # A row for each key point, indexed by its position, in the order in which they are shown.
    figures: pd.DataFrame
    # The pairs that count: `argument`, `key_point`, `score`, and the sentence's `start` and `end`.
    matches: pd.DataFrame
    groups: pd.DataFrame
    # The number of answers with a sentence that was too long for the model.
    cut: int
    base: Base

    @property
    def unmatched(self) -> list[int]:
        return [at for topic in self.topics for at in topic.unmatched]


def score_and_count(
    selected: SelectedAnswers,
    questions: Sequence[Question],
    matcher: Matcher,
    threshold: float,
    on_progress: OnProgress,
) -> StudyCounts:
    base = Base.PEOPLE if selected.counts_people else Base.ANSWERS
    answers = [answer for question in questions for answer in question.answers]
    key_points = [point for question in questions for point in question.key_points]

    offered = np.flatnonzero([not point.is_catch_all for point in key_points])
    pairing = pair_some(answers, [key_points[at] for at in offered], by_topic=True)
    scores = score_pairing(matcher, pairing, on_progress, sentences=True)
    pairs = scored_pairs(pairing, scores)
    pairs["key_point"] = offered[pairs["key_point"]]

    units = [answer.unit for answer in answers]
    counting = partial(
        count, pairs, answers, key_points, threshold, base, as_codebook=True, units=units
    )
    matches = matching_pairs(pairs, answers, key_points, threshold, as_codebook=True)
    topics = _topics(questions, set(matches.dropna()["argument"]))
    figures = _figures(counting(), key_points, topics, base)
    by_group = [
        (title, with_shares(counting(groups=[answer.groups[at] for answer in answers]), base))
        for at, title in enumerate(selected.by)
    ]
    groups = compare(by_group, figures, key_points)
    cut = report_cuts(pairing, scores)
    return StudyCounts(selected, topics, answers, key_points, figures, matches, groups, cut, base)


def _topics(questions: Sequence[Question], matched: set[int]) -> list[Topic]:
    topics, answers, key_points = [], range(0), range(0)
    for question in questions:
        answers = range(answers.stop, answers.stop + len(question.answers))
        key_points = range(key_points.stop, key_points.stop + len(question.key_points))
        unmatched = [at for at in answers if at not in matched]
        base = len({answer.unit for answer in question.answers})
        topics.append(Topic(question.name, answers, key_points, unmatched, base))
    return topics


def _figures(
    counts: pd.DataFrame, key_points: Sequence[KeyPoint], topics: Sequence[Topic], base: Base
) -> pd.DataFrame:
    """In each topic the commonest comes first, followed by its descendants; a catch-all last."""
    counts = counts.set_index("key_point")[["count", "family_count", "base"]]
    figures = with_shares(counts.reindex(range(len(key_points)), fill_value=0), base)
    for prefix in ("", "family_"):
        bounds = list(map(_interval, figures[f"{prefix}count"], figures["base"]))
        figures[[f"{prefix}share_low", f"{prefix}share_high"]] = np.reshape(bounds, (-1, 2))
    lines = lineages(key_points)
    figures["depth"] = [len(line) - 1 for line in lines]
    figures["is_parent"] = figures.index.isin([at for line in lines for at in line[1:]])
    figures["topic"] = [number for number, topic in enumerate(topics) for _ in topic.key_points]
    keys = [
        (topic, point.is_catch_all, -size, at)
        for at, (point, topic, size) in enumerate(
            zip(key_points, figures["topic"], figures["family_count"], strict=True)
        )
    ]
    return figures.loc[sorted(figures.index, key=lambda at: [keys[k] for k in lines[at][::-1]])]


def _interval(count: int, base: int) -> tuple[float, float]:
    """Wilson's 95% interval of a share."""
    if not base:
        return np.nan, np.nan
    low, high = binomtest(count, base).proportion_ci(method="wilson")
    return float(low), float(high)

"""From labelled answers to the regression's arrays, and from its result to rows of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.pairing import Group
from kpa_ray.errors import KpaError
from kpa_ray.learning.teaching.regression import Fitted, Problem, best_of
from kpa_ray.matchers import taught
from kpa_ray.matchers.by_sentence import split_group
from kpa_ray.matchers.protocol import Matcher, Scores
from kpa_ray.matchers.scoring import OnProgress, score_groups

# Corrections show only where the model was wrong. So that they do not move all other scores
# too, pairs that nobody judged are held to their untaught score, with this weight.
_UNDECIDED_WEIGHT = 0.2
_BACKGROUND_ANSWERS, _LEAST_ANSWERS = 100, 30
_LETTERS_SCALE, _TOPIC_SCALE = 0.7, 0.3
# The fit works in the span of at most so many sentences, which bounds its time.
_MOST_BASIS = 1200


@dataclass(frozen=True)
class Lesson:
    """Answers that are offered the same key points, and their labels: 1, 0 or NaN."""

    group: Group
    labels: np.ndarray

    @property
    def is_full(self) -> np.ndarray:
        """Which answers were coded against about all the key points."""
        return np.isnan(self.labels).mean(axis=1) < 0.1

    def rows_to_read(self) -> np.ndarray:
        """The answers with a label, and a spread of others if those are few or have gaps."""
        is_decided = ~np.isnan(self.labels)
        if (is_read := is_decided.any(axis=1)).any():
            has_gaps = is_decided[is_read][:, is_decided.any(axis=0)].mean() < 0.9
            more = _BACKGROUND_ANSWERS if has_gaps else max(0, _LEAST_ANSWERS - is_read.sum())
            others = np.flatnonzero(~is_read)
            is_read[others[evenly_spread(len(others), more)]] = True
        return np.flatnonzero(is_read)


@dataclass(frozen=True)
class ScoredLesson:
    rows: np.ndarray
    labels: np.ndarray
    # Split into sentences, each of which has its answer's position among `rows`.
    group: Group
    owners: np.ndarray
    scores: Scores

    @property
    def wordings(self) -> list[int]:
        return list(map(taught.name_of, self.group.key_points))


def lessons_of(split: Split) -> list[Lesson]:
    blocks = zip(split.pairing.blocks, split.pairing.groups(), strict=True)
    lessons = [Lesson(group, split.label_matrix(block)) for block, group in blocks]
    if all(np.isnan(lesson.labels).all() for lesson in lessons):
        raise KpaError(f"No pair of {split.name} has a label. Give some a 1 or a 0.")
    return lessons


def score_lessons(
    lessons: Sequence[Lesson], matcher: Matcher, on_progress: OnProgress | None
) -> dict[int, ScoredLesson]:
    """Those that have a label, by their position."""
    chosen = {at: rows for at, each in enumerate(lessons) if len(rows := each.rows_to_read())}
    groups, owners = [], []
    for at, rows in chosen.items():
        group = lessons[at].group
        group, spans = split_group(replace(group, arguments=[group.arguments[n] for n in rows]))
        groups.append(group)
        owners.append(np.repeat(np.arange(len(rows)), list(map(len, spans))))
    found = zip(groups, owners, score_groups(matcher, groups, on_progress), strict=True)
    return {
        at: ScoredLesson(rows, lessons[at].labels[rows], *rest)
        for (at, rows), rest in zip(chosen.items(), found, strict=True)
    }


class Course:
    """Lessons that share key points, such as two questions with one codebook, are one problem."""

    def __init__(self, lessons: Sequence[ScoredLesson]) -> None:
        self.lessons = lessons
        decided = (np.compress(~np.isnan(e.labels).all(axis=0), e.wordings) for e in lessons)
        self._columns = {name: at for at, name in enumerate(np.unique(np.hstack([*decided])))}
        topics = [taught.name_of(each.group.topic) for each in lessons]
        self._topics = list(dict.fromkeys(topics))

        vectors = np.vstack([taught.vectors(each.scores) for each in lessons])
        self._centre = vectors.mean(axis=0)
        vectors -= self._centre
        self._scale = 1 / max(0.5, float(np.sqrt(np.square(vectors).sum(axis=1).mean())))
        places = np.repeat(list(map(self._topics.index, topics)), [len(e.owners) for e in lessons])
        own_topic = np.eye(len(self._topics), dtype=np.float32)[places] * _TOPIC_SCALE
        dense = np.hstack([vectors * self._scale, own_topic])
        letters = sparse.vstack([taught.letters(e.group.arguments) for e in lessons], "csr")
        letters *= _LETTERS_SCALE

        basis = evenly_spread(len(dense), _MOST_BASIS)
        self._dense, self._letters = dense[basis], letters[basis]
        products = dense @ self._dense.T + letters @ self._letters.T.toarray()
        self._factor = linalg.cholesky(products[basis] + 1e-3 * np.eye(len(basis)), lower=True)
        text = linalg.solve_triangular(self._factor, products.T, lower=True).T
        self.problem = self._problem(np.ascontiguousarray(text, np.float32))

    def places(self, lesson: ScoredLesson) -> tuple[list[int], list[int]]:
        """Which of a lesson's key points are taught, and their columns in the problem."""
        wordings = lesson.wordings
        own = [at for at, name in enumerate(wordings) if name in self._columns]
        return own, [self._columns[wordings[at]] for at in own]

    def layer(self, fitted: Fitted) -> taught.Layer:
        mix = linalg.solve_triangular(self._factor, fitted.text, lower=True, trans="T")
        vector, by_topic = np.split(mix.T @ self._dense, [len(self._centre)], axis=1)
        vector *= self._scale
        names = dict.fromkeys(
            (taught.name_of(each.group.topic), name)
            for each in self.lessons
            for name in each.wordings
            if name in self._columns
        )
        topics = [self._topics.index(topic) for topic, _ in names]
        columns = [self._columns[name] for _, name in names]
        signals = np.tile(fitted.signals, (len(names), 1))
        signals[:, 0] += (fitted.bias - vector @ self._centre)[columns]
        signals[:, 0] += by_topic[columns, topics] * _TOPIC_SCALE
        letters = (self._letters.T @ mix).T * _LETTERS_SCALE
        arrays = vector[columns], letters[columns], signals
        return taught.Layer(np.array([*names]), *(each.astype(np.float32) for each in arrays))

    def _problem(self, text: np.ndarray) -> Problem:
        def widened(lesson: ScoredLesson, array: np.ndarray) -> np.ndarray:
            wide = np.zeros((len(array), len(self._columns), *array.shape[2:]), np.float32)
            own, columns = self.places(lesson)
            wide[:, columns] = array[:, own]
            return wide

        parts, owners, start = [], [], 0
        for each in self.lessons:
            untaught, is_open = taught.log_odds(each.scores), np.isnan(each.labels)
            best = best_of(untaught, each.owners)
            arrays = (
                taught.signals(each.group.arguments, each.scores),
                untaught,
                np.where(is_open, expit(best), each.labels),
                np.where(is_open, _UNDECIDED_WEIGHT, 1),
            )
            parts.append([widened(each, array) for array in arrays])
            owners.append(each.owners + start)
            start += len(each.rows)
        return Problem(np.hstack(owners), text, *map(np.concatenate, zip(*parts, strict=True)))


def courses(lessons: Sequence[ScoredLesson]) -> list[Course]:
    joined: list[tuple[set[int], list[ScoredLesson]]] = []
    for lesson in lessons:
        names, members, apart = set(lesson.wordings), [lesson], []
        for others, theirs in joined:
            if others.isdisjoint(lesson.wordings):
                apart.append((others, theirs))
            else:
                names, members = names | others, theirs + members
        joined = [*apart, (names, members)]
    return [Course(members) for _, members in joined]


def evenly_spread(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)

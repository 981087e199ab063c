"""Fitting a layer, and choosing by cross-validation how far to trust it and where to cut.

Each fold is fitted without a fifth of the answers, and the layer is the folds' average. So every
taught answer also has a score from a fit that never saw it, by which the layer can be judged.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from kpa_ray.learning.teaching.lessons import Course, Lesson, courses, score_lessons
from kpa_ray.learning.teaching.regression import Fitted, best_of, fit
from kpa_ray.matchers.protocol import Matcher
from kpa_ray.matchers.scoring import OnProgress
from kpa_ray.matchers.taught import Layer

_FOLDS = 5
# The weights of the text and of the rest are scaled, and the sum is moved, to suit the answers
# that the folds left out. That weakens what noise taught, and calibrates the scores.
_FULL_TRUST, _TRUST_SPREAD = np.array([1.0, 1.0, 0.0]), np.array([0.2, 0.2, 0.5])
_TRUST_BOUNDS = (0, 2), (0.1, 2), (-5, 5)
# With so many matches, the threshold is half way from the untaught one to that of the folds.
_HALF_TRUST_MATCHES = 30
_THRESHOLDS = np.linspace(0.1, 0.7, 61)
_BALANCE = 0.1


@dataclass(frozen=True)
class Teaching:
    layer: Layer
    threshold: float
    # For each lesson, in the shape of its labels. NaN for the answers that were not read.
    held_out: list[np.ndarray]
    untaught: list[np.ndarray]


def fit_layer(
    matcher: Matcher,
    threshold: float,
    lessons: Sequence[Lesson],
    on_progress: OnProgress | None = None,
) -> Teaching:
    """`threshold` is the untaught one. At least one pair needs a label."""
    scored = score_lessons(lessons, matcher, on_progress)
    untaught = [np.full(lesson.labels.shape, np.nan) for lesson in lessons]
    for at, each in scored.items():
        untaught[at][each.rows] = best_of(each.scores.values, each.owners)
    held_out, layers = list(map(np.copy, untaught)), []
    positions = {id(each): at for at, each in scored.items()}
    for course in courses(list(scored.values())):
        # NumPy and SciPy each have a pool of threads, and on such small arrays those only clash.
        with threadpool_limits(1):
            fitted, logits = _cross_validate(course)
        layers.append(course.layer(fitted))
        ends = np.cumsum([len(each.rows) for each in course.lessons])
        for each, rows in zip(course.lessons, np.split(logits, ends[:-1]), strict=True):
            own, columns = course.places(each)
            held_out[positions[id(each)]][each.rows[:, None], own] = expit(rows[:, columns])
    layer = Layer(*map(np.concatenate, zip(*map(astuple, layers), strict=True)))
    # A key point that was not taught has to keep its matches, and not only its scores.
    if all((layer.rows(e.group.topic, e.group.key_points) >= 0).all() for e in lessons):
        threshold = _threshold(lessons, held_out, threshold)
    return Teaching(layer, threshold, held_out, untaught)


def _cross_validate(course: Course) -> tuple[Fitted, np.ndarray]:
    """The weights, and each answer's log-odds by the fold that left it out."""
    problem = course.problem
    folds = np.arange(len(problem.targets)) % _FOLDS
    by_text, by_rest, fits = np.zeros_like(problem.untaught), problem.untaught.copy(), []
    for fold in np.unique(folds) if len(folds) > 1 else [-1]:
        fits.append(fit(problem.only(folds != fold)))
        if (is_held := folds == fold).any():
            rows = is_held[problem.owners]
            by_text[rows], by_rest[rows] = problem.only(is_held).logits(fits[-1])

    spread = _TRUST_SPREAD * [1, problem.breadth, problem.breadth]

    def logits(trust: np.ndarray) -> np.ndarray:
        return best_of(trust[0] * by_text + trust[1] * by_rest + trust[2], problem.owners)

    def loss(trust: np.ndarray) -> float:
        doubt = np.square((trust - _FULL_TRUST) / spread).sum() / 2
        return problem.error(logits(trust)) + doubt

    trust = minimize(loss, _FULL_TRUST, bounds=_TRUST_BOUNDS, tol=1e-5).x
    text, bias, signals = (np.mean(each, axis=0) for each in zip(*fits, strict=True))
    signals *= trust[1]
    signals[:2] += trust[2], trust[1] - 1  # the weights of 1, and of the untaught log-odds
    return Fitted(trust[0] * text, trust[1] * bias, signals), logits(trust)


def _threshold(lessons: Sequence[Lesson], held_out: Sequence[np.ndarray], untaught: float) -> float:
    """For a high F1 with about as many matches as there truly are, on answers coded in full."""
    full = [lesson.is_full for lesson in lessons]
    labels = np.hstack([e.labels[rows].ravel() for e, rows in zip(lessons, full, strict=True)])
    scores = np.hstack([each[rows].ravel() for each, rows in zip(held_out, full, strict=True)])
    if not (matches := np.nansum(labels)):
        return untaught
    # A soft cut, or chance would decide between neighbouring thresholds.
    is_near = ~np.isnan(labels) & (scores > 0.01)
    counted = expit((scores[is_near] - _THRESHOLDS[:, None]) / 0.03)
    counts = counted.sum(axis=1)
    f1 = 2 * counted @ labels[is_near] / (counts + matches)
    best = _THRESHOLDS[np.argmax(f1 - _BALANCE * np.abs(counts / matches - 1))]
    return round(float(untaught + (best - untaught) * matches / (matches + _HALF_TRUST_MATCHES)), 3)

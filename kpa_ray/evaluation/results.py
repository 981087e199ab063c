"""What an evaluation returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

METRIC_TITLES = {
    "map": "mAP",
    "leaderboard_map": "Leaderboard mAP",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "share_error": "Share error",
}
METRICS = tuple(METRIC_TITLES)
VIEWS = ("strict", "relaxed", "average")

Objective = Literal[
    "strict", "relaxed", "average", "leaderboard", "leaderboard-relaxed", "leaderboard-average"
]

T = TypeVar("T")


def objective_value(objective: Objective, figures: dict[str, Any]) -> float:
    metric, view = _place(objective)
    return figures[metric][view]


def objective_title(objective: Objective) -> str:
    metric, view = _place(objective)
    return f"{view} {'mAP' if metric == 'map' else 'leaderboard mAP'}"


def _place(objective: Objective) -> tuple[str, str]:
    if objective in VIEWS:
        return "map", objective
    return "leaderboard_map", objective.partition("-")[2] or "strict"


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Views(Generic[T]):
    """One figure three ways: undecided pairs as no match (strict), as a match, and the average."""

    strict: T
    relaxed: T
    average: T


@dataclass(frozen=True)
class Figures:
    """The metrics of one topic or all. mAPs are NaN if no topic and stance has two arguments."""

    map: Views[float]
    leaderboard_map: Views[float]
    precision: Views[float]
    recall: Views[float]
    f1: Views[float]
    share_error: Views[float]
    arguments: int
    intervals: dict[str, Views[Interval]] = field(repr=False)


@dataclass(frozen=True)
class CodingFigures:
    """Over the labelled pairs alone. docs/evaluation.md defines them."""

    f1: float
    precision: float
    recall: float
    macro_ap: float
    # In percentage points.
    share_error: float


@dataclass(frozen=True)
class Evaluation(Figures):
    """Figures over all topics, with 95% bootstrap intervals, and the same for each topic."""

    topics: dict[str, Figures] = field(repr=False)
    split: str
    threshold: float
    model: str | None = None
    fingerprint: str | None = None
    arguments_without_prediction: int = 0
    arguments_cut: int = 0
    coding: CodingFigures | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain data that is valid as JSON: NaN becomes None."""
        return _plain(asdict(self))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return None if value != value else value

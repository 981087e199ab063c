"""The HTML report of a search: its history, each field against the objective, and what mattered."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from kpa_ray.evaluation.results import objective_title
from kpa_ray.report.drawing import BLUE, GREY, ORANGE, image, new_axes
from kpa_ray.report.pages import write_page
from kpa_ray.tune.progress import Trial, best_of, shown
from kpa_ray.tune.search import Search
from kpa_ray.tune.space import Dimension, Range

_LABEL_LENGTH = 24


def write_report(
    path: Path, search: Search, trials: Sequence[Trial], importances: dict[str, float]
) -> None:
    finished = [trial for trial in trials if trial.state == "finished"]
    metric = objective_title(search.recipe.objective)
    fields = search.space.items() if finished else ()
    write_page(
        path,
        "tune/report.html",
        metric=metric,
        trials=trials,
        best=best_of(trials),
        names=list(search.space),
        shown=shown,
        history=_history(finished, metric) if finished else None,
        fields={name: _against(name, dimension, finished, metric) for name, dimension in fields},
        importances=importances,
    )


def _history(trials: Sequence[Trial], metric: str) -> str:
    axes = new_axes("Trial", metric)
    numbers = [trial.number for trial in trials]
    so_far = list(accumulate((trial.value or 0 for trial in trials), max))
    axes.step(numbers, so_far, where="post", color=GREY)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _mark(axes, numbers, trials)
    return image(axes)


def _against(name: str, dimension: Dimension, trials: Sequence[Trial], metric: str) -> str:
    axes = new_axes(name, metric)
    places: list[Any] = [trial.settings[name] for trial in trials]
    if isinstance(dimension, Range) and None not in places:
        if dimension.log and min(places) > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        elif isinstance(dimension.low, int):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        choices = list(
            dict.fromkeys([*(dimension if isinstance(dimension, list) else []), *places])
        )
        labels = [shown(choice)[-_LABEL_LENGTH:] for choice in choices]
        is_crowded = sum(map(len, labels)) > 2 * _LABEL_LENGTH
        axes.set_xticks(range(len(choices)), labels, parse_math=False, rotation=30 * is_crowded)
        axes.set_xlim(-0.5, len(choices) - 0.5)
        places = [choices.index(place) for place in places]
    _mark(axes, places, trials)
    return image(axes)


def _mark(axes: Axes, places: Sequence[float], trials: Sequence[Trial]) -> None:
    values = [trial.value or 0 for trial in trials]
    axes.plot(places, values, "o", color=BLUE, alpha=0.8)
    if trials[0].number == 0:
        axes.plot(places[0], values[0], "D", color=ORANGE, markersize=8)

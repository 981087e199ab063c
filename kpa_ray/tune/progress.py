"""What a search tells its caller as it goes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from kpa_ray.learning.events import Event, Started, Stepped, Validated
from kpa_ray.tune.search import Search
from kpa_ray.tune.space import TrialSettings, mean_of

_STEPS_TO_TIME = 8


@dataclass(frozen=True)
class Trial:
    """One training run of a search, numbered from 0. `value` is the objective at `best_epoch`."""

    number: int
    state: Literal["running", "finished", "failed", "unfinished"]
    settings: TrialSettings
    value: float | None = None
    best_epoch: int | None = None
    seconds: float = 0
    cause: str = ""
    # While it runs: the share of its encoder's steps that is done, or None before the first.
    done: float | None = None


@dataclass(frozen=True)
class Progress:
    """How far a search is: the `trials` begun, of `total`, and roughly the `seconds_left`."""

    trials: list[Trial]
    total: int
    metric: str
    seconds_left: float | None = None

    @property
    def best(self) -> Trial | None:
        return best_of(self.trials)


OnProgress = Callable[[Progress], None]
# Called with a trial's number, and an event of its training.
OnTrialEvent = Callable[[int, Event], None]


def count_ended(trials: Sequence[Trial]) -> int:
    return sum(trial.state in ("finished", "failed") for trial in trials)


def best_of(trials: Sequence[Trial]) -> Trial | None:
    """The best finished trial. Ties go to the earliest, so a change must beat the recipe itself."""
    finished = [trial for trial in trials if trial.state == "finished"]
    return max(finished, key=lambda trial: trial.value or 0, default=None)


def shown(value: object) -> str:
    """Format a setting for display: as in a YAML recipe, with floats to three digits."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return (
        str(value).lower() if isinstance(value, bool) else "null" if value is None else str(value)
    )


@dataclass
class TrialTracker:
    """Tracks a running trial's steps, speed and best epoch from its training events."""

    began: float = field(default_factory=time.monotonic)
    steps: int = 0
    step: int = 0
    first_step: int = 0
    first_step_at: float = 0
    seconds_per_step: float = 0
    best: Validated | None = None

    def see(self, event: Event) -> None:
        now = time.monotonic()
        if isinstance(event, Started) and event.rank == 0:
            self.steps, self.step, self.best = event.steps, event.steps_done, None
            self.first_step, self.first_step_at, self.seconds_per_step = self.step, now, 0
        elif isinstance(event, Stepped) and event.rank == 0:
            self.step = event.step
            if self.step - self.first_step >= _STEPS_TO_TIME:
                self.seconds_per_step = (now - self.first_step_at) / (self.step - self.first_step)
        elif isinstance(event, Validated) and event.is_best:
            self.best = event

    def describe(self, trial: Trial) -> Trial:
        return replace(
            trial,
            state="running",
            value=self.best.dev_map if self.best else None,
            best_epoch=self.best.epoch if self.best else None,
            seconds=time.monotonic() - self.began,
            done=self.step / self.steps if self.steps else None,
        )

    def whole_seconds(self) -> float:
        """Its expected time from start to end, or 0 while that is unknown."""
        set_up = self.first_step_at - self.began
        return self.seconds_per_step and set_up + self.seconds_per_step * self.steps


def seconds_left(
    search: Search,
    trials: Sequence[Trial],
    running: dict[int, TrialTracker],
    total: int,
    parallel: int,
) -> float | None:
    """Estimate the search's remaining time, taking a trial's time as proportional to its epochs."""

    def epochs(trial: Trial) -> float:
        return float(trial.settings.get("epochs") or search.recipe.epochs)

    live = [trial for trial in trials if trial.number in running]
    timed = [(trial, trial.seconds) for trial in trials if trial.state == "finished"]
    timed = timed or [(trial, running[trial.number].whole_seconds()) for trial in live]
    paces = [seconds / epochs(trial) for trial, seconds in timed if seconds]
    if not paces:
        return None
    pace = fmean(paces)
    unbegun = max(0, total - sum(trial.state != "unfinished" for trial in trials))
    rests = [max(0, pace * epochs(trial) - trial.seconds) for trial in live]
    work = sum(rests) + unbegun * pace * mean_of(search.space, search.recipe, "epochs")
    return max([work / parallel, *rests])

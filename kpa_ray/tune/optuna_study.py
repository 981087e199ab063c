"""The Optuna study, in SQLite: the only record of the trials, from which --resume continues."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import BaseModel
from sqlalchemy.engine import URL
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from kpa_ray.errors import KpaError, first_line
from kpa_ray.tune.progress import Trial
from kpa_ray.tune.search import Search
from kpa_ray.tune.space import Dimension, TrialSettings, Value

NAME = "kpa-ray"
# Optuna would draw the first ten at random, which is all that many searches have.
_RANDOM_TRIALS = 5


class Outcome(BaseModel):
    """How a trial ended: with a `value`, or else with a `cause`."""

    seconds: float = 0
    cause: str = ""
    value: float | None = None
    best_epoch: int | None = None
    epoch_values: list[float] = []
    fingerprint: str = ""


class OptunaStudy:
    def __init__(self, path: Path, search: Search) -> None:
        self.search = search
        url = URL.create("sqlite", database=str(path)).render_as_string()
        try:
            # Without a pool, no connection keeps the file open.
            self.storage = optuna.storages.RDBStorage(url, engine_kwargs={"poolclass": NullPool})
            self.optuna = optuna.create_study(
                storage=self.storage, study_name=NAME, direction="maximize", load_if_exists=True
            )
        except (SQLAlchemyError, RuntimeError) as error:
            raise KpaError(f"Cannot open the Optuna study {path}: {first_line(error)}") from error

    def queue_trials(self) -> None:
        """Line up the trials that were interrupted, then the fixed ones."""
        earlier = self.optuna.trials
        for trial in earlier:
            if trial.state == TrialState.RUNNING:
                self.storage.set_trial_state_values(trial._trial_id, TrialState.WAITING)
        known = [trial.user_attrs.get("settings") for trial in earlier]
        for point in self.search.fixed_points()[0]:
            if point not in known:
                inside = {name: v for name, v in point.items() if v in self.search.space[name]}
                self.optuna.enqueue_trial(inside, {"settings": point})

    def sampler(self) -> optuna.samplers.BaseSampler:
        """A sampler for the next trial, seeded anew so that a resumed search repeats no draws."""
        seed = (self.search.seed + 7919 * len(self.optuna.trials)) % 2**32
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)

    def draw(self, trial: optuna.Trial) -> TrialSettings:
        """Choose a trial's settings. Fixed values outside the space are kept from the sampler."""
        fixed: TrialSettings = trial.user_attrs.get("settings", {})
        settings = {
            name: fixed[name]
            if name in fixed and fixed[name] not in dimension
            else _suggest(trial, name, dimension)
            for name, dimension in self.search.space.items()
        }
        trial.set_user_attr("settings", settings)
        trial.set_user_attr("begun", True)
        return settings

    def trials(self) -> list[Trial]:
        """The trials that have begun, in order."""
        begun = [each for each in self.optuna.trials if each.user_attrs.get("begun")]
        return list(map(_described, begun))

    def outcome(self, number: int) -> Outcome:
        return Outcome.model_validate(self.optuna.trials[number].user_attrs)

    def importances(self) -> dict[str, float]:
        """How much each varied field mattered. Empty until enough trials finish and differ."""
        finished = self.optuna.get_trials(states=[TrialState.COMPLETE])
        varied = [
            name
            for name in self.search.space
            if len({trial.params[name] for trial in finished if name in trial.params}) > 1
        ]
        if len(finished) < _RANDOM_TRIALS or not varied or len({t.value for t in finished}) == 1:
            return {}
        try:
            return optuna.importance.get_param_importances(self.optuna, params=varied)
        except (ValueError, RuntimeError):
            return {}


def note_outcome(trial: optuna.Trial, outcome: Outcome) -> None:
    for epoch, value in enumerate(outcome.epoch_values, 1):
        trial.report(value, epoch)
    for name, noted in outcome.model_dump(exclude={"value", "epoch_values"}).items():
        trial.set_user_attr(name, noted)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest(trial: optuna.Trial, name: str, dimension: Dimension) -> Value:
    if isinstance(dimension, list):
        return trial.suggest_categorical(name, dimension)
    suggest: Any = trial.suggest_int if isinstance(dimension.low, int) else trial.suggest_float
    return suggest(name, dimension.low, dimension.high, log=dimension.log)


def _described(trial: FrozenTrial) -> Trial:
    settings = trial.user_attrs["settings"]
    if not trial.state.is_finished():
        return Trial(trial.number, "unfinished", settings)
    noted = Outcome.model_validate(trial.user_attrs)
    if trial.state != TrialState.COMPLETE:
        return Trial(trial.number, "failed", settings, seconds=noted.seconds, cause=noted.cause)
    return Trial(trial.number, "finished", settings, trial.value, noted.best_epoch, noted.seconds)

"""Connecting Ray Tune to the search's Optuna study, which proposes trials and records results."""

import time
from pathlib import Path
from typing import Any

import optuna
from ray.tune.search.optuna import OptunaSearch

from kpa_ray.tune.optuna_study import NAME, OptunaStudy, Outcome, note_outcome
from kpa_ray.tune.progress import TrialTracker


class NotSnapshotted:
    """Keeps an object's state out of Tune's pickles. A search resumes from its Optuna study."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class Searcher(NotSnapshotted, OptunaSearch):
    """Hands Tune its trials until `is_closed`. `changed` is set whenever one begins or ends."""

    def __init__(self, study: OptunaStudy) -> None:
        self._study = study
        self.running: dict[int, TrialTracker] = {}
        self.changed = True
        self.is_closed = False
        super().__init__(self._draw, "value", "max", storage=study.storage, study_name=NAME)

    def _draw(self, trial: optuna.Trial) -> dict[str, Any]:
        self.running[trial.number], self.changed = TrialTracker(), True
        return {"number": trial.number, "settings": self._study.draw(trial)}

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        if self.is_closed:
            return self.FINISHED
        self._ot_study.sampler = self._study.sampler()
        drawn = super().suggest(trial_id)
        return {name: drawn[name] for name in ("number", "settings")}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Do nothing: a trial reports only once, at its end."""

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trial = self._ot_trials[trial_id]
        if not (running := self.running.pop(trial.number, None)):
            return
        self.changed = True
        if result and "outcome" in result:
            if result["outcome"] is None:
                return  # stopped, and so left in the Optuna study for --resume
            outcome = Outcome.model_validate_json(result["outcome"])
        else:
            cause = "The trial's own process died. If memory ran out, lower --parallel."
            outcome = Outcome(cause=cause, seconds=time.monotonic() - running.began)
        note_outcome(trial, outcome)
        super().on_trial_complete(trial_id, {"value": outcome.value}, error=outcome.value is None)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()

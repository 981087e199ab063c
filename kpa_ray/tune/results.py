"""Writing a search's best model, recipe, table and report. Safe to repeat after a crash."""

from pathlib import Path

import pandas as pd
import yaml

from kpa_ray.errors import KpaError
from kpa_ray.io.export import write_table
from kpa_ray.io.files import new_file, writing
from kpa_ray.io.folders import swap_in
from kpa_ray.learning.recipe import Recipe
from kpa_ray.matchers.manifest_file import read_manifest
from kpa_ray.tune import space
from kpa_ray.tune.folder import BEST, RECIPE, REPORT, TRIALS, SearchFolder, model_name
from kpa_ray.tune.optuna_study import OptunaStudy
from kpa_ray.tune.progress import Trial, best_of
from kpa_ray.tune.report import write_report


def publish(folder: SearchFolder, study: OptunaStudy) -> None:
    trials = study.trials()
    best = best_of(trials)
    if best:
        _promote(folder, best.number, study.outcome(best.number).fingerprint)
        _write_recipe(folder.path, space.apply(study.search.recipe, best.settings), best.number)
    if trials:
        write_table(_table(trials), folder.path / TRIALS)
        write_report(folder.path / REPORT, study.search, trials, study.importances())
    folder.copy_results(best.number if best else None)
    folder.clear_trials([trial.number for trial in trials if trial.state != "unfinished"])


def _promote(folder: SearchFolder, trial: int, fingerprint: str) -> None:
    best = folder.path / BEST
    if _holds(model := folder.work / model_name(trial), fingerprint):
        with writing(best):
            swap_in(model, best)
    if not _holds(best, fingerprint):
        raise KpaError(
            f"{best} is not the model of the best trial, number {trial}. Put that back, "
            "or start again with --overwrite."
        )


def _holds(folder: Path, fingerprint: str) -> bool:
    try:
        return read_manifest(folder).fingerprint() == fingerprint
    except KpaError:
        return False


def _write_recipe(folder: Path, recipe: Recipe, trial: int) -> None:
    """Write the trial's recipe, with its base revisions and the local paths that a model omits."""
    fields = recipe.model_dump()
    recorded = Recipe.model_validate(read_manifest(folder / BEST).recipe)
    fields["base_revision"] = recorded.base_revision
    if recorded.screen:
        fields["screen"]["base_revision"] = recorded.screen.base_revision
    heading = f"# The recipe of trial {trial}, which made {BEST}/. It is for `kpa-ray train`.\n"
    with new_file(folder / RECIPE) as draft:
        draft.write_text(heading + yaml.safe_dump(fields, sort_keys=False), encoding="utf-8")


def _table(trials: list[Trial]) -> pd.DataFrame:
    rows = [
        {
            "trial": trial.number,
            "state": trial.state,
            "value": trial.value,
            **{name: _cell(value) for name, value in trial.settings.items()},
            "best_epoch": trial.best_epoch,
            "seconds": round(trial.seconds),
            "cause": trial.cause,
        }
        for trial in trials
    ]
    return pd.DataFrame(rows).astype({"value": float, "best_epoch": "Int64"})


def _cell(value: space.Value) -> str:
    return "" if value is None else str(value)

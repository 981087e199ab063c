"""`train`: from a recipe and labelled data to a model folder."""

import logging
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kpa_ray.data import argkp
from kpa_ray.data.columns import Columns, flag
from kpa_ray.data.labelled import Split, read_split
from kpa_ray.errors import KpaError, counted
from kpa_ray.files import StrPath, new_folder, user_path
from kpa_ray.learning.dataset import prepare
from kpa_ray.learning.events import OnEvent
from kpa_ray.learning.recipe import BUILT_IN, Recipe, load_recipe
from kpa_ray.matchers.manifest import holds_only_a_model, read_manifest

if TYPE_CHECKING:
    from kpa_ray.matchers.encoder import Encoder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`dev_map` is the strict mAP on dev of the model in `folder`."""

    folder: Path
    fingerprint: str
    threshold: float
    best_epoch: int
    dev_map: float


def train(
    recipe: StrPath | Recipe = "default",
    data: StrPath | None = None,
    *,
    out: StrPath,
    workers: int = 1,
    gpus_per_worker: float | None = None,
    address: str | None = None,
    storage: str | None = None,
    wait_minutes: float = 15,
    overwrite: bool = False,
    columns: Columns | None = None,
    on_event: OnEvent | None = None,
) -> Trained:
    """Train on the train split of `data` (by default ArgKP-2021), choosing the epoch on dev.

    Uses the Ray that is running in this process, joins `address`, or starts a private one.
    `storage` holds checkpoints meanwhile; on a cluster, every node must be able to reach it.
    """
    if workers < 1:
        raise KpaError(f"--workers is {workers}. At least 1 is needed.")
    settings = load_recipe(recipe)
    out, data = user_path(out), None if data is None else user_path(data)
    named = (recipe, data, *(stage.base_model for stage in settings.stages))
    inputs = [
        user_path(path) for path in named if isinstance(path, str | Path) and path not in BUILT_IN
    ]
    with new_folder(
        out, overwrite=overwrite, is_earlier_work=holds_only_a_model, inputs=inputs
    ) as draft:
        folder = argkp.fetch(["train", "dev"]) if data is None else data
        splits = read_split(folder, "train", columns), read_split(folder, "dev", columns)
        prepared = [prepare(*splits, stage, settings) for stage in settings.stages]

        # These take seconds to import, and bad input should be refused before that.
        import torch

        from kpa_ray import cluster
        from kpa_ray.learning.loop import Job, new_encoder
        from kpa_ray.matchers import hub
        from kpa_ray.train.stages import run_stages
        from kpa_ray.train.storage import Storage

        gpus_per_worker = cluster.requested_gpus(gpus_per_worker)
        origin = _command(recipe, data, workers, columns), _data_name(data)
        jobs = [
            Job(stage, hub.pin(stage.base_model, stage.base_revision), examples, *origin)
            for stage, examples in zip(settings.stages, prepared, strict=True)
        ]
        for job in jobs:
            # Loading the base here also refuses an unusable one before Ray starts.
            _warn_of_long_texts(new_encoder(job.recipe, job.base), splits)
        with (
            tempfile.TemporaryDirectory(dir=draft, ignore_cleanup_errors=True) as scratch,
            cluster.connect(address),
        ):
            sized = cluster.size_workers(workers, gpus_per_worker, torch.cuda.is_available())
            if storage is None and not cluster.fits_here(sized):
                raise KpaError(
                    "On a cluster, checkpoints need a place that every node can reach. "
                    "Pass --storage with a shared folder or a URI such as s3://bucket/runs."
                )
            checkpoints = Storage.open(storage or scratch)
            cluster.wait_for(sized, wait_minutes)
            logger.info(
                "Training on %s. Held out for calibration: %s.", sized, prepared[0].held_out_note
            )
            run_stages(jobs, sized, checkpoints, draft, on_event or (lambda event: None))
        manifest = read_manifest(draft)
    metrics = manifest.metrics or {}
    return Trained(
        out,
        manifest.fingerprint(),
        manifest.threshold,
        metrics["best_epoch"],
        metrics["dev"]["map"]["strict"],
    )


def _warn_of_long_texts(encoder: "Encoder", splits: tuple[Split, Split]) -> None:
    for split in splits:
        if cut := encoder.count_cuts(split.pairing.groups()):
            logger.warning(
                "%s of %s will be cut to the %s's window of %d tokens, set by the recipe's "
                "max_length and the base model.",
                counted(cut, "argument"),
                split.name,
                encoder.kind,
                encoder.max_length,
            )


def _command(
    recipe: StrPath | Recipe, data: Path | None, workers: int, columns: Columns | None
) -> str:
    """The command for the model card. Cards get published, so it holds no local paths."""
    words = ["kpa-ray", "train", str(recipe) if recipe in BUILT_IN else "RECIPE.yaml"]
    words += [] if data is None else ["--data", data.resolve().name]
    words += ["--workers", str(workers)] if workers > 1 else []
    for role, value in vars(columns or Columns()).items():
        for name in [value] if isinstance(value, str) else value or ():
            words += [flag(role), name]
    return shlex.join([*words, "--out", "MODEL"])


def _data_name(data: Path | None) -> str:
    if data is None or argkp.is_in(data):
        return argkp.CREDIT
    return f"the train split of `{data.resolve().name}`"

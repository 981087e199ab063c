"""One Ray Train run: from its launch to its model."""

import logging
import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer

from kpa_ray.errors import NoRoom, TrainingError, first_line
from kpa_ray.learning.events import OnEvent
from kpa_ray.learning.job import TrainingJob
from kpa_ray.runtime import compat
from kpa_ray.runtime.capacity import Workers, wait_for
from kpa_ray.runtime.storage import Storage
from kpa_ray.train.process_group import torch_config
from kpa_ray.train.supervisor import new_queue, report_controller, supervise
from kpa_ray.train.worker import MODEL_FOLDER, describe, run_worker

RESTARTS = 3
_PREEMPTIONS = 20


@dataclass(frozen=True)
class Placement:
    """The workers and storage that a run uses. It resumes from any checkpoints in `storage`."""

    workers: Workers
    storage: Storage
    wait_minutes: float
    should_stop: Callable[[], bool] = lambda: False

    def wait_until_ready(self, root: Storage) -> None:
        """Wait for room, and check that all nodes see `root`, an existing parent of `storage`."""
        root.check_shared()
        wait_for(self.workers, self.wait_minutes)
        root.check_shared()  # waiting may have brought new nodes


def run(job: TrainingJob, placement: Placement, name: str, out: Path, on_event: OnEvent) -> None:
    """Train, and copy the finished model into the folder `out`."""
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    workers, storage, events = placement.workers, placement.storage, new_queue()
    trainer = TorchTrainer(
        run_worker,
        train_loop_config={"job": ray.put(job), "workers": workers, "events": events},
        torch_config=torch_config(workers),
        scaling_config=ScalingConfig(
            num_workers=workers.count,
            use_gpu=workers.gpus > 0,
            resources_per_worker=workers.resources(),
        ),
        run_config=RunConfig(
            name=name,
            callbacks=[report_controller(events)],
            storage_path=storage.path,
            storage_filesystem=storage.filesystem,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(
                max_failures=RESTARTS,
                # Each try waits a minute for resources, so an autoscaler can replace a lost node.
                controller_failure_limit=math.ceil(placement.wait_minutes),
                max_preemption_failures=_PREEMPTIONS,
            ),
        ),
    )
    try:
        result = supervise(trainer, events, on_event, placement.should_stop)
        with result.checkpoint.as_directory() as folder:
            shutil.copytree(Path(folder, MODEL_FOLDER), out, dirs_exist_ok=True)
    except (TrainingFailedError, ray.exceptions.RayError) as error:
        cause = compat.training_cause(error)
        # A kill in the middle of a checkpoint leaves nothing to go on from.
        if compat.is_torn_checkpoint(error):
            storage.remove(name)
            if not (storage / name).exists():
                return run(job, placement, name, out, on_event)
        if compat.is_startup_timeout(cause):
            raise NoRoom(
                f"For {placement.wait_minutes:g} minutes the cluster had no room for {workers}. "
                "Add nodes, or raise --wait."
            ) from error
        raise TrainingError(f"Training failed: {describe(cause)}") from error
    except OSError as error:
        raise TrainingError(f"Cannot store the trained model: {first_line(error)}") from error

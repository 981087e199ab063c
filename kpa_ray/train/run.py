"""One Ray Train run: launched, watched, and cleared away."""

import logging
import shutil
import threading
import uuid
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

import ray
from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from kpa_ray.cluster import Workers
from kpa_ray.errors import KpaError, TrainingError, first_line
from kpa_ray.learning.events import OnEvent
from kpa_ray.learning.loop import Job
from kpa_ray.train.process_group import torch_config
from kpa_ray.train.storage import Storage
from kpa_ray.train.worker import MODEL_FOLDER, run_worker

RESTARTS = 3
# Each try waits a minute for resources, which gives an autoscaler time to replace a lost node.
_SCHEDULING_TRIES = 15
_PREEMPTIONS = 20
_POLL_SECONDS = 0.25


def run(job: Job, workers: Workers, storage: Storage, out: Path, on_event: OnEvent) -> None:
    """Train, and copy the finished model into the folder `out`."""
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    events = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    # Under a name that was used before, Ray would continue that run.
    name = f"train-{uuid.uuid4().hex[:12]}"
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
            storage_path=storage.path,
            storage_filesystem=storage.filesystem,
            checkpoint_config=CheckpointConfig(num_to_keep=1),
            failure_config=FailureConfig(
                max_failures=RESTARTS,
                controller_failure_limit=_SCHEDULING_TRIES,
                max_preemption_failures=_PREEMPTIONS,
            ),
        ),
    )
    try:
        with _watch(trainer, events, on_event).checkpoint.as_directory() as folder:
            shutil.copytree(Path(folder, MODEL_FOLDER), out, dirs_exist_ok=True)
    except (TrainingFailedError, ray.exceptions.RayError) as error:
        raise TrainingError(f"Training failed: {_cause(error)}") from error
    except OSError as error:
        raise TrainingError(f"Cannot store the trained model: {first_line(error)}") from error
    finally:
        # Workers that are still running fail on their next event, and so the run ends.
        with suppress(ray.exceptions.RayError):
            events.shutdown(force=True)
        storage.remove(name)


def _watch(trainer: TorchTrainer, events: Queue, on_event: OnEvent) -> ray.train.Result:
    # Outside the main thread, Ray leaves Ctrl-C alone. Its own handler would exit with status 0.
    outcome: Future[ray.train.Result] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    failure = None
    while True:
        done, _ = wait([outcome], timeout=_POLL_SECONDS)
        for event in events.get_nowait_batch(events.size()):
            if isinstance(event, TrainingError):
                failure = event
            else:
                on_event(event)
        if done and failure:
            raise failure
        if done:
            return outcome.result()


def _cause(error: Exception) -> str:
    """The first worker's own error, without Ray's wrappers and tracebacks."""
    causes = list(getattr(error, "worker_failures", {}).values())
    cause = causes[0] if causes else getattr(error, "controller_failure", error)
    cause = getattr(cause, "_base_exc", cause)
    if isinstance(cause, KpaError):
        return str(cause)
    return (
        f"{type(cause).__name__}: {first_line(cause).rstrip('.')}. "
        "If memory ran out, lower the recipe's batch_size or max_length."
    )

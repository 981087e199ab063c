"""Following a Ray Train run from outside: passing its events on, and ending it early."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import ray
from ray.actor import ActorHandle
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue

from kpa_ray.errors import TrainingError
from kpa_ray.learning.events import OnEvent, Started
from kpa_ray.runtime import cluster, compat
from kpa_ray.runtime.capacity import FallbackWarnings

_POLL_SECONDS = 0.25
# A controller that is waiting for resources answers only once a minute.
_ABORT_SECONDS = 75


class Stopped(Exception):
    """The run was asked to stop. Its checkpoints remain."""


def new_queue() -> Queue:
    # It must outlive any worker's node. Ray ignores a soft affinity for an actor without CPUs.
    return Queue(actor_options={"num_cpus": 0, "label_selector": cluster.on_this_node()})


def report_controller(events: Queue) -> Any:
    """A callback that puts the run's controller on `events`, so that `supervise` can abort it.

    A controller that is killed instead leaves its resources reserved.
    """
    return compat.controller_callback(lambda: events.put(ray.get_runtime_context().current_actor))


def supervise(
    trainer: TorchTrainer, events: Queue, on_event: OnEvent, should_stop: Callable[[], bool]
) -> ray.train.Result:
    """Run the trainer, and pass on what its workers and `report_controller` put on `events`."""
    # Outside the main thread, Ray leaves Ctrl-C alone. Its own handler would exit with status 0.
    outcome: Future[ray.train.Result] = Future()

    def fit() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    controller, warn = None, FallbackWarnings()
    try:
        while True:
            done, _ = wait([outcome], timeout=_POLL_SECONDS)
            for event in events.get_nowait_batch(events.size()):
                if isinstance(event, ActorHandle):
                    controller = event
                elif isinstance(event, TrainingError):
                    raise event
                else:
                    if isinstance(event, Started):
                        warn(event.fallback)
                    on_event(event)
            if done:
                return outcome.result()
            if controller and should_stop():
                raise Stopped
    finally:
        with suppress(ray.exceptions.RayError):
            if controller and not outcome.done():
                ray.get(controller.abort.remote(), timeout=_ABORT_SECONDS)
        with suppress(ray.exceptions.RayError):
            events.shutdown(force=True)

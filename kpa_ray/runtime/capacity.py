"""Sizing workers to a cluster's CPUs and GPUs, and waiting for room."""

import logging
import math
import os
import time
from dataclasses import dataclass

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from kpa_ray.errors import KpaError, NoRoom, counted, quoted
from kpa_ray.runtime import compat
from kpa_ray.runtime.cluster import is_on_loopback, is_to_be_started

logger = logging.getLogger(__name__)

GPUS_VARIABLE = "KPA_RAY_GPUS_PER_WORKER"


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: int
    gpus: float

    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    def __str__(self) -> str:
        gpus = f" and {self.gpus:g} GPU" if self.gpus else ""
        each = " each" if self.count > 1 else ""
        return f"{counted(self.count, 'worker')} with {counted(self.cpus, 'CPU')}{gpus}{each}"


def check_request(
    workers: int, gpus_per_worker: float | None, address: str | None, wait_minutes: float
) -> None:
    """Refuse impossible worker options early, without the seconds that it takes to start Ray."""
    if workers < 1:
        raise KpaError(f"--workers is {workers}. At least 1 is needed.")
    if not 0 <= wait_minutes < math.inf:
        raise KpaError(f"--wait is {wait_minutes:g}. Give a number of minutes, from 0 up.")
    requested_gpus(gpus_per_worker)
    if is_to_be_started(address):
        _check_cpus(workers, compat.local_cpus())


def size_workers(
    count: int, gpus_per_worker: float | None = None, has_cuda: bool = True
) -> Workers:
    """Share the CPUs among the workers, and give each a GPU if there are any.

    `has_cuda` says whether torch could use a GPU on this machine.
    """
    cpus, gpus = per_node("CPU"), per_node("GPU")
    wanted = requested_gpus(gpus_per_worker)
    usable = _has_usable_gpus(wanted, has_cuda)
    unusable = any(gpus) and not usable
    if wanted is None:
        wanted = float(usable)
    if is_on_loopback():
        _check_cpus(count, sum(cpus))
        if wanted and count > sum(gpus) * math.floor(1 / wanted):
            raise KpaError(
                f"{counted(count, 'worker')} with {wanted:g} GPU each cannot run on the "
                f"{counted(sum(gpus), 'GPU')} of this machine. "
                "Lower --workers or --gpus-per-worker; 0 trains on CPUs."
            )
    if wanted and not unusable:
        return Workers(count, 1, wanted)
    return Workers(count, cpus_each(count), wanted)


def per_node(resource: str) -> list[int]:
    return [int(node["Resources"].get(resource, 0)) for node in ray.nodes() if node["Alive"]]


def _has_usable_gpus(wanted: float | None, has_cuda: bool) -> bool:
    if not any(per_node("GPU")):
        return False
    if is_on_loopback() and not has_cuda:
        if wanted != 0:
            logger.warning(
                "This build of torch cannot use the machine's GPU, so the work runs on CPUs."
            )
        return False
    return True


def gpus_for_scoring(gpus_per_worker: float | None, has_encoder: bool, share: float = 1) -> float:
    """GPUs per scoring worker: as asked, else `share` if there are any that the model can use."""
    if not has_encoder:
        return gpus_per_worker or 0
    if (wanted := requested_gpus(gpus_per_worker)) is not None:
        return wanted
    if not any(per_node("GPU")):
        return 0
    import torch

    return share if _has_usable_gpus(None, torch.cuda.is_available()) else 0


def scoring_environment(threads: int, gpus: float) -> dict[str, str]:
    """Variables that fit a worker to its threads and GPUs. Launchers export OMP_NUM_THREADS=1."""
    limits = {"OMP_NUM_THREADS": str(threads), "TOKENIZERS_PARALLELISM": "false"}
    if precision := os.environ.get("KPA_RAY_PRECISION"):
        limits["KPA_RAY_PRECISION"] = precision
    return limits if gpus else limits | {"CUDA_VISIBLE_DEVICES": ""}


def cpus_each(count: int) -> int:
    """The most CPUs that each of so many workers can have on one node, and at least 1."""
    cpus = per_node("CPU")
    fitting = (n for n in range(max(cpus), 0, -1) if sum(each // n for each in cpus) >= count)
    return next(fitting, 1)


def requested_gpus(gpus_per_worker: float | None) -> float | None:
    """GPUs per worker as asked by the argument or the environment, or None to detect them."""
    source, value = "--gpus-per-worker", gpus_per_worker
    if value is None and (text := os.environ.get(GPUS_VARIABLE)):
        try:
            source, value = GPUS_VARIABLE, float(text)
        except ValueError:
            raise KpaError(
                f"{GPUS_VARIABLE} is {quoted(text)}. Use a number from 0 to 1."
            ) from None
    if value is not None and not 0 <= value <= 1:
        raise KpaError(f"{source} is {value:g}. Use 0 to 1; for more GPUs, raise --workers.")
    return value


def wait_for(workers: Workers, minutes: float) -> None:
    """Wait until the workers fit. Asking for their resources also wakes an autoscaler."""
    request = placement_group([workers.resources()] * workers.count)
    try:
        if request.wait(timeout_seconds=3):
            return
        logger.info("Waiting up to %g minutes for room for %s.", minutes, workers)
        deadline = time.monotonic() + 60 * minutes
        while time.monotonic() < deadline:
            if request.wait(timeout_seconds=1):
                return
        free = ray.available_resources()
        raise NoRoom(
            f"After {minutes:g} minutes the cluster has no room for {workers}: "
            f"{free.get('CPU', 0):g} CPUs and {free.get('GPU', 0):g} GPUs are free. "
            "Lower --workers or --gpus-per-worker, add nodes, or raise --wait."
        )
    finally:
        remove_placement_group(request)


def _check_cpus(workers: int, cpus: int) -> None:
    if workers > cpus:
        raise KpaError(
            f"{workers} workers need a CPU each, and this machine has {cpus}. "
            "Lower --workers, or join a cluster with --address."
        )

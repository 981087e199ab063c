"""Connecting the training workers to each other, in a torch process group.

Ray sets it up through a port that is open on every interface, without a token, and torch looks
that address up in DNS. On a Ray that is bound to loopback, the workers meet in a file instead.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import ray
import torch
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig

from kpa_ray.runtime import capacity, cluster


class _NoSetUp(Backend):
    share_cuda_visible_devices = True


class _LeftToWorkers(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _NoSetUp


class _SetUpOnRaysNetwork(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(_choose_interface)
        # The driver cannot tell: a worker's torch may be unable to use the GPU that it is given.
        if not all(worker_group.execute(torch.cuda.is_available)):
            backend_config = replace(backend_config, backend="gloo")
        super().on_start(worker_group, backend_config)


class _AcrossNodes(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _SetUpOnRaysNetwork


def torch_config(workers: capacity.Workers) -> TorchConfig:
    return _LeftToWorkers() if cluster.is_on_loopback() else _AcrossNodes(_backend(workers.gpus))


def _choose_interface() -> None:
    """Point Gloo at Ray's network. It would use the host name's address, often loopback."""
    for name, addresses in psutil.net_if_addrs().items():
        if ray.util.get_node_ip_address() in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


@contextmanager
def process_group(gpus: float) -> Iterator[None]:
    """In a worker: join the others, unless Ray has seen to that."""
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    if size == 1 or dist.is_initialized():
        yield
        return
    loopback = "lo" if sys.platform == "linux" else "lo0"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    with tempfile.TemporaryDirectory(prefix="kpa-ray-group-") as folder:
        meeting_place = broadcast_from_rank_zero(Path(folder, "store").as_uri())
        dist.init_process_group(_backend(gpus), meeting_place, rank=rank, world_size=size)
        yield
        # Not after an error: a peer may be gone, and Ray ends every worker then anyway.
        dist.barrier()
        dist.destroy_process_group()


def _backend(gpus: float) -> str:
    # NCCL refuses two workers on one GPU.
    return "nccl" if gpus == 1 else "gloo"

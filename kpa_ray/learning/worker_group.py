"""The workers of one run: torch's process group if there is one, else this process alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.protocol import Matcher, Scores

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerGroup:
    """Divides work among the training workers, and gathers their results.

    Every worker must call `parallel`, `total` and `score` at the same points, or the others hang.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "WorkerGroup":
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This worker's part of `items`. It is empty if there are too few to go round."""
        start, stop = (-(-len(items) * rank // self.size) for rank in (self.rank, self.rank + 1))
        return items[start:stop]

    def parallel(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the workers."""
        if self.size == 1:
            return module
        return DistributedDataParallel(module, find_unused_parameters=True, broadcast_buffers=False)

    def total(self, value: Tensor) -> float:
        value = value.detach().clone()
        if self.size > 1:
            dist.all_reduce(value)
        return value.item()

    def score(self, matcher: Matcher, groups: Sequence[Group]) -> list[Scores]:
        """Each worker scores its share of the arguments, and gets the scores of all."""
        own = matcher.score([replace(g, arguments=self.share(g.arguments)) for g in groups])
        if self.size == 1:
            return own
        everyone: list[Any] = [None] * self.size
        dist.all_gather_object(everyone, own)
        return [Scores.stack(parts) for parts in zip(*everyone, strict=True)]

"""Cutting an encoder's inputs into batches of like length. A batch is a list of positions."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from kpa_ray.matchers.backends.lanes import count_lanes

# For one batch: the most tokens, and the most padding before a new batch is cheaper.
_CPU_BUDGET = 2048, 96
_GPU_BUDGET = 32_768, 8192
# More would leave the processor's cache.
_UNPADDED_CPU_TOKENS = 512
# With fewer, a lane would spend its time fetching weights.
_LEAST_LANE_TOKENS = 64
# With the padding that is not computed. A usual step is one batch.
_TRAINING_TOKENS = 8192


def padded(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    return _within(lengths, *(_CPU_BUDGET if device.type == "cpu" else _GPU_BUDGET))


def unpadded(lengths: Sequence[int], is_training: bool) -> Iterator[list[int]]:
    most_tokens = _TRAINING_TOKENS if is_training else _UNPADDED_CPU_TOKENS
    return _within(lengths, most_tokens, most_tokens)


def lanes_for(lengths: Sequence[int]) -> int:
    return min(count_lanes(), sum(lengths) // _LEAST_LANE_TOKENS)


def equal(lengths: Sequence[int], lanes: int) -> Iterator[list[int]]:
    """As many for each lane, and of about as many tokens, so that all lanes end together."""
    total = sum(lengths)
    count = lanes * math.ceil(total / (lanes * _UNPADDED_CPU_TOKENS))
    order = np.argsort(np.negative(lengths), kind="stable")
    sizes = np.take(lengths, order)
    owners = (sizes.cumsum() - sizes / 2) * count // total
    return (batch.tolist() for batch in np.split(order, np.flatnonzero(np.diff(owners)) + 1))


def _within(lengths: Sequence[int], most_tokens: int, most_padding: int) -> Iterator[list[int]]:
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[index]
            if width * (len(batch) + 1) > most_tokens or padding > most_padding:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    yield batch

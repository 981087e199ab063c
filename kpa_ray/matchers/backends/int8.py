"""A matrix product in 8-bit integers that keeps its accuracy.

A transformer's activations have a few huge channels, which would leave no steps for the rest.
So each channel is centred and scaled, and blocks of channels are mixed by a Hadamard matrix; the
weights undo all three. Each token then gets a scale of its own, and sums of integers are exact,
so no token's result depends on another's.
"""

import os
from functools import cache

import torch
from scipy.linalg import hadamard
from torch import Tensor

BLOCK = 32
# oneDNN lays the weights out for a batch of about this many tokens.
USUAL_ROWS = 512

_TOP, _ZERO = 127, 128
# Adding this to a small float32 leaves that number, rounded, in its lowest byte.
_ROUNDER = 2.0**23
_TINY = 1e-12
_EVERY_NTH_ROW = 4


class Int8Product:
    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor) -> None:
        """Quantise a linear layer. `sample` holds typical input rows, which set the scales."""
        centre, spread = _centre_and_spread(sample)
        sizes = weight[::_EVERY_NTH_ROW].square().mean(dim=0).sqrt()
        # Weights and activations each take half of a channel's size.
        scale = (spread / sizes.clamp(min=_TINY)).sqrt()
        self._factor, self._shift = 1 / scale, -centre / scale
        self._bias = bias + weight @ centre

        mixed = _mixed(weight * scale)
        reach = _reach(mixed)
        if not _has_vnni():
            # Two neighbouring products are then added in 16 bits, and must not overflow.
            reach = torch.maximum(reach, _reach(mixed[:, ::2] + mixed[:, 1::2]))
        self._steps = reach[:, 0] / _TOP
        whole = _bytes(mixed.mul_(_TOP / reach)).bitwise_xor_(_ZERO).view(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(whole, [USUAL_ROWS, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        mixed = _mixed(torch.addcmul(self._shift, rows, self._factor))
        steps = _reach(mixed).div_(_TOP)
        product = torch.ops.onednn.qlinear_pointwise(
            *(_bytes(mixed.mul_(steps.reciprocal())), 1.0, _ZERO),
            *(self._weight, self._steps, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return torch.addcmul(self._bias, product, steps, out=product)


def _mixed(rows: Tensor) -> Tensor:
    """Each block of channels, times the Hadamard matrix."""
    blocks = rows.reshape(-1, BLOCK)
    mixed = torch.ops.mkldnn._linear_pointwise(blocks, _mixer(), None, "none", [], "")
    return mixed.view(rows.shape)


@cache
def _mixer() -> Tensor:
    matrix = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)
    return torch.ops.mkldnn._reorder_linear_weight(matrix, USUAL_ROWS * BLOCK)


def _has_vnni() -> bool:
    is_limited = "ONEDNN_MAX_CPU_ISA" in os.environ or "DNNL_MAX_CPU_ISA" in os.environ
    return bool(torch.cpu.get_capabilities().get("avx512_vnni")) and not is_limited


def _bytes(values: Tensor) -> Tensor:
    """Round to unsigned bytes, in which _ZERO stands for 0. `values` is overwritten."""
    return values.add_(_ROUNDER + _ZERO).view(torch.int32).to(torch.uint8)


def _reach(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=_TINY)


def _centre_and_spread(sample: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and spread. The few huge special tokens count no more than usual ones."""
    sizes = (sample - sample.mean(dim=0)).norm(dim=1, keepdim=True).clamp(min=_TINY)
    shares = (sizes.median() / sizes).clamp(max=1).square()
    centre = (shares * sample).sum(dim=0) / shares.sum()
    variance = (shares * (sample - centre).square()).mean(dim=0)
    # A channel that is quiet in the sample may not be so elsewhere.
    return centre, (variance + variance.median() + _TINY).sqrt()

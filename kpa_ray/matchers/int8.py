"""A matrix product in 8-bit integers that keeps its accuracy.

A transformer's activations have a few huge channels, which would leave no steps for the rest.
So each channel is centred and scaled, and blocks of channels are mixed by a Hadamard matrix; the
weights undo all three. Each token then gets a scale of its own, and sums of integers are exact,
so no token's result depends on another's.
"""

import torch
from scipy.linalg import hadamard
from torch import Tensor

BLOCK = 32
# oneDNN lays the weights out for a batch of about this many tokens.
USUAL_ROWS = 512

_TOP, _ZERO = 127, 128
_TINY = 1e-12


class Int8Product:
    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor) -> None:
        """`sample` has rows like those to come."""
        centre, spread = _centre_and_spread(sample)
        # Weights and activations each take half of a channel's size.
        scale = (spread / weight.square().mean(dim=0).sqrt().clamp(min=_TINY)).sqrt()
        self._factor, self._shift = 1 / scale, -centre / scale
        self._bias = bias + weight @ centre
        mixer = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)
        self._mixer = torch.ops.mkldnn._reorder_linear_weight(mixer, USUAL_ROWS)

        mixed = self._mix(weight * scale)
        # Without VNNI, two neighbouring products are added in 16 bits, and must not overflow.
        pairs = mixed[:, ::2] + mixed[:, 1::2]
        self._steps = torch.maximum(_reach(mixed), _reach(pairs))[:, 0] / _TOP
        whole = mixed.div_(self._steps[:, None]).round_().to(torch.int32).to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(whole, [USUAL_ROWS, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        mixed = self._mix(torch.addcmul(self._shift, rows, self._factor))
        steps = _reach(mixed) / _TOP
        # The cast rounds down. By way of int32, it is twice as quick.
        whole = mixed.mul_(1 / steps).add_(_ZERO + 0.5).to(torch.int32).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, _ZERO),
            *(self._weight, self._steps, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return torch.addcmul(self._bias, product, steps, out=product)

    def _mix(self, rows: Tensor) -> Tensor:
        blocks = rows.view(-1, BLOCK)
        mixed = torch.ops.mkldnn._linear_pointwise(blocks, self._mixer, None, "none", [], "")
        return mixed.view(rows.shape)


def _reach(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=_TINY)


def _centre_and_spread(sample: Tensor) -> tuple[Tensor, Tensor]:
    """A few special tokens are far larger than the rest, and count no more than a usual one."""
    sizes = (sample - sample.mean(dim=0)).norm(dim=1, keepdim=True).clamp(min=_TINY)
    shares = (sizes.median() / sizes).clamp(max=1).square()
    centre = (shares * sample).sum(dim=0) / shares.sum()
    variance = (shares * (sample - centre).square()).mean(dim=0)
    # A channel that is quiet in the sample may not be so elsewhere.
    return centre, (variance + variance.median() + _TINY).sqrt()

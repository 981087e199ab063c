"""The matrix product for scoring."""

import torch
from torch import Tensor, nn

# oneDNN lays the weights out for a batch of about this many tokens.
_USUAL_ROWS = 512


class Linear:
    """Some layers with one input, as one product, whose weights are packed once.

    torch's own product runs on MKL, which is slow on AMD processors, and packs at each call.
    """

    def __init__(self, *layers: nn.Linear, gelu: bool = False) -> None:
        self._weight = torch.cat([layer.weight.detach() for layer in layers])
        self._bias = torch.cat([layer.bias.detach() for layer in layers])
        self._gelu = gelu
        self._is_packed = self._weight.is_cpu and torch.backends.mkldnn.is_available()
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _USUAL_ROWS)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._is_packed:
            after = ("gelu", "none") if self._gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(
                rows, self._weight, self._bias, after[0], [], after[1]
            )
        product = nn.functional.linear(rows, self._weight, self._bias)
        return nn.functional.gelu(product) if self._gelu else product

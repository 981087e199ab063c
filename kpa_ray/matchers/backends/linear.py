"""The matrix product for scoring, in the number format that suits the hardware."""

import logging
import os
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from kpa_ray.errors import KpaError, quoted
from kpa_ray.matchers.backends.int8 import BLOCK, USUAL_ROWS, Int8Product

logger = logging.getLogger(__name__)

Product = Callable[[Tensor], Tensor]

# A short format gains nothing on a narrower layer, and int8 cannot be fitted to fewer rows.
LEAST_WIDTH, _LEAST_SAMPLE = 256, 64
# With AVX-512 but no VNNI, int8 is little quicker than fp32, and does not repay the rounding of
# a narrower layer's input.
_LEAST_WIDTH_ON_SKYLAKE = 512
# Of a product's spread. Sound layers stay far below it.
_MOST_ERROR = 0.05


def scoring_dtype(device: torch.device, may_use_int8: bool) -> torch.dtype:
    wanted = os.environ.get("KPA_RAY_PRECISION") or "auto"
    if wanted not in ("auto", "fp32"):
        raise KpaError(f"KPA_RAY_PRECISION is {quoted(wanted)}. Set it to auto or fp32.")
    if wanted == "auto" and device.type != "cpu":
        return torch.float16
    if wanted == "fp32" or not torch.backends.mkldnn.is_available():
        return torch.float32
    if may_use_int8 and torch.cpu.get_capabilities().get("avx2"):
        return torch.int8
    return torch.bfloat16 if cpu_has_bf16() else torch.float32


def cpu_has_bf16() -> bool:
    """Whether the CPU has native bf16. Emulated, it is several times slower than fp32."""
    return _cpu_has("avx512_bf16", "amx_bf16")


def int8_pays(width: int) -> bool:
    is_like_skylake = _cpu_has("avx512_f") and not _cpu_has("avx512_vnni", "avx_vnni")
    return width >= _LEAST_WIDTH_ON_SKYLAKE or not is_like_skylake


def _cpu_has(*features: str) -> bool:
    return any(map(torch.cpu.get_capabilities().get, features))


class Linear:
    """Runs linear layers that share an input as one fast product, calibrated on the first call."""

    def __init__(self, *layers: nn.Linear, dtype: torch.dtype, gelu: bool = False) -> None:
        self._layers, self._dtype, self._gelu = layers, dtype, gelu
        self._product: Product | None = None

    def __call__(self, rows: Tensor) -> Tensor:
        if self._product is None:
            weights = [layer.weight for layer in self._layers]
            weight = torch.cat(weights) if weights[1:] else weights[0]
            bias = torch.cat([layer.bias for layer in self._layers])
            self._product, self._layers = best_product(weight, bias, rows, self._dtype), ()
        result = self._product(rows)
        return torch.ops.aten.gelu_(result) if self._gelu else result


def best_product(weight: Tensor, bias: Tensor, sample: Tensor, dtype: torch.dtype) -> Product:
    """The quickest way to apply a layer. It stays in fp32 if int8 or bf16 does not suit it."""
    if dtype != torch.float16 and weight.is_cpu and torch.backends.mkldnn.is_available():
        try:
            return _onednn_product(weight, bias, sample, dtype)
        except (AttributeError, RuntimeError, TypeError):
            _warn_of_fallback()
    dtype = dtype if dtype == torch.float16 else torch.float32
    weight, bias = weight.to(dtype, copy=True), bias.to(dtype)
    return lambda rows: nn.functional.linear(rows.to(dtype), weight, bias)


def _onednn_product(weight: Tensor, bias: Tensor, sample: Tensor, dtype: torch.dtype) -> Product:
    """Build the product on oneDNN and try it once, as torch may change these private operators."""
    width = weight.shape[1]
    if width < LEAST_WIDTH:
        dtype = torch.float32
    if dtype == torch.int8:
        if int8_pays(min(weight.shape)) and not width % BLOCK and len(sample) >= _LEAST_SAMPLE:
            product = Int8Product(weight, bias, sample)
            rows = sample[:: len(sample) // _LEAST_SAMPLE]
            exact = nn.functional.linear(rows, weight, bias)
            if (product(rows) - exact).norm() <= _MOST_ERROR * (exact - exact.mean(dim=0)).norm():
                return product
        dtype = torch.float32
    # torch's own product runs on MKL, which is slow on AMD processors, and packs at each call.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), USUAL_ROWS)

    def multiply(rows: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows.to(dtype), packed, bias, "none", [], "")

    multiply(sample[:1])
    return multiply


@cache
def _warn_of_fallback() -> None:
    logger.warning(
        "torch %s lacks the operators that kpa-ray is tuned for, so scoring is slower. "
        "constraints.txt names a version that has them.",
        torch.__version__,
    )

"""kpa-ray's side of the scoring benchmark, and the processor's own limit."""

import time
from pathlib import Path

import torch
from torch import Tensor

import kpa_ray
from benchmarks.speed.work import Result, Work
from kpa_ray.matchers.backends import linear

_PEAK_SHAPE = 2048, 768, 3072


def score(model: str | Path, work: Work) -> Result:
    """Through the public function. The warm-up shares no text with the work."""
    operations = _count_operations()
    loaded = kpa_ray.load(model)
    kpa_ray.match(["Warm up the kernels"], ["The kernels should be warm"], loaded)
    operations.clear()
    start = time.perf_counter()
    pairs = kpa_ray.match(work.arguments, work.key_points, loaded).pairs
    result = Result(time.perf_counter() - start, sum(operations))
    for arg_id, own in pairs.groupby("arg_id"):
        result.scores[str(arg_id)] = dict(zip(own["key_point_id"], own["score"], strict=True))
    return result


def peak(dtype: str) -> float:
    """Operations a second in oneDNN's bare product of large matrices, at its best."""
    rows, width, outputs = _PEAK_SHAPE
    first, second = torch.randn(rows, width), torch.randn(outputs, width)
    if dtype == "int8":
        packed = torch.ops.onednn.qlinear_prepack(second.to(torch.int8), [rows, width])
        scales = torch.ones(outputs), torch.zeros(outputs, dtype=torch.long)
        product, weights = torch.ops.onednn.qlinear_pointwise, (packed, *scales, None)
        inputs = first.abs().to(torch.uint8), 1.0, 0, *weights, 1.0, 0, torch.float32
    else:
        first, second = (each.to(getattr(torch, dtype)) for each in (first, second))
        product = torch.ops.mkldnn._linear_pointwise
        inputs = first, torch.ops.mkldnn._reorder_linear_weight(second, rows), None  # type: ignore[assignment]

    def seconds() -> float:
        start = time.perf_counter()
        product(*inputs, "none", [], "")
        return time.perf_counter() - start

    return 2 * rows * width * outputs / min(seconds() for _ in range(30))


def _count_operations() -> list[int]:
    """From now on, each product of a loaded encoder adds its operations to the list."""
    counts: list[int] = []
    uncounted = linear.best_product

    def counted(weight: Tensor, bias: Tensor, sample: Tensor, dtype: torch.dtype) -> linear.Product:
        product, size = uncounted(weight, bias, sample, dtype), weight.numel()

        def run(rows: Tensor) -> Tensor:
            counts.append(2 * len(rows) * size)
            return product(rows)

        return run

    linear.best_product = counted
    return counts

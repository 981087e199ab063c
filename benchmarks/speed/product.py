"""kpa-ray's side of the scoring benchmark, and the processor's own limit."""

import time
from pathlib import Path

import kpa_ray
from benchmarks.speed.work import Result, Work
from kpa_ray.matchers import linear


def score(model: str | Path, work: Work, exhaustive: bool = False) -> Result:
    """Through the public function. The warm-up shares no text with the work."""
    loaded = kpa_ray.load(model, exhaustive=exhaustive)
    kpa_ray.match(["Warm up the kernels"], ["The kernels should be warm"], loaded)
    operations = 0

    def count(layer: linear.Product, rows: int) -> None:
        nonlocal operations
        operations += 2 * rows * layer.size

    start = time.perf_counter()
    pairs = kpa_ray.match(work.arguments, work.key_points, loaded).pairs
    result = Result(time.perf_counter() - start, operations)
    for arg_id, own in pairs.groupby("arg_id"):
        result.scores[str(arg_id)] = dict(zip(own["key_point_id"], own["score"], strict=True))
    return result

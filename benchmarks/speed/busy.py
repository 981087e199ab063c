"""How much of its speed `fast` keeps while another program takes a core."""

import time
from functools import partial
from pathlib import Path

import kpa_ray
from benchmarks.runner import alone, busy_process
from benchmarks.speed.work import argkp_work
from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.scoring import score_groups

_CALL_SIZES = 16, 1


def beside_a_busy_process(argkp: Path) -> list[str]:
    rates = {size: alone(partial(_rates, argkp, size))[0] for size in _CALL_SIZES}
    return [
        f"`fast` in calls of {size}: {idle:.0f} arguments a second when idle, and {busy:.0f} "
        f"beside a busy process: {busy / idle:.0%}"
        for size, (idle, busy) in rates.items()
    ]


def _rates(argkp: Path, size: int) -> tuple[float, float]:
    matcher = kpa_ray.load("fast").matcher
    calls = [
        Group(group.arguments[start : start + size], group.key_points, group.topic)
        for group in argkp_work(argkp, "train").pairing().groups()
        for start in range(0, len(group.arguments), size)
    ]

    def rate(own: list[Group]) -> float:
        start = time.perf_counter()
        for call in own:
            score_groups(matcher, [call])
        return sum(len(call.arguments) for call in own) / (time.perf_counter() - start)

    rate(calls[::3])
    idle = rate(calls[1::3])
    with busy_process():
        return idle, rate(calls[2::3])

"""Finding the row that kills a worker: an actor that notes what each worker was scoring."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import ray

from kpa_ray.runtime import cluster


@dataclass
class History:
    """Of one batch of rows that has not been finished yet."""

    attempts: int = 0
    # How often a worker died while it had just this row.
    deaths: Counter[int] = field(default_factory=Counter)
    # The row that the last attempt died on, if it went row by row.
    last_row: int | None = None


class CrashLog:
    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._rows: dict[str, int | None] = {}

    def begin(self, batch: str) -> History:
        history = self._histories.setdefault(batch, History())
        history.attempts += 1
        history.last_row = self._rows.pop(batch, None)
        if history.last_row is not None:
            history.deaths[history.last_row] += 1
        return history

    def note(self, batch: str, row: int | None) -> None:
        self._rows[batch] = row

    def end(self, batch: str) -> None:
        self._histories.pop(batch, None)
        self._rows.pop(batch, None)


def new_crash_log() -> Any:
    return ray.remote(num_cpus=0, label_selector=cluster.on_this_node())(CrashLog).remote()

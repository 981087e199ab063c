"""Running batches too small for lanes: on all threads, or on half while the cores are crowded.

Beside one busy program on two cores, one thread reads a short text three times as fast as two.
On idle cores it is a quarter slower.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch

from kpa_ray.matchers.backends.lanes import Item, Result, on_half_the_threads

# Long enough for Windows, which counts a thread's time in steps of 16 ms.
_TRIAL_SECONDS = 0.2
_LEAST_RUNNING_SHARE = 0.7
_SECONDS_BETWEEN_TRIALS = 3.0


@dataclass
class Crowding:
    """Whether the thread that shares out the work is kept waiting. Only time at work counts."""

    seconds_to_next_trial: float = 0.0
    trial_seconds: float = 0.0
    running_seconds: float = 0.0

    def run(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        for item in items:
            start, running = time.perf_counter(), time.thread_time()
            if self.seconds_to_next_trial > 0 and torch.get_num_threads() > 1:
                result = on_half_the_threads(work, item)
                self.seconds_to_next_trial -= time.perf_counter() - start
            else:
                result = work(item)
                self.record(time.perf_counter() - start, time.thread_time() - running)
            yield result

    def record(self, seconds: float, running_seconds: float) -> None:
        self.trial_seconds += seconds
        self.running_seconds += running_seconds
        if self.trial_seconds >= _TRIAL_SECONDS:
            if self.running_seconds < _LEAST_RUNNING_SHARE * self.trial_seconds:
                self.seconds_to_next_trial = _SECONDS_BETWEEN_TRIALS
            self.trial_seconds = self.running_seconds = 0.0


# The cores are the same for every encoder of a process.
in_turn = Crowding().run

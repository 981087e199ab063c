"""Running batches side by side, each on a core of its own.

Threads that share one product wait for each other hundreds of times a batch, so all go at the
pace of the one whose core is busy with another program. In lanes, that one takes fewer batches.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from threading import Barrier
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would queue for Python's interpreter lock. Further cores are shared out among these.
_MOST_LANES = 8


def count_lanes() -> int:
    return min(torch.get_num_threads(), _MOST_LANES)


def in_lanes(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results as they come, without gradients. Little is queued, so a caller can cut in."""
    lanes, waiting = count_lanes(), iter(items)
    pool, work = _pool(lanes, torch.get_num_threads()), torch.inference_mode()(work)
    running = {pool.submit(work, item) for item in islice(waiting, lanes + 1)}
    try:
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(work, item) for item in islice(waiting, len(done))}
            yield from (future.result() for future in done)
    finally:
        for future in running:
            future.cancel()


def on_half_the_threads(work: Callable[[Item], Result], item: Item) -> Result:
    """In a lane, because changing the caller's own number of threads would reach other threads."""
    return _pool(2, torch.get_num_threads()).submit(torch.inference_mode()(work), item).result()


@cache
def _pool(lanes: int, threads: int) -> ThreadPoolExecutor:
    all_started = Barrier(lanes)

    def start(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo this
        torch.set_num_threads(threads // lanes)
        all_started.wait()

    pool = ThreadPoolExecutor(lanes, "kpa-ray-lane")
    list(pool.map(start, range(lanes)))
    torch.set_num_threads(threads)  # the latest number is also that of threads yet to start
    return pool

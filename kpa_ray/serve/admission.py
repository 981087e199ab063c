"""The bounded queue: which requests are taken on, and which are told to come back."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kpa_ray.serve.chunks import is_small
from kpa_ray.serve.problems import Problem
from kpa_ray.serve.settings import Limits

# How far back, in time spent working, the measure of speed looks.
_MEMORY_SECONDS = 30
_LONGEST_RETRY_SECONDS = 60


class Admission:
    """Bounds the requests by number, and their work by the time it should take.

    Requests share the scorers. Without the second bound, a few dozen large ones would all be
    half done when they time out.
    """

    def __init__(
        self, limits: Limits, batch_tokens: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._limits = limits
        self._batch_tokens = batch_tokens
        self._clock = clock
        self.requests = 0
        self.tokens = 0
        self.is_closed = False
        self._done_tokens = self._busy_seconds = self._counted_until = 0.0

    def check_room(self) -> None:
        if self.is_closed:
            raise Problem("unavailable", "The service is stopping.")
        if self.requests >= self._limits.queued_requests:
            raise self._overloaded(self._seconds_for(self.tokens) / self.requests)

    @contextmanager
    def place(self, tokens: int) -> Iterator[Callable[[int], None]]:
        """Hold a place in the queue. Yields a function to call with the tokens that get scored."""
        self.check_room()
        allowed = self._limits.timeout_seconds / 2
        if not is_small(tokens, self._batch_tokens) and self._seconds_for(self.tokens) > allowed:
            raise self._overloaded(self._seconds_for(self.tokens) - allowed)
        left = tokens

        def advance(scored: int) -> None:
            nonlocal left
            self._count_time()
            self._done_tokens += scored
            self.tokens -= min(scored, left)
            left -= min(scored, left)

        self._count_time()
        self.requests += 1
        self.tokens += tokens
        try:
            yield advance
        finally:
            self._count_time()
            self.requests -= 1
            self.tokens -= left

    def _count_time(self) -> None:
        now = self._clock()
        busy = now - self._counted_until if self.requests else 0
        kept = math.exp(-busy / _MEMORY_SECONDS)
        self._busy_seconds = kept * self._busy_seconds + (1 - kept) * _MEMORY_SECONDS
        self._done_tokens *= kept
        self._counted_until = now

    def _seconds_for(self, tokens: int) -> float:
        """Small requests say little about speed. Until there is more, a batch takes a second."""
        if self._done_tokens < self._batch_tokens / 2:
            return tokens / self._batch_tokens
        return tokens * self._busy_seconds / self._done_tokens

    def _overloaded(self, seconds: float) -> Problem:
        wait = min(max(1, math.ceil(seconds)), _LONGEST_RETRY_SECONDS)
        return Problem("overloaded", headers={"retry-after": str(wait)})

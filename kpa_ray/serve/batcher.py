"""Joining the chunks of many requests into batches, for the one thread that scores."""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from kpa_ray.matchers.encoders.between_batches import between_batches
from kpa_ray.matchers.protocol import Matcher, Scores
from kpa_ray.serve.chunks import Batch, Chunk, is_small

logger = logging.getLogger("ray.serve")

# Small work that goes ahead may itself take long, and then lets other work pass.
_MOST_NESTED = 3


class ScoringFailed(Exception):
    """Names only the kind of the cause, whose message may quote a user's text."""


class _Unwanted(Exception):
    """Nobody waits for the batch any more."""


@dataclass(frozen=True)
class ScoredChunk:
    scores: list[Scores]
    waited_seconds: float
    batch: Batch | None


@dataclass(frozen=True)
class _Waiting:
    chunk: Chunk
    future: Future[ScoredChunk] = field(default_factory=Future)
    since: float = field(default_factory=time.monotonic)


class Batcher:
    """Requests take turns, and a batch is whatever waits when the last one ends.

    Unlike `serve.batch`, it takes chunks of any size, stops work that is cancelled, and fails
    only the chunk that is at fault.
    """

    def __init__(self, load: Callable[[], Matcher], batch_tokens: int) -> None:
        self._batch_tokens = batch_tokens
        self._queues: dict[str, deque[_Waiting]] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        # When the model last got somewhere. None while it has nothing to do.
        self.progressed_at: float | None = None
        # When it last scored a batch. None if it has failed since.
        self.answered_at: float | None = None
        loaded: Future[None] = Future()
        threading.Thread(target=self._run, args=(load, loaded), name="scoring", daemon=True).start()
        loaded.result()

    def submit(self, request: str, chunk: Chunk) -> Future[ScoredChunk]:
        """Cancelling the future drops the chunk."""
        waiting = _Waiting(chunk)
        with self._changed:
            self._queues.setdefault(request, deque()).append(waiting)
            self._changed.notify()
        return waiting.future

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _run(self, load: Callable[[], Matcher], loaded: Future[None]) -> None:
        """Each thread that computes gets an OpenMP team of its own. With a second team, threads
        outnumber the cores and sleep between operations, which makes scoring a fifth slower."""
        try:
            self._matcher = load()
        except Exception as error:
            loaded.set_exception(error)
        else:
            loaded.set_result(None)
            self._work()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queues or self._is_closed)
                if self._is_closed:
                    return
            self.progressed_at = time.monotonic()
            self._score(self._take(self._batch_tokens))
            self.progressed_at = None

    def _take(self, budget: int, ahead_of: int | None = None) -> list[_Waiting]:
        """One chunk of each request in turn, as far as they fit. The first always does."""
        batch: list[_Waiting] = []
        with self._changed:
            for request, queue in list(self._queues.items()):
                while queue and queue[0].future.cancelled():
                    queue.popleft()
                if queue:
                    tokens = queue[0].chunk.tokens
                    may_pass = ahead_of is None or is_small(tokens, ahead_of)
                    if not may_pass or (batch and tokens > budget):
                        continue
                    batch.append(queue.popleft())
                    budget -= tokens
                del self._queues[request]
                if queue:
                    self._queues[request] = queue
        return batch

    def _score(self, batch: Sequence[_Waiting], depth: int = 0) -> None:
        batch = [waiting for waiting in batch if not waiting.future.cancelled()]
        if not batch:
            return
        start = time.monotonic()
        groups = [group for waiting in batch for group in waiting.chunk.groups]
        size = Batch(
            len(batch),
            sum(len(group.arguments) for group in groups),
            sum(waiting.chunk.tokens for waiting in batch),
        )
        read = 0

        def on_batch_done(tokens: int) -> None:
            nonlocal read
            read += tokens
            self.progressed_at = time.monotonic()
            if all(waiting.future.cancelled() for waiting in batch):
                raise _Unwanted
            # Work that proves larger than its estimate gives way to more.
            weight = max(size.tokens, read // 4)
            if depth < _MOST_NESTED and self._queues:
                self._score(self._take(self._batch_tokens // 8, ahead_of=weight), depth + 1)

        try:
            with between_batches(on_batch_done):
                results = iter([_lean(scores) for scores in self._matcher.score(groups)])
        except _Unwanted:
            return
        except Exception as error:
            failure = _logged(error)
        else:
            self.answered_at = time.monotonic()
            for waiting in batch:
                scores = list(islice(results, len(waiting.chunk.groups)))
                scored = ScoredChunk(
                    scores, start - waiting.since, size if waiting is batch[0] else None
                )
                with suppress(InvalidStateError):
                    waiting.future.set_result(scored)
            return
        self.answered_at = None
        if len(batch) == 1:
            with suppress(InvalidStateError):
                batch[0].future.set_exception(failure)
        else:
            for waiting in batch:
                self._score([waiting], depth)


def _lean(scores: Scores) -> Scores:
    if not np.isfinite(scores.values).all():
        raise FloatingPointError
    return replace(scores, evidence=scores.values, structure=None, vectors=None)


def _logged(error: Exception) -> ScoringFailed:
    kind, frames = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    logger.error("Scoring failed with %s:\n%s", kind, frames)
    return ScoringFailed(kind)

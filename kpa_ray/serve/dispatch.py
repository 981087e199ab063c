"""Getting a request's chunks scored: a few at a time, all by one model, in spite of failures."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.protocol import Scores
from kpa_ray.serve.admission import Admission
from kpa_ray.serve.batcher import ScoringFailed
from kpa_ray.serve.chunks import Chunk, Chunker, Identity, Reply
from kpa_ray.serve.metrics import Metrics
from kpa_ray.serve.problems import Problem

logger = logging.getLogger("ray.serve")

_IDENTIFY_SECONDS = 5
# A chunk that has lost three replicas may be what killed them.
_ATTEMPTS = 3
# During a switch of models, how often a chunk looks for a replica with its request's model.
_SEARCHES, _SEARCH_SECONDS = 20, 0.05


class _ModelGone(Exception):
    """The model that scored a request's first chunks has been replaced."""


class Dispatcher:
    def __init__(
        self,
        scorers: Any,
        chunker: Chunker,
        admission: Admission,
        metrics: Metrics,
        window: int,
        timeout_seconds: float,
    ) -> None:
        """`window` is the most chunks that one request has with the scorers at a time."""
        self._score, self._identify = scorers.score, scorers.identify
        self._chunker, self._admission, self._metrics = chunker, admission, metrics
        self._window, self._timeout_seconds = window, timeout_seconds

    async def identify(self) -> Identity:
        try:
            async with asyncio.timeout(_IDENTIFY_SECONDS):
                return await self._call(self._identify)
        except (TimeoutError, Problem):
            raise Problem("unavailable") from None

    async def score(self, groups: Sequence[Group]) -> tuple[Identity, list[Scores]]:
        if not groups:
            return await self.identify(), []
        chunks = self._chunker.split(groups)
        with self._admission.place(sum(chunk.tokens for chunk in chunks)) as advance:
            try:
                async with asyncio.timeout(self._timeout_seconds):
                    replies = await self._by_one_model(chunks, advance)
            except TimeoutError:
                raise Problem(
                    "timeout",
                    f"Scoring took more than {self._timeout_seconds:g} seconds, and was given up. "
                    "Send fewer arguments at a time, or try again later.",
                ) from None
        pieces: list[list[Scores]] = [[] for _ in groups]
        for chunk, reply in zip(chunks, replies, strict=True):
            for owner, scores in zip(chunk.owners, reply.scores or (), strict=True):
                pieces[owner].append(scores)
        return replies[0].model, [p[0] if len(p) == 1 else Scores.stack(p) for p in pieces]

    async def _by_one_model(
        self, chunks: Sequence[Chunk], advance: Callable[[int], None]
    ) -> list[Reply]:
        while True:
            try:
                return await self._send_all(chunks, advance)
            except _ModelGone:
                continue

    async def _send_all(
        self, chunks: Sequence[Chunk], advance: Callable[[int], None]
    ) -> list[Reply]:
        request = uuid.uuid4().hex
        unsent = iter(enumerate(chunks))
        replies: dict[int, Reply] = {}
        fingerprint: str | None = None

        async def send(chunk: Chunk) -> Reply:
            nonlocal fingerprint
            for _ in range(_SEARCHES):
                reply: Reply = await self._call(self._score, request, chunk, fingerprint)
                self._metrics.count_reply(reply)
                fingerprint = fingerprint or reply.model.fingerprint
                if reply.model.fingerprint == fingerprint:
                    return reply
                await asyncio.sleep(_SEARCH_SECONDS)
            raise _ModelGone

        async def keep_sending() -> None:
            for index, chunk in unsent:
                replies[index] = await send(chunk)
                advance(chunk.tokens)

        try:
            async with asyncio.TaskGroup() as senders:
                for _ in range(min(self._window, len(chunks))):
                    senders.create_task(keep_sending())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [replies[index] for index in range(len(chunks))]

    async def _call(self, method: Any, *arguments: Any) -> Any:
        for _ in range(_ATTEMPTS):
            response = method.remote(*arguments)
            try:
                return await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except ScoringFailed as error:
                kind = getattr(error, "cause", error)
                raise Problem("internal", f"The model failed on this request: {kind}.") from None
            except Exception as error:
                # A replica that dies shows as any of several errors, of Ray's or of gRPC's.
                logger.warning("A scorer did not answer: %s.", type(error).__name__)
        raise Problem("unavailable")

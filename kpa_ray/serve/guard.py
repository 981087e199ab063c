"""What a request passes before it is parsed: the key, the queue and the size of its body."""

import asyncio
import logging
import time
import traceback
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kpa_ray.serve.access import ApiKey
from kpa_ray.serve.admission import Admission
from kpa_ray.serve.metrics import Metrics
from kpa_ray.serve.problems import Problem
from kpa_ray.serve.settings import Limits

logger = logging.getLogger("ray.serve")

SCORING_ROUTES = "/v1/match", "/v1/score"
DOCS_FILES = "/docs/files"
_COUNTED_ROUTES = {*SCORING_ROUTES, "/health", "/info", "/metrics"}
# Load balancers and browsers send no key, and these tell nothing about the model.
_OPEN_ROUTES = {"/", "/health", "/docs", "/openapi.json"}
_STALL_SECONDS = 30
_CLIENT_LEFT = 499


@dataclass
class Guard:
    app: ASGIApp
    key: ApiKey | None
    limits: Limits
    admission: Admission
    metrics: Metrics
    _arriving_bytes: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        route = scope["path"].removeprefix(scope.get("root_path", ""))
        start, status = time.monotonic(), _CLIENT_LEFT

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._pass_on(route, scope, receive, send_and_note)
        except ClientDisconnect:
            pass
        except Exception as error:
            problem = error if isinstance(error, Problem) else _unexpected(error)
            if status == _CLIENT_LEFT:
                await problem.response()(scope, receive, send_and_note)
        finally:
            label = route if route in _COUNTED_ROUTES else "other"
            self.metrics.count_request(label, status, time.monotonic() - start)

    async def _pass_on(self, route: str, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        is_open = route in _OPEN_ROUTES or route.startswith(f"{DOCS_FILES}/")
        if self.key and not is_open and not self.key.accepts(headers.get(b"authorization", b"")):
            raise Problem("unauthorized", "Send the API key as `Authorization: Bearer KEY`.")
        if route not in SCORING_ROUTES or scope["method"] != "POST":
            return await self.app(scope, receive, send)

        self._check_size(int(headers.get(b"content-length", 0)))
        self.admission.check_room()
        unread = [{"type": "http.request", "body": await self._read(Request(scope, receive))}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # `curl -d` and others call any body a form.
        headers[b"content-type"] = b"application/json"
        return await self.app({**scope, "headers": list(headers.items())}, replay, send)

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.limits.timeout_seconds
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _STALL_SECONDS)) as timeout:
                async for part in request.stream():
                    self._check_size(len(body) + len(part))
                    body += part
                    self._arriving_bytes += len(part)
                    # A body that is still arriving holds no place in the queue, but takes memory.
                    if self._arriving_bytes > self.limits.queued_requests * self.limits.body_bytes:
                        raise Problem("overloaded")
                    timeout.reschedule(min(deadline, clock() + _STALL_SECONDS))
        except TimeoutError:
            raise Problem("request_timeout", headers={"connection": "close"}) from None
        finally:
            self._arriving_bytes -= len(body)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self.limits.body_bytes:
            raise Problem(
                "body_too_large",
                f"The body is over the limit of {self.limits.body_bytes:,} bytes. "
                "Send the arguments in parts: their scores stay the same.",
            )


def _unexpected(error: Exception) -> Problem:
    # The error's own message may quote a user's text.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return Problem("internal")

"""Gives the errors of Serve's own proxy the shape of ours."""

from dataclasses import dataclass

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kpa_ray.serve.problems import Code, Problem

_CODES: dict[int, Code] = {404: "not_found", 408: "timeout", 429: "overloaded", 503: "unavailable"}


def middleware() -> list[Middleware]:
    return [Middleware(_JsonErrors)]


@dataclass
class _JsonErrors:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # If the ingress dies, the proxy answers nothing, which its server would turn into a 500.
        instead: Code | None = "unavailable"

        async def send_unless_plain_error(message: Message) -> None:
            nonlocal instead
            if message["type"] == "http.response.start":
                kind = dict(message.get("headers", ())).get(b"content-type", b"")
                is_plain = kind.startswith(b"text/plain")
                instead = _CODES.get(message["status"]) if is_plain else None
            if instead is None:
                await send(message)

        try:
            await self.app(scope, receive, send_unless_plain_error)
        except UnicodeDecodeError:
            problem = Problem("bad_request", "A header is not UTF-8.", "headers")
            return await problem.response()(scope, receive, send)
        if instead:
            await Problem(instead).response()(scope, receive, send)
        return None

"""The one shape of an error, and the one table from its code to its status."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

Code = Literal[
    "bad_request",
    "unauthorized",
    "not_found",
    "method_not_allowed",
    "request_timeout",
    "body_too_large",
    "invalid_field",
    "overloaded",
    "internal",
    "unavailable",
    "timeout",
]

STATUSES: dict[Code, tuple[int, str]] = {
    "bad_request": (400, "The body is not JSON."),
    "unauthorized": (401, "The API key is missing or wrong."),
    "not_found": (404, "There is no such route."),
    "method_not_allowed": (405, "The route does not take this method."),
    "request_timeout": (408, "The request took too long to arrive."),
    "body_too_large": (413, "The body is over the limit."),
    "invalid_field": (422, "A field is missing, unknown, of the wrong type or over a limit."),
    "overloaded": (429, "The queue is full. Try again after Retry-After seconds."),
    "internal": (500, "The service failed on this request."),
    "unavailable": (503, "The model cannot answer now. Try again after Retry-After seconds."),
    "timeout": (504, "Scoring took too long, and was given up."),
}
CODES = {status: code for code, (status, _) in STATUSES.items()}


class Error(BaseModel):
    code: Code
    message: str
    field: str | None = Field(description="The part of the request that is at fault, if one is.")


class Failure(BaseModel):
    error: Error


class Problem(Exception):
    """A request that gets an error for an answer. Messages never quote a user's texts."""

    def __init__(
        self,
        code: Code,
        message: str | None = None,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.status, general = STATUSES[code]
        self.error = {"code": code, "message": message or general, "field": field}
        self.headers = {**_USUAL_HEADERS.get(code, {}), **(headers or {})}

    def response(self) -> Response:
        # json.dumps escapes a lone surrogate in a field's name, which UTF-8 could not carry.
        body = json.dumps({"error": self.error})
        return Response(body, self.status, self.headers, "application/json")


_USUAL_HEADERS = {
    "unauthorized": {"www-authenticate": "Bearer"},
    "overloaded": {"retry-after": "1"},
    "unavailable": {"retry-after": "2"},
}


def documented(*codes: Code) -> dict[int | str, dict[str, Any]]:
    """For a route's entry in the OpenAPI document."""
    return {STATUSES[c][0]: {"model": Failure, "description": STATUSES[c][1]} for c in codes}

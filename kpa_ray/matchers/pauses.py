"""Moments between an encoder's batches, at which its caller may do other work or give up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with the tokens just read. It may score with the same matcher, or raise to end the work.
OnPause = Callable[[int], None]

_on_pause: ContextVar[OnPause | None] = ContextVar("on_pause", default=None)


def pause(tokens: int) -> None:
    if on_pause := _on_pause.get():
        on_pause(tokens)


@contextmanager
def at_pauses(on_pause: OnPause) -> Iterator[None]:
    before = _on_pause.set(on_pause)
    try:
        yield
    finally:
        _on_pause.reset(before)

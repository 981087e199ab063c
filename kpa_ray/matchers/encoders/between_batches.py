"""Moments between an encoder's batches, at which its caller may do other work or give up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with the tokens just read. It may score with the same matcher, or raise to end the work.
OnBatchDone = Callable[[int], None]

_on_batch_done: ContextVar[OnBatchDone | None] = ContextVar("on_pause", default=None)


def batch_done(tokens: int) -> None:
    if on_batch_done := _on_batch_done.get():
        on_batch_done(tokens)


@contextmanager
def between_batches(on_batch_done: OnBatchDone) -> Iterator[None]:
    before = _on_batch_done.set(on_batch_done)
    try:
        yield
    finally:
        _on_batch_done.reset(before)

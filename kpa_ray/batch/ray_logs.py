"""Keeping what Ray says of its own workings off the terminal."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import ray

_STDERR = 2


@contextmanager
def quiet() -> Iterator[None]:
    """Ray Data's own log, in Ray's folder, still gets everything."""
    _spend_false_alarm()
    handlers = logging.getLogger("ray.data").handlers
    levels = {h: h.level for h in handlers if isinstance(h, logging.StreamHandler)}
    for handler in levels:
        handler.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for handler, level in levels.items():
            handler.setLevel(level)


class _Throwaway:
    def __init__(self, argument: object) -> None:
        pass


@cache
def _spend_false_alarm() -> None:
    """Once in a process, Ray's C++ core logs it as an error that an actor which may restart has
    arguments in the object store. Those of Ray Data always do, and it keeps them alive.

    No setting turns that off, so a throwaway actor provokes it while nobody listens.
    """
    actor = ray.remote(num_cpus=0, max_restarts=1)(_Throwaway)
    argument, stderr = ray.put({}), os.dup(_STDERR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        handle = actor.remote(argument)
    finally:
        os.dup2(stderr, _STDERR)
        os.close(stderr)
    ray.kill(handle)

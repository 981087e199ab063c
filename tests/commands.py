"""Running kpa-ray in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        timeout=500,
    )


def kpa_ray(*arguments, **environment):
    return python("-m", "kpa_ray", *arguments, **environment)


@contextmanager
def running(*arguments, **environment):
    """kpa-ray in the background, with both of its streams in `stdout`."""
    process = subprocess.Popen(
        [sys.executable, "-m", "kpa_ray", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        # A test run that was started in the background would hand down an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"It ended without {text!r}:\n{''.join(lines)}")


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} seconds."
        time.sleep(0.1)
    return result

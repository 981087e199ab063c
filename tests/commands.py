"""Running kpa-ray in a process of its own."""

import os
import subprocess
import sys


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

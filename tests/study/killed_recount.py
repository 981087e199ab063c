"""Kills a recount of a copy of a study at its first change to a file, its second, and so on.

The copies are left beside the study, as 1, 2, 3. The last one's recount has ended by itself.
"""

import os
import shutil
import signal
import sqlite3
import sys
from itertools import count
from pathlib import Path

from kpa_ray import recount

CHANGES = "os.rename", "os.remove", "os.mkdir", "os.rmdir"


def recount_until(folder, last_step, wave):
    steps, connect = count(1), sqlite3.connect

    def step(*_):
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA cache_size = 0")  # so that a transaction is half on the disk
        database.set_trace_callback(lambda sql: sql.startswith(("DELETE", "COMMIT")) and step())
        return database

    sqlite3.connect = traced
    sys.addaudithook(lambda event, _: event in CHANGES and step())
    recount(folder, threshold=0.4, by="area", add=wave)


def main(study, wave):
    recount(shutil.copytree(study, study.with_name("warm-up")), add=wave)
    for last_step in count(1):
        copy = shutil.copytree(study, study.with_name(str(last_step)))
        if not (child := os.fork()):
            recount_until(copy, last_step, wave)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            return status
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))

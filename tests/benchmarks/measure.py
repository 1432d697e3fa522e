"""Times whole processes, in alternating pairs, so that both sides meet the same machine."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

BARE_PYTHON = [sys.executable, "-I", "-S", "-c", "pass"]


class Result(NamedTuple):
    name: str
    value: float
    goal: float
    unit: str
    detail: str


def timed(command, stdin=b"", **options):
    """Seconds from start to exit, and the output."""
    start = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, check=True, **options)
    return time.perf_counter() - start, done.stdout


def ratio(name, goal, ours, yardstick, runs):
    """`ours` and `yardstick` take the run's number, and return seconds. The ratio is of medians."""
    pairs = [(ours(run), yardstick(run)) for run in range(runs)]
    mine, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    return Result(
        name, mine / theirs, goal, "times", f"{mine * 1e3:,.1f} ms / {theirs * 1e3:,.1f} ms"
    )


def bare_python(_):
    return timed(BARE_PYTHON, env={})[0]


def peak_megabytes(command, **options):
    """Started through a small process, since a child's peak begins at its parent's size."""
    launcher = """import os, sys
child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
print(os.wait4(child, 0)[2][2])"""
    output = timed([sys.executable, "-I", "-S", "-c", launcher, *command], **options)[1]
    *printed, peak = output.splitlines()
    return int(peak) / (1e6 if os.uname().sysname == "Darwin" else 1e6 / 1024), b"".join(printed)

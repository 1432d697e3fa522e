"""Times whole processes, in alternating pairs, so that both sides meet the same machine."""

import statistics
import subprocess
import sys
import time
from typing import NamedTuple

BARE_PYTHON = [sys.executable, "-I", "-S", "-c", "pass"]


class Result(NamedTuple):
    name: str
    value: float
    goal: float | None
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
    """The most that a command and its children held at once, and its output.

    Their sum is sampled. The kernel's exact peak for the largest covers what sampling misses.
    """
    # Started through a small process, since a child's peak begins at its parent's size.
    launcher = """import os, sys
child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss)
sys.exit(bool(status))"""
    arguments, together = [sys.executable, "-I", "-S", "-c", launcher, *command], 0
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, process_group=0, **options) as process:
        while process.poll() is None:
            listing = subprocess.check_output(["ps", "-axo", "pid=,pgid=,rss="]).splitlines()
            rows = (map(int, line.split()) for line in listing)
            together = max(
                together, sum(rss for pid, group, rss in rows if group == process.pid != pid)
            )
            time.sleep(0.1)
        *printed, peak = process.stdout.read().splitlines()
    assert process.returncode == 0, printed
    largest = int(peak) / (1024 if sys.platform == "darwin" else 1)
    return max(together, largest) * 1024 / 1e6, b"".join(printed)

"""The processes of the soak. In its PID namespace, there are no others to see or to signal."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    megabytes: float
    threads: int
    files: int


def living():
    """The command line of each, but for the soak itself and its shell."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (folder / "cmdline").read_text().replace("\0", " ")
            if words and int(folder.name) not in (1, os.getpid()):
                found[int(folder.name)] = words
    return found


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def sample(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split()[:2] for line in lines if line.startswith(("VmRSS", "Threads")))
    files = len(os.listdir(f"/proc/{pid}/fd"))
    return Sample(int(status["VmRSS:"]) / 1024, int(status["Threads:"]), files)

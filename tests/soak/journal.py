"""What the soak did and what it was told, to hold the machines to afterwards."""

import itertools
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Session:
    machine: object
    transcript: object
    marks: list = field(default_factory=list)
    """One for each record in the file."""
    is_announced: bool = False
    """A hook named it when lorelog had somewhere to note that."""


@dataclass
class Save:
    mark: str
    machine: object
    reaches: list
    outcome: str = "killed"
    """Or `acknowledged`, or `refused`."""


class Journal:
    def __init__(self):
        self.sessions, self.saves, self.erased = [], [], []
        self.counts, self.errors = Counter(), Counter()
        self.hook_seconds, self.samples = [], []
        self.faults = defaultdict(list)
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._began = time.monotonic()

    def mark(self):
        return f"mark{next(self._numbers):06}"

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def error(self, code):
        with self._lock:
            self.errors[code] += 1

    def fault(self, check, detail):
        with self._lock:
            self.faults[check].append(f"at {time.monotonic() - self._began:.0f} s: {detail}")

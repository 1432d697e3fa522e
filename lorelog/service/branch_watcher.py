"""Asks Git about branches on a thread of its own, so that no hook waits for a process."""

import threading
from collections.abc import Iterable

from lorelog import faults
from lorelog.recall import branches
from lorelog.recall.branches import Offshoot

_MOST_VERDICTS = 1_000
_MOST_WATCHED = 16


class BranchWatcher:
    """Any number of threads may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._verdicts: dict[Offshoot, tuple[object, bool]] = {}
        self._waiting: dict[Offshoot, None] = {}
        self._running = False

    def is_merged(self, offshoot: Offshoot) -> bool | None:
        """Never False unless Git has said so since the refs last moved. `catch_up` asks it."""
        stamp, merged = self._verdicts.get(offshoot, (None, False))
        if stamp == branches.stamp_of(offshoot):
            return merged
        with self._lock:
            self._waiting[offshoot] = None
        return True if merged or branches.seems_merged(offshoot) else None

    def catch_up(self, expected: Iterable[Offshoot] = ()) -> None:
        """Have Git asked about what was unknown, may be merged by now, or is `expected` soon."""
        unmerged = [offshoot for offshoot, last in self._verdicts.copy().items() if not last[1]]
        for offshoot in (*expected, *unmerged[-_MOST_WATCHED:]):
            self.is_merged(offshoot)
        with self._lock:
            if self._waiting and not self._running:
                self._running = True
                threading.Thread(target=self._work, name="branches", daemon=True).start()

    def _work(self) -> None:
        while offshoot := self._next():
            try:
                if len(self._verdicts) >= _MOST_VERDICTS:
                    self._verdicts.clear()
                stamp = branches.stamp_of(offshoot)
                self._verdicts[offshoot] = (stamp, branches.is_merged(offshoot))
            except Exception as error:  # noqa: BLE001 - the label stays undecided
                faults.log_failure("asking Git about a branch", error)

    def _next(self) -> Offshoot | None:
        with self._lock:
            self._running = bool(self._waiting)
            if offshoot := next(iter(self._waiting), None):
                del self._waiting[offshoot]
            return offshoot

"""Asks Git about branches on a thread of its own, so that no hook waits for a process."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from lorelog.recall import branches
from lorelog.recall.branches import BranchRef
from lorelog.store import failure_log

_MOST_VERDICTS = 1_000
_MOST_WATCHED = 16


class BranchWatcher:
    """Caches whether Git branches are merged. Any number of threads may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._verdicts: dict[BranchRef, tuple[object, bool]] = {}
        self._waiting: dict[BranchRef, None] = {}
        self._git = ThreadPoolExecutor(1, "branches")

    def is_merged(self, branch_ref: BranchRef) -> bool | None:
        """Whether the branch is merged, by the cache, or None until `catch_up` has asked Git.

        The result is never False unless Git has said so since the refs last moved.
        """
        stamp, merged = self._verdicts.get(branch_ref, (None, False))
        if stamp == branches.stamp_of(branch_ref):
            return merged
        with self._lock:
            self._waiting[branch_ref] = None
        return True if merged or branches.seems_merged(branch_ref) else None

    def catch_up(self, expected: Iterable[BranchRef] = ()) -> None:
        """Queue Git checks of the branches that are undecided, unmerged or `expected` soon."""
        unmerged = [branch_ref for branch_ref, last in self._verdicts.copy().items() if not last[1]]
        for branch_ref in (*expected, *unmerged[-_MOST_WATCHED:]):
            self.is_merged(branch_ref)
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        for branch_ref in waiting:
            self._git.submit(self._ask_git, branch_ref)

    def close(self) -> None:
        self._git.shutdown(wait=False, cancel_futures=True)

    def _ask_git(self, branch_ref: BranchRef) -> None:
        try:
            if len(self._verdicts) >= _MOST_VERDICTS:
                self._verdicts.clear()
            stamp = branches.stamp_of(branch_ref)
            if stamp != self._verdicts.get(branch_ref, (None,))[0]:
                self._verdicts[branch_ref] = (stamp, branches.is_merged(branch_ref))
        except Exception as error:  # noqa: BLE001 - the label stays undecided
            failure_log.log_failure("asking Git about a branch", error)

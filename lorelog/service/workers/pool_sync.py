"""The worker that syncs one pool. Each pool has its own, so that a failure holds up no other."""

import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store.live_settings import LiveSettings
from lorelog.sync.pool_link import PoolLink
from relay.client.sync import Removed
from relay.errors import RelayError

TICK_SECONDS = 0.1
POLL_SECONDS = 45
LONGEST_BACKOFF = 60.0
_SLEPT_SECONDS = 5.0


class PoolSyncWorker(BackgroundWorker):
    def __init__(
        self,
        paths: Paths,
        settings: LiveSettings,
        connect: Callable[[], AbstractContextManager[PoolLink]],
        report: Callable[[Exception | None], None],
    ) -> None:
        """`connect` and `report` run on this thread. `report` gets each round's error, or None."""
        super().__init__("pool", paths, settings)
        self._connect, self._report = connect, report
        self._failures = 0

    def recover(self, error: Exception) -> float:
        self._failures += 1
        self._report(error)
        return _seconds_to_rest(error, self._failures)

    def step(self) -> float:
        """Sync on each change, until the worker stops or a suspend breaks the connection."""
        with ThreadPoolExecutor(1, "poll") as polls, self._connect() as link:
            poll: Future[None] | None = None
            while not self.stopping.is_set():
                checked = link.change_marker()
                link.round()
                self._failures = 0
                self._report(None)
                if poll is None or poll.done():
                    poll = polls.submit(link.sync.poll, POLL_SECONDS)
                if not self._await_changes(link, poll, checked):
                    break
        return 0

    def _await_changes(self, link: PoolLink, poll: Future[None], checked: object) -> bool:
        """Wait for new local or remote events. False if the machine slept, which kills the poll."""
        clock = time.time()
        while not self.stopping.is_set() and not wait([poll], TICK_SECONDS).done:
            if abs(time.time() - clock) > _SLEPT_SECONDS + TICK_SECONDS:
                return False
            clock = time.time()
            if (mark := link.change_marker()) != checked:
                if link.has_unsent():
                    return True
                checked = mark
        # Of any other failure, the next round says what is wrong, if it lasts.
        if poll.done() and isinstance(error := poll.exception(), RelayError) and error.retry_after:
            raise error
        return True


def _seconds_to_rest(error: Exception, failures: int) -> float:
    if isinstance(error, Removed):  # Pairing or joining again replaces this thread.
        return float("inf")
    asked = error.retry_after if isinstance(error, RelayError) else 0
    return asked + backoff(failures)


def backoff(failures: int) -> float:
    """The delay before a retry. It doubles from half a second, with jitter to spread devices."""
    return min(LONGEST_BACKOFF, 0.25 * 2.0 ** min(failures, 10)) * random.uniform(0.6, 1.0)

"""The base of every background worker: it repeats a step, rests, and recovers from failures."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress

from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.store import crashes, failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.store.state import State

MOST_CRASHES = 5
CRASH_WINDOW_SECONDS = 600
FIRST_RESTART_SECONDS = 1.0
_RETRY_SECONDS = 30.0
_TICK_SECONDS = 0.5


class BackgroundWorker(threading.Thread, ABC):
    """A thread that repeats `step`, and whose failures stop no other part of the service."""

    FIRST_DELAY_SECONDS = 0.0
    """The wait before the first step, so that the session which started the service goes first."""

    def __init__(self, name: str, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name=name, daemon=True)
        self.paths, self.settings = paths, settings
        self.stopping = threading.Event()
        self._woken = threading.Event()
        self._crashed_at: list[float] = []
        self._has_crashed = False
        self._last_failure: str | None = None
        self._stepped_with: object = None

    @abstractmethod
    def step(self) -> float:
        """Do the work that is due. Returns the seconds until the next step."""

    def recover(self, error: Exception) -> float:
        """Report a step's failure. Returns in how many seconds to try again.

        A foreseen error, such as a full disk, is retried for ever. Any other is a crash, and a
        worker that keeps crashing stays down until the settings change.
        """
        is_foreseen, code = isinstance(error, LorelogError | OSError), explained(error).code
        if not is_foreseen or code != self._last_failure:
            failure_log.log_failure(self.name, error)
        self._last_failure = code
        if is_foreseen:
            return _RETRY_SECONDS
        now, self._has_crashed = time.time(), True
        self._crashed_at = [at for at in self._crashed_at if now - at < CRASH_WINDOW_SECONDS]
        self._crashed_at.append(now)
        gives_up = len(self._crashed_at) >= MOST_CRASHES
        self._record(lambda state, name: crashes.note(state, name, gives_up=gives_up))
        if gives_up:
            self._crashed_at = []
            return float("inf")
        return FIRST_RESTART_SECONDS * 2.0 ** (len(self._crashed_at) - 1)

    def inputs(self) -> object:
        """A value of all that the work depends on, such as the settings. A change ends a rest."""
        return self.settings.read()

    def finish(self) -> None:
        """Clean up on the worker's thread, after its last step."""

    def should_continue(self) -> bool:
        """Whether a long step may go on: the worker is not stopping, and no input has changed."""
        return not self.stopping.is_set() and self.inputs() == self._stepped_with

    def wake(self) -> None:
        self._woken.set()

    def stop(self, patience: float) -> None:
        self.stopping.set()
        self.wake()
        self.join(patience)

    def run(self) -> None:
        self._stepped_with = self.inputs()
        self._record(crashes.restarted)
        self._rest(self.FIRST_DELAY_SECONDS, self._woken)
        while not self.stopping.is_set():
            if self._has_crashed:
                self._has_crashed = False
                self._record(crashes.restarted)
            self._woken.clear()
            self._stepped_with = self.inputs()
            try:
                seconds, has_failed, self._last_failure = self.step(), False, None
            except Exception as error:  # noqa: BLE001 - it is reported, and tried again
                seconds, has_failed = self.recover(error), True
            self._rest(seconds, self.stopping if has_failed else self._woken)
        self.finish()

    def _rest(self, seconds: float, until: threading.Event) -> None:
        """Sleep until the event or a change of inputs, by the wall clock, which runs in suspend."""
        start = time.time()
        while (remaining := seconds - abs(time.time() - start)) > 0:
            if until.wait(min(remaining, _TICK_SECONDS)) or not self.should_continue():
                return

    def _record(self, change: Callable[[State, str], None]) -> None:
        with suppress(LorelogError, OSError), closing(State(self.paths)) as state:
            change(state, self.name)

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
    """A thread whose failures take nothing else down."""

    FIRST_DELAY_SECONDS = 0.0
    """The service starts with a session, which comes before work that can wait."""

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
        """Do what is due. Returns in how many seconds to look again."""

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
        """What the work depends on. A change ends any rest."""
        return self.settings.read()

    def finish(self) -> None:
        """Called once on the worker's thread, after its last step."""

    def goes_on(self) -> bool:
        """For a long step: False once it should return."""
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
        """The wall clock is used, since it runs on while the machine sleeps."""
        start = time.time()
        while (remaining := seconds - abs(time.time() - start)) > 0:
            if until.wait(min(remaining, _TICK_SECONDS)) or not self.goes_on():
                return

    def _record(self, change: Callable[[State, str], None]) -> None:
        with suppress(LorelogError, OSError), closing(State(self.paths)) as state:
            change(state, self.name)

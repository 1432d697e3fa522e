"""Runs a background worker so that its crashes take nothing else down."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress

from ledger.errors import LorelogError, explained
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.health import crashes
from lorelog.service.live_settings import LiveSettings
from lorelog.service.resting import rest
from lorelog.state import State

MOST_CRASHES = 5
CRASH_WINDOW_SECONDS = 600
FIRST_RESTART_SECONDS = 1.0
_RETRY_SECONDS = 30.0


class Supervised(threading.Thread, ABC):
    FIRST_LOOK_SECONDS = 0.0
    """A service starts with a session, which comes before work that can wait."""

    def __init__(self, name: str, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name=name, daemon=True)
        self.paths, self.settings = paths, settings
        self.stopping = threading.Event()
        self._woken = threading.Event()
        self._crashed_at: list[float] = []
        self._stepped_with = settings.read()

    @abstractmethod
    def step(self) -> float:
        """Do what is due. Returns in how many seconds to look again."""

    def wake(self) -> None:
        self._woken.set()

    def stop(self, patience: float) -> None:
        self.stopping.set()
        self._woken.set()
        self.join(patience)

    def run(self) -> None:
        self._record(crashes.restarted)
        self._rest(self.FIRST_LOOK_SECONDS, self._woken)
        failure: str | None = None
        while not self.stopping.is_set():
            self._woken.clear()
            self._stepped_with = self.settings.read()
            try:
                seconds, failure = self.step(), None
                self._rest(seconds, self._woken)
            except (LorelogError, OSError) as error:  # Foreseen, as a full disk is.
                if (code := explained(error).code) != failure:
                    faults.log_failure(self.name, error)
                failure = code
                self._rest(_RETRY_SECONDS, self.stopping)
            except Exception as error:  # noqa: BLE001 - it is recorded, and started again
                faults.log_failure(self.name, error)
                self._restart_later()

    def _restart_later(self) -> None:
        now = time.time()
        self._crashed_at = [at for at in self._crashed_at if now - at < CRASH_WINDOW_SECONDS]
        self._crashed_at.append(now)
        gives_up = len(self._crashed_at) >= MOST_CRASHES
        self._record(lambda state, name: crashes.note(state, name, gives_up=gives_up))
        delay = FIRST_RESTART_SECONDS * 2 ** (len(self._crashed_at) - 1)
        self._rest(float("inf") if gives_up else delay, self.stopping)
        if not self.stopping.is_set():
            self._crashed_at = [] if gives_up else self._crashed_at
            self._record(crashes.restarted)

    def _rest(self, seconds: float, until: threading.Event) -> None:
        """New settings end it, even those that came during the step."""
        rest(seconds, until, lambda: self.settings.read() == self._stepped_with)

    def _record(self, change: Callable[[State, str], None]) -> None:
        with suppress(LorelogError, OSError), closing(State(self.paths)) as state:
            change(state, self.name)

"""Runs a background worker so that its crashes take nothing else down."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress

from ledger.errors import LorelogError
from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.health import crashes
from lorelog.service.live_settings import LiveSettings
from lorelog.state import State

MOST_CRASHES = 5
CRASH_WINDOW_SECONDS = 600
FIRST_RESTART_SECONDS = 1.0
_RETRY_SECONDS = 30.0
_TICK_SECONDS = 1.0


class Supervised(threading.Thread, ABC):
    def __init__(self, name: str, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name=name, daemon=True)
        self.paths, self.settings = paths, settings
        self.stopping = threading.Event()
        self._woken = threading.Event()
        self._crashed_at: list[float] = []
        self._stepped_with: object = None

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
        while not self.stopping.is_set():
            self._woken.clear()
            self._stepped_with = self.settings.read()
            try:
                self._rest(self.step(), wakeable=True)
            except (LorelogError, OSError) as error:  # Foreseen, as a full disk is.
                faults.log_failure(self.name, error)
                self._rest(_RETRY_SECONDS, wakeable=False)
            except Exception as error:  # noqa: BLE001 - it is recorded, and started again
                faults.log_failure(self.name, error)
                self._restart_later()

    def _restart_later(self) -> None:
        now = time.time()
        self._crashed_at = [at for at in self._crashed_at if now - at < CRASH_WINDOW_SECONDS] + [
            now
        ]
        gives_up = len(self._crashed_at) >= MOST_CRASHES
        self._record(lambda state, name: crashes.note(state, name, gives_up=gives_up))
        delay = FIRST_RESTART_SECONDS * 2 ** (len(self._crashed_at) - 1)
        self._rest(float("inf") if gives_up else delay, wakeable=False)
        if not self.stopping.is_set():
            self._crashed_at = [] if gives_up else self._crashed_at
            self._record(crashes.restarted)

    def _rest(self, seconds: float, *, wakeable: bool) -> None:
        """New settings end it, even those that came during the step.

        It goes by the wall clock, which runs on during sleep.
        """
        start = time.time()
        signal = self._woken if wakeable else self.stopping
        while (remaining := seconds - abs(time.time() - start)) > 0:
            if signal.wait(min(remaining, _TICK_SECONDS)) or self.stopping.is_set():
                return
            if self.settings.read() != self._stepped_with:
                return

    def _record(self, change: Callable[[State, str], None]) -> None:
        with suppress(LorelogError, OSError), closing(State(self.paths)) as state:
            change(state, self.name)

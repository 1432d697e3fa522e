"""The settings of a long-running process, which follow the file whole or not at all."""

import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ledger.errors import LorelogError, explained
from lorelog.config import reloading
from lorelog.config.loading import load, overridden_where_valid
from lorelog.config.reloading import Reload
from lorelog.config.settings import RecallSearch, Settings
from lorelog.store.failure_log import log

RESTART_THE_SERVICE = "Run `lorelog serve stop`; the next hook starts the service again."

_SECONDS_TO_SAVE = 0.5
_CLOCK_TICK_NS = 20_000_000


class _Stamp(NamedTuple):
    size: int = 0
    device: int = 0
    inode: int = 0
    changed_ns: int = 0


class _State(NamedTuple):
    settings: Settings
    problem: LorelogError | None
    reload: Reload


class LiveSettings:
    """Thread-safe settings that check their file on each call, so that no change is seen late."""

    def __init__(
        self,
        file: Path,
        start_keys: Sequence[str] = reloading.SERVICE_START,
        how_to_restart: str = RESTART_THE_SERVICE,
    ) -> None:
        self._file, self._start_keys, self._how_to_restart = file, start_keys, how_to_restart
        self._loading = threading.Lock()
        self._stamp = _Stamp()
        self._must_reload = True
        self._started: Settings | None = None
        self._state = _State(overridden_where_valid(Settings(), os.environ), None, Reload())
        self.has_loaded = False

    def read(self) -> tuple[Settings, LorelogError | None]:
        """The settings in force, and the reason if nothing may be stored under them."""
        settings, problem, _ = self._current()
        if problem and settings.recall_search.is_remote:  # The file may withdraw that server.
            settings = replace(settings, recall_search=RecallSearch(backend="fts"))
        return settings, problem

    def valid(self) -> Settings:
        """Return the settings, or raise if the file is rejected, as it may hold new redactions."""
        settings, problem = self.read()
        if problem:
            raise LorelogError(problem.code, problem.message, problem.hint)
        return settings

    def last_reload(self) -> Reload:
        return self._current().reload

    def force_reload(self) -> None:
        """Have the next call read the file even if it looks the same. Safe in a signal handler."""
        self._must_reload = True

    def _current(self) -> _State:
        with self._loading:
            if self._must_reload or self._stamp_now() != self._stamp:
                self._must_reload = False
                self._reload()
            return self._state

    def _reload(self) -> None:
        loaded = self._load()
        before = self._state
        if isinstance(loaded, LorelogError):
            after = _State(before.settings, loaded, Reload("invalid", work_waits=True))
        else:
            after = self._judged(loaded)
        log.setLevel(after.settings.log_level.upper())
        if _facts(after) != _facts(before):
            self._state = after
            if self._started:
                _log(before, after)
        self._started = self._started or after.settings

    def _judged(self, new: Settings) -> _State:
        active = self._state.settings if self.has_loaded else new
        self.has_loaded = True
        reload = reloading.judge(self._start_keys, self._started or new, active, new)
        if reload.last_reload_error is None:
            return _State(new, None, reload)
        problem = reloading.restart_required(reload.restart_to_apply, self._how_to_restart)
        return _State(active, problem if reload.work_waits else None, reload)

    def _load(self) -> Settings | LorelogError:
        """Load the file or return the error, waiting out an editor that empties or moves it."""
        had_content = self._stamp.size > 0
        deadline = time.monotonic() + _SECONDS_TO_SAVE
        while True:
            self._stamp = stamp = self._stamp_now()
            loaded: Settings | LorelogError
            try:
                loaded = load(self._file, os.environ)
            except Exception as error:  # noqa: BLE001 - whatever the cause, the file is rejected
                loaded = explained(error)
            is_steady = self._stamp_now() == stamp
            if (is_steady and (stamp.size or not had_content)) or time.monotonic() > deadline:
                # A second write within one tick of the file system's clock leaves the same stamp.
                self._must_reload |= abs(time.time_ns() - stamp.changed_ns) < _CLOCK_TICK_NS
                return loaded
            time.sleep(0.01)

    def _stamp_now(self) -> _Stamp:
        try:
            status = self._file.stat()
        except OSError:
            return _Stamp()
        return _Stamp(status.st_size, status.st_dev, status.st_ino, status.st_ctime_ns)


def _facts(state: _State) -> object:
    return state.settings, state.problem and state.problem.message, state.reload


def _log(before: _State, after: _State) -> None:
    """Log a change of settings by names and codes alone, since a value or message may be secret."""
    if after.problem and after.reload.last_reload_error == "invalid":
        log.warning("the settings do not load, so the earlier ones stay: %s", after.problem.code)
    elif after.reload.restart_to_apply:
        outcome = "not applied" if after.reload.last_reload_error else "loaded"
        names = ", ".join(after.reload.restart_to_apply)
        log.warning("the settings were %s: restart_to_apply=[%s]", outcome, names)
    else:
        names = ", ".join(reloading.changed_keys(before.settings, after.settings))
        log.info("the settings were loaded: changed=[%s]", names)

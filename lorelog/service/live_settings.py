"""The settings as the file now has them."""

import os
from pathlib import Path

from ledger.errors import LorelogError, explained
from lorelog.config.loading import load
from lorelog.config.settings import Settings
from lorelog.faults import log


class LiveSettings:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._loaded: tuple[object, Settings, LorelogError | None] = (object(), Settings(), None)

    def read(self) -> tuple[Settings, LorelogError | None]:
        """The last settings that loaded, and what is wrong with the file if it no longer does."""
        try:
            status = self._file.stat()
            stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        except OSError:
            stamp = None
        seen, settings, problem = self._loaded
        if stamp != seen:
            try:
                settings, problem = load(self._file, os.environ), None
                log.setLevel(settings.log_level.upper())
            except (LorelogError, OSError) as error:
                problem = explained(error)
                log.warning("the settings do not load, so capture waits: %s", problem.code)
            self._loaded = (stamp, settings, problem)
        return settings, problem

    def valid(self) -> Settings:
        """Capture never runs on other settings: the broken file may hold new redaction patterns."""
        settings, problem = self.read()
        if problem:
            raise LorelogError(problem.code, problem.message, problem.hint)
        return settings

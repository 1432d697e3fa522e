"""Logs and records unforeseen failures in background work, so that the other work can go on."""

import logging
import traceback
from contextlib import closing, suppress
from pathlib import Path

from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.store.state import State

CAPTURE = "capture"
"""The work that reading and distilling are reported as."""
VECTORS = "vectors"
EXTRACTION = "extraction"
FORMAT = "format"
RETENTION = "retention"

log = logging.getLogger("lorelog")


def log_failure(work: str, error: BaseException) -> None:
    """Log what failed and where. The error's message is left out, since it may quote a user."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    log.error("%s failed: %s (%s) at %s", work, explained(error).code, type(error).__name__, trail)


def set_aside(state: State, work: str, error: Exception) -> None:
    """Record a failure for `doctor`. The work stays waiting, and each catch-up tries it again."""
    log_failure(work, error)
    state.report(CAPTURE, explained(error).code)


class Reporter:
    """Logs and records how a thread's work goes, whenever that changes."""

    def __init__(self, paths: Paths, work: str, failure: str | None = None) -> None:
        self._paths, self._work = paths, work
        self.failure = failure
        """The error code of the last piece of work, if it failed."""

    def report(self, error: Exception | None) -> None:
        code = explained(error).code if error else None
        if code != self.failure:
            self.failure = code
            if error:
                log_failure(self._work, error)
            with suppress(LorelogError, OSError), closing(State(self._paths)) as state:
                state.report(self._work, code)

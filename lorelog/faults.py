"""Unforeseen failures in background work: one transcript or session must not hold up the rest."""

import logging
import traceback
from pathlib import Path

from ledger.errors import explained
from lorelog.state import State

CAPTURE = "capture"
"""The work that reading and distilling are reported as."""
VECTORS = "vectors"
EXTRACTION = "extraction"
FORMAT = "format"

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

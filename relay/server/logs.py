"""The relay's log. It holds routes, codes and places in our source, never what a caller sent."""

import logging
import traceback
from pathlib import Path

from ledger.errors import StorageError

log = logging.getLogger("lorelog.relay")
http_log = log.getChild("http")
"""The logger for aiohttp, filtered because aiohttp quotes requests that it cannot parse."""


def log_failure(work: str, error: BaseException) -> None:
    cause = error.message if isinstance(error, StorageError) else type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    log.error("%s failed at %s: %s", work, trail, cause)


def _name_only(record: logging.LogRecord) -> bool:
    if record.exc_info and record.exc_info[0]:
        log.debug("a connection failed: %s", record.exc_info[0].__name__)
    return False


http_log.addFilter(_name_only)

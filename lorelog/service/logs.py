"""The service's log. It holds counts, codes and places in our own source, never users' text."""

import logging
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from ledger.errors import explained
from ledger.files import make_private_directory, open_private

MOST_BYTES = 1 << 20
KEPT_FILES = 3

log = logging.getLogger("lorelog")


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> Any:
        return open(self.baseFilename, "a", encoding="utf-8", opener=open_private)


def start(path: Path) -> None:
    make_private_directory(path.parent)
    handler = _PrivateFile(path, maxBytes=MOST_BYTES, backupCount=KEPT_FILES, delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False  # A full disk must not stop the service.
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def failure(work: str, error: BaseException) -> None:
    """Log what failed and where. The error's message is left out, since it may quote a user."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    log.error("%s failed: %s (%s) at %s", work, explained(error).code, type(error).__name__, trail)

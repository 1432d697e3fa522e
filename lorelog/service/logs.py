"""The service's log. It holds counts, codes and places in our own source, never users' text."""

import logging
import os
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from ledger.files import make_private_directory, open_private
from lorelog.store.failure_log import log
from lorelog.system import signals

MOST_BYTES = 1 << 20
KEPT_FILES = 3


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


def write_stacks_on_signal(path: Path) -> None:
    """Have SIGUSR1 append every thread's stack to `stacks.log`, beside the log."""
    with suppress(OSError):
        stacks = open_private(
            str(path.with_name("stacks.log")), os.O_WRONLY | os.O_CREAT | os.O_APPEND
        )
        signals.write_stacks_on_request(stacks)

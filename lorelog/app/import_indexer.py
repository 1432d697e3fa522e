"""A second process that indexes and distils behind a large import, on another core.

It does nothing that the importer would not do at its end, so if it fails only time is lost.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.store import Store

WORTHWHILE_BYTES = 8 << 20


class Order(msgspec.Struct, frozen=True):
    """The ledger has grown."""

    finished: list[int]


class ImportIndexer:
    def __init__(self, store: Store) -> None:
        paths = store.paths
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, paths.config_file, paths.data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._growing: set[int] = set()
        self._send(store.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    @staticmethod
    def is_worthwhile(size: int) -> bool:
        return size >= WORTHWHILE_BYTES and (os.cpu_count() or 1) > 1

    def keep_up(self, grown: set[int]) -> None:
        """A session that has stopped growing is taken to be finished. If not, no harm is done."""
        self._send(Order(sorted(self._growing - grown)))
        self._growing = grown

    def finish(self) -> int:
        """Wait for it, and return how many memories it made."""
        return int(self._process.communicate()[0] or 0)

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(msgspec.json.encode(message) + b"\n")


def _follow(paths: Paths) -> None:
    """Ends with its input, so it cannot outlive the importer by more than its last orders."""
    lines = sys.stdin.buffer
    made = 0
    try:
        with Store(paths, msgspec.json.decode(lines.readline(), type=Settings)) as store:
            for order in (msgspec.json.decode(line, type=Order) for line in lines):
                store.index.trail()
                made += distil_sessions(store, order.finished, finished=True)
    finally:
        print(made)


if __name__ == "__main__":
    _follow(Paths(*map(Path, sys.argv[1:])))

"""A second process that distils behind a large import, on another core.

It does nothing that the importer would not do at its end, so if it fails only time is lost.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.store import Store

WORTHWHILE_BYTES = 8 << 20


class ImportDistiller:
    """The importer's handle on the child process that distils behind it."""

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
    def is_worthwhile(sizes: Sequence[int]) -> bool:
        """Whether there is much to read besides the largest transcript, and a core to spare."""
        return sum(sizes) - max(sizes, default=0) >= WORTHWHILE_BYTES and (os.cpu_count() or 1) > 1

    def on_commit(self, grown: set[int]) -> None:
        """Send the child the keys of the sessions that are finished.

        A session that did not grow in this commit counts as finished. If such a session does grow
        again, no harm is done.
        """
        self._send(sorted(self._growing - grown))
        self._growing = grown

    def finish(self) -> int:
        """Wait for the child process to end, and return how many memories it made."""
        return int(self._process.communicate()[0] or 0)

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(msgspec.json.encode(message) + b"\n")


def _run_child(paths: Paths) -> None:
    """Run the child process: distil the sessions of each message, until its input ends."""
    lines = sys.stdin.buffer
    made = 0
    try:
        with Store(paths, msgspec.json.decode(lines.readline(), type=Settings)) as store:
            for line in lines:
                made += distil_sessions(store, msgspec.json.decode(line), finished=True)
    finally:
        print(made)


if __name__ == "__main__":
    _run_child(Paths(*map(Path, sys.argv[1:])))

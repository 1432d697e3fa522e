"""Private directories, atomic writes and file locks: the POSIX calls that storage needs."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger.errors import StorageError

LOCK_PATIENCE = 120.0
_LOCK_POLL = 0.004


def make_private_directory(path: Path) -> None:
    if not path.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)


def expanded(path: str | Path) -> Path:
    """Expand `~` in a path. A mistyped `~name` stays, to be reported as a missing path."""
    return Path(os.path.expanduser(path))


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`: a file that it creates is readable by its owner alone."""
    return os.open(path, flags, 0o600)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds.

    After a crash, `path` holds all of the old content or all of the new.
    """
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        os.close(open_private(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        yield draft
        flush(draft)
        draft.chmod(mode)
        draft.replace(path)
        flush(path.parent)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(data)


def flush(path: Path) -> None:
    """Make a file or a directory outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        # On macOS, fsync stops at the drive's cache.
        if full := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):  # Network file systems do not offer it.
                fcntl.fcntl(descriptor, full)
    finally:
        os.close(descriptor)


class FileLock:
    """A re-entrant lock that excludes other processes and instances, and ends with its process."""

    def __init__(self, path: Path, patience: float = LOCK_PATIENCE) -> None:
        self.path = path
        self._patience = patience
        self._descriptor = -1
        self._depth = 0

    def acquire(self, patience: float) -> bool:
        if self._depth == 0:
            descriptor = open_private(self.path, os.O_RDWR | os.O_CREAT)
            deadline = time.monotonic() + patience
            while not _try_lock(descriptor):
                if time.monotonic() >= deadline:
                    os.close(descriptor)
                    return False
                time.sleep(_LOCK_POLL)
            self._descriptor = descriptor
        self._depth += 1
        return True

    def release(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            os.close(self._descriptor)

    def __enter__(self) -> None:
        if not self.acquire(self._patience):
            raise StorageError(
                "busy",
                f"Another process has held {self.path} for {self._patience:.0f} seconds.",
                "Let a running import or rebuild finish, or run `lorelog serve stop`.",
            )

    def __exit__(self, *_: object) -> None:
        self.release()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

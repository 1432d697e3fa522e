"""A SQLite file as lorelog opens it: private, in WAL mode, and with deleted rows overwritten."""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import apsw

from ledger.errors import DamagedDatabase, StorageError, disk_full

Row = tuple[Any, ...]
T = TypeVar("T")

_BUSY_MILLISECONDS = 30_000
_PAGES_IN_A_STEP = 256
_SIDE_FILES = ("-wal", "-shm", "-journal")


class Database:
    """One connection, for one thread at a time. Every SQLite failure becomes a `StorageError`."""

    def __init__(self, path: Path, *, durable: bool = False, read_only: bool = False) -> None:
        """Open or create the file. `durable` commits survive a power cut, others only a crash."""
        self.path = path
        if not read_only:
            # Closing any descriptor of an open database would drop this process's locks on it,
            # so the file is touched only when it is new.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        self._inode = path.stat().st_ino
        flags = apsw.SQLITE_OPEN_READONLY if read_only else apsw.SQLITE_OPEN_READWRITE
        try:
            self._connection = apsw.Connection(str(path), flags=flags)
        except apsw.Error as error:
            raise _translate(error, path) from error
        self._connection.set_busy_timeout(_BUSY_MILLISECONDS)
        try:
            self.execute(
                f"""PRAGMA secure_delete = ON;
                    PRAGMA temp_store = MEMORY;
                    PRAGMA cache_size = -6000;
                    PRAGMA journal_size_limit = 67108864;
                    PRAGMA synchronous = {"FULL" if durable else "NORMAL"};
                    PRAGMA fullfsync = {"ON" if durable else "OFF"};"""
            )
        except StorageError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close(force=True)

    def limit_cache(self, megabytes: float) -> None:
        """Shrink a long-lived connection's cache. The system's serves it nearly as quickly."""
        self.execute(f"PRAGMA cache_size = -{megabytes * 1000:.0f}")

    @property
    def version(self) -> int:
        """The version of the schema; 0 in a new file."""
        return int(self.value("PRAGMA user_version"))

    @property
    def replaced(self) -> bool:
        """Whether the path has stopped naming the file that this connection has open."""
        try:
            return self.path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def create(self, schema: str, version: int) -> None:
        """Set up a new file. The caller keeps other creators out."""
        self.execute("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        with self.transaction():
            self.execute(f"{schema}; PRAGMA user_version = {version}")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except apsw.Error as error:
            raise self._failure(error) from error
        except UnicodeDecodeError as error:
            raise _translate(apsw.CorruptError("a text is not UTF-8"), self.path) from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except apsw.Error as error:
            raise self._failure(error) from error

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """Commit the block or none of it. `DEFERRED` gives a reader one snapshot."""
        self.execute(f"BEGIN {mode}")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.execute("ROLLBACK")

    @contextmanager
    def without_triggers(self) -> Iterator[None]:
        """Switch triggers off in the block, for this connection alone. The schema is unchanged."""
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        try:
            yield
        finally:
            self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 1)

    def copy_to(self, target: "Database") -> None:
        """Replace the content of `target` with one snapshot of this database, atomically."""
        try:
            with target._connection.backup("main", self._connection, "main") as backup:
                backup.step(-1)
        except apsw.Error as error:
            damaged = isinstance(error, apsw.CorruptError | apsw.NotADBError)
            raise (self if damaged else target)._failure(error) from error

    def purge(self, patience: float = 10.0) -> bool:
        """Leave no trace of deleted rows in the files. False if a reader prevents it.

        `secure_delete` zeroes a row where it stands, but not the copies that moving it between
        pages left behind. Only writing the file afresh drops those.
        """
        try:
            self.execute("PRAGMA temp_store = FILE; VACUUM")
        finally:
            self.execute("PRAGMA temp_store = MEMORY")
            emptied = self.empty_log(patience)
        return emptied

    def steps_to_shrink(self) -> int:
        """How often to call `shrink`, until no unused page is left."""
        return -(-int(self.value("PRAGMA freelist_count")) // _PAGES_IN_A_STEP)

    def shrink(self) -> None:
        """Give a few unused pages back to the disk. Unlike `purge`, it is over in a moment."""
        self.execute(f"PRAGMA incremental_vacuum({_PAGES_IN_A_STEP})")

    def shrink_log(self) -> None:
        """Copy the write-ahead log into the file, which only then shrinks. Writers seldom wait."""
        self.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self.empty_log(patience=1.0)

    def empty_log(self, patience: float = 10.0) -> bool:
        """Empty the write-ahead log, where deleted text lingers. False if a reader prevents it."""
        deadline = time.monotonic() + patience
        self._connection.set_busy_timeout(100)
        try:
            # A checkpoint that a reader blocks says so in its result, and does not raise.
            while self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.02)
        finally:
            self._connection.set_busy_timeout(_BUSY_MILLISECONDS)
        return True

    def _failure(self, error: apsw.Error) -> Exception:
        if self._connection.system_errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and (
            isinstance(error, apsw.IOError | apsw.CantOpenError)
        ):
            return disk_full(self.path)
        return _translate(error, self.path)


def files_of(path: Path) -> list[Path]:
    """The database file and those that SQLite keeps beside it, whether or not they exist."""
    return [path, *(path.with_name(path.name + suffix) for suffix in _SIDE_FILES)]


def delete(path: Path) -> None:
    """Remove a database without opening it. The main file goes last, so no log outlives it."""
    for file in reversed(files_of(path)):
        file.unlink(missing_ok=True)


def pages(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while page := list(islice(remaining, size)):
        yield page


def weighed_pages(
    values: Iterable[T], size: int, weight_of: Callable[[T], int], most_weight: int
) -> Iterator[list[T]]:
    """Split values into lists of at most `size`, ending one early once it weighs `most_weight`."""
    page, weight = [], 0
    for value in values:
        page.append(value)
        weight += weight_of(value)
        if len(page) >= size or weight >= most_weight:
            yield page
            page, weight = [], 0
    if page:
        yield page


def marks(values: Sequence[object]) -> str:
    """Placeholders for an SQL list."""
    return ",".join("?" * len(values))


def _translate(error: apsw.Error, path: Path) -> StorageError:
    if isinstance(error, apsw.FullError):
        return disk_full(path)
    if isinstance(error, apsw.BusyError | apsw.LockedError):
        return StorageError(
            "busy", f"Another program keeps {path} locked.", "Close it and try again."
        )
    # A missing table or a violated constraint means that the file is not as we left it.
    if isinstance(
        error, apsw.CorruptError | apsw.NotADBError | apsw.SQLError | apsw.ConstraintError
    ):
        return DamagedDatabase(
            "damaged",
            f"{path} is damaged: {error}.",
            "Run `lorelog doctor`. `lorelog ledger restore FILE` brings back a backup.",
        )
    return StorageError(
        "storage_error",
        f"Cannot use {path}: {error}.",
        "Check that the disk has space and that the file and its folder are yours to write.",
    )

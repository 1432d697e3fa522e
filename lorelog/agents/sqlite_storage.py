"""Reads the sessions that an agent keeps in one SQLite file, and never writes to it.

A session's path is `FILE/ID`. Its lines are a header and then its messages, and a position is
the sum of the messages' sizes, so that it is followed just as a file is.
"""

import errno
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import ClassVar, NamedTuple
from urllib.parse import quote, unquote

import apsw
import msgspec

from lorelog.agents.storage import Extent, Storage, StoredSession
from lorelog.agents.transcript import TranscriptContext
from lorelog.text import times
from lorelog.text.jsonl import LONGEST_LINE, JsonLine

_BUSY_MILLISECONDS = 2_000


class SessionHeader(msgspec.Struct, frozen=True):
    session: str
    cwd: str
    modified: int
    """When the session last changed, in nanoseconds. Each message changes it."""
    started: int = 0
    parent: str = ""
    """Set for a subagent's session."""
    branch: str = ""
    attended: bool = True
    """False if its prompts may not be the user's own."""

    @property
    def context(self) -> TranscriptContext:
        session, subagent = (self.parent, self.session) if self.parent else (self.session, "")
        return TranscriptContext(session, self.cwd, self.cwd, self.branch, subagent=subagent)


class MessageRow(NamedTuple):
    table: str
    id: str | int
    size: int


class SqliteStorage(Storage, ABC):
    endings = (".db",)
    names_directory = True
    owner: ClassVar[str]

    @abstractmethod
    def headers(self, file: apsw.Connection, session: str | None) -> list[SessionHeader]:
        """Return the header of one session, or of every session if `session` is None."""

    @abstractmethod
    def children(self, file: apsw.Connection, session: str) -> list[str]: ...

    @abstractmethod
    def outline(self, file: apsw.Connection, session: str) -> list[MessageRow]:
        """List a session's messages in order, up to the first that is still being written."""

    @abstractmethod
    def message(self, file: apsw.Connection, entry: MessageRow) -> bytes:
        """Return one message, encoded as JSON."""

    def file_of(self, path: str) -> str:
        return os.path.dirname(path)

    def found_in(self, file: str) -> list[StoredSession]:
        with self._opened(file, file) as connection:
            return [
                StoredSession(
                    _path(file, header.session), header.session, header.modified, header.cwd
                )
                for header in self.headers(connection, None)
            ]

    def extent(self, path: Path) -> Extent:
        """Return a session's size and time of change. Both are 0 if it has no row yet."""
        with self._session(path) as (file, session):
            modified = max((header.modified for header in self.headers(file, session)), default=0)
            return Extent(max(_ends(self.outline(file, session)), default=0), modified)

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        with self._session(path) as (file, session):
            for header in self.headers(file, session) if start == 0 else ():
                yield JsonLine(msgspec.json.encode({"header": header}), 0, False)
            entries = self.outline(file, session)
            for entry, end in zip(entries, _ends(entries), strict=True):
                if end > start:
                    fits = entry.size < LONGEST_LINE
                    yield JsonLine(self.message(file, entry) if fits else None, end, True)

    def checksum(self, path: Path, end: int) -> int:
        with self._session(path) as (file, session):
            entries = self.outline(file, session)
        ids = dict(zip(_ends(entries), (entry.id for entry in entries), strict=True))
        return zlib.crc32(str(ids.get(end)).encode())

    def subagents(self, path: Path) -> list[Path]:
        try:
            with self._session(path) as (file, session):
                return [Path(_path(str(path.parent), id)) for id in self.children(file, session)]
        except OSError:
            return []  # Reading the session itself says why.

    @contextmanager
    def _session(self, path: Path) -> Iterator[tuple[apsw.Connection, str]]:
        with self._opened(str(path.parent), str(path)) as file:
            yield file, unquote(path.name)

    @contextmanager
    def _opened(self, file: str, blamed: str) -> Iterator[apsw.Connection]:
        """Open a read-only snapshot, which blocks no writer. Errors name the path `blamed`."""
        # In a folder that is not ours to write, SQLite cannot make its side files.
        is_frozen = not (os.access(os.path.dirname(file), os.W_OK) or os.path.exists(f"{file}-wal"))
        address = f"file:{quote(file)}?{'immutable=1' if is_frozen else 'mode=ro'}"
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        try:
            with closing(apsw.Connection(address, flags=flags)) as connection:
                connection.set_busy_timeout(_BUSY_MILLISECONDS)
                connection.execute("BEGIN")
                yield connection
        except apsw.SQLError as error:
            cause = f"it is not a database of {self.owner} that this version knows ({error})"
            raise OSError(errno.EIO, cause, blamed) from error
        except (apsw.Error, UnicodeDecodeError) as error:
            raise OSError(errno.EIO, str(error), blamed) from error


def columns_of(file: apsw.Connection, table: str) -> set[str]:
    """Return the names of a table's columns, or an empty set if there is no such table."""
    return {name for (name,) in file.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def nanoseconds(time: object) -> int:
    """Convert a Unix time in seconds or milliseconds to nanoseconds. Anything else gives 0."""
    at = times.parse(time) if isinstance(time, int | float) else None
    return at * 1000 if at and 0 < at * 1000 < 1 << 63 else 0


def _path(file: str, session: str) -> str:
    return f"{file}/{quote(session, safe='')}"


def _ends(entries: list[MessageRow]) -> list[int]:
    return list(accumulate(entry.size + 1 for entry in entries))

"""Reads another program's SQLite file, which may be in use, without writing a byte beside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote_from_bytes

import apsw

from ledger.errors import LorelogError
from lorelog.capture.counts import Tally
from lorelog.text import times
from lorelog.text.textfile import require_regular_file

LONGEST_NAME = 4 << 10
LONGEST_TEXT = 1 << 20

_BUSY_MILLISECONDS = 10_000


class ForeignRow(dict[str, str]):
    """A row's values as text. A NULL, or a column that this version lacks, is empty."""

    def time(self, *columns: str) -> int | None:
        """Return the time in the first of these columns that holds Unix time or ISO 8601."""
        for text in (self[column] for column in columns):
            is_number = text.replace(".", "", 1).isdecimal()
            if at := times.parse(float(text) if is_number else text):
                return at
        return None


class ForeignDatabase:
    """A read-only snapshot of another program's SQLite database."""

    def __init__(self, path: Path) -> None:
        require_regular_file(path)
        path.open("rb").close()
        self.path, real = path, path.resolve()
        # Even a read-only connection makes a missing log and its index, and writes to the index.
        has_log, has_index = (Path(f"{real}-{suffix}").exists() for suffix in ("wal", "shm"))
        self._is_shared = has_log and has_index
        way = "readonly_shm=1" if self._is_shared else "vfs=unix-none" if has_log else "immutable=1"
        self._stamp = self._stamp_now()
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        try:
            self._connection = apsw.Connection(f"file:{quote_from_bytes(bytes(real))}?{way}", flags)
            self._connection.set_busy_timeout(_BUSY_MILLISECONDS)
            if not self._is_shared:
                self._connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
            self._connection.execute("PRAGMA trusted_schema = OFF; BEGIN").fetchall()
            tables = self._connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            self.tables = {str(name) for (name,) in tables}
        except apsw.Error as error:
            raise self._unreadable(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close(force=True)

    def count(self, table: str) -> int:
        sql = f"SELECT count(*) FROM {table}"
        return int(next(self._query(sql))[0]) if table in self.tables else 0

    def rows(
        self, table: str, limits: Mapping[str, int], tally: Tally
    ) -> Iterator[tuple[int, ForeignRow]]:
        """Yield a table's rows with their row IDs. One with a value over its limit is skipped."""
        if table not in self.tables:
            return
        described = self._query(f"SELECT name FROM pragma_table_info('{table}')")
        present = {name for (name,) in described}
        columns = [name for name in limits if name in present]
        fits = " AND ".join(f"ifnull(octet_length({c}), 0) <= {limits[c]}" for c in columns) or "1"
        values = "".join(f", CASE WHEN {fits} THEN CAST({c} AS BLOB) END" for c in columns)
        for number, is_small, *found in self._query(
            f"SELECT rowid, {fits} {values} FROM {table} ORDER BY rowid"
        ):
            if is_small:
                texts = ((value or b"").decode(errors="replace") for value in found)
                row = dict.fromkeys(limits, "") | dict(zip(columns, texts, strict=True))
                yield number, ForeignRow(row)
            else:
                reason = "a text is over 1 MiB, or a name over 4 KiB"
                tally.fail(f"{self.path}: {table}", number, reason)

    def _query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        try:
            for row in self._connection.execute(sql):
                # Without the log's index there is no lock, so the file must stay untouched.
                if not self._is_shared and self._stamp_now() != self._stamp:
                    message = f"{self.path} was changed while it was being read."
                    raise LorelogError("busy", message, "Run this again. What was read is kept.")
                yield row
        except apsw.Error as error:
            raise self._unreadable(error) from error

    def _stamp_now(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _unreadable(self, error: apsw.Error) -> LorelogError:
        message = f"{self.path} cannot be read: {str(error).split(': ')[-1]}."
        return LorelogError("unreadable_source", message, "Check that it is the right file.")

"""The driver for a SQLite file: one connection, in a thread of its own."""

import asyncio
import json
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import Self

from ledger.database import Database, marks
from ledger.errors import DamagedDatabase, StorageError
from ledger.files import FileLock, make_private_directory
from relay.server import schema
from relay.server.driver import Row, T, Work
from relay.server.location import in_use
from relay.server.long_polls import Waiters

_APPLICATION_ID = int.from_bytes(b"LLre", "big")


class SqliteDriver:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiters = Waiters()
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "relay-store")

    @classmethod
    async def open(cls, path: Path, *, create: bool, read_only: bool) -> Self:
        if read_only:
            return cls(open_read_only(path))
        return cls(await asyncio.to_thread(open_database, path, create=create))

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        return await self._in_thread(lambda: _execute(self._database, sql, values))

    async def write(self, work: Work[T]) -> T:
        return await self._in_thread(lambda: self._write(work))

    async def listen(self, waiters: Waiters) -> None:
        self._waiters = waiters

    async def fault(self) -> str | None:
        lost = "the database file was deleted or replaced; restart the relay"
        return lost if self._database.replaced else None

    async def close(self) -> None:
        await self._in_thread(self._database.close)
        self._thread.shutdown()

    def _in_thread(self, call: Callable[[], T]) -> asyncio.Future[T]:
        return self._loop.run_in_executor(self._thread, call)

    def _write(self, work: Work[T]) -> T:
        transaction = _Transaction(self._database)
        with self._database.transaction():
            # Its statements block this thread and never suspend, so one step is all of the work.
            try:
                work(transaction).send(None)
            except StopIteration as finished:
                result: T = finished.value
            else:
                raise RuntimeError("The work awaited something other than its transaction.")
        for pool in transaction.announced:
            self._loop.call_soon_threadsafe(self._waiters.wake, pool)
        if transaction.erased:
            self._database.empty_log(patience=0.5)
        return result


class _Transaction:
    def __init__(self, database: Database) -> None:
        self.announced: list[bytes] = []
        self.erased = False
        self._database = database

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        return _execute(self._database, sql, values)

    async def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"
        self._database.execute_many(sql, rows)

    async def announce(self, pool: bytes, *, erased: bool) -> None:
        self.announced.append(pool)
        self.erased |= erased


def _execute(database: Database, sql: str, values: Sequence[object]) -> Sequence[Row]:
    bound = [json.dumps([*map(bytes.hex, v)]) if isinstance(v, list) else v for v in values]
    return database.execute(_translated(sql), bound)


@cache
def _translated(sql: str) -> str:
    sql = re.sub(r"= ANY\((\$\d+)\)", r"IN (SELECT unhex(value) FROM json_each(\1))", sql)
    listed = r"unnest\((\$\d+)::bytea\[\]\) AS (\w+)"
    sql = re.sub(listed, r"(SELECT unhex(value) AS \2 FROM json_each(\1))", sql)
    return sql.replace("$", "?")


def open_database(path: Path, *, create: bool = True) -> Database:
    """Open a relay's SQLite file, creating or migrating it. Any other file is refused untouched."""
    if not (create or path.exists()):
        raise schema.no_relay_at(path)
    make_private_directory(path.parent)
    return _open(path, _prepare, durable=True)


def open_read_only(path: Path) -> Database:
    """Open a relay's SQLite file or backup as it is, so an older relay can go on using it."""
    if not path.exists():
        raise schema.no_relay_at(path)
    return _open(path, _require_ours, read_only=True)


def _open(path: Path, prepare: Callable[[Database], None], **options: bool) -> Database:
    try:
        with ExitStack() as stack:
            database = stack.enter_context(closing(Database(path, **options)))
            prepare(database)
            stack.pop_all()
    except DamagedDatabase as error:
        raise not_ours(path) from error
    return database


def _prepare(database: Database) -> None:
    path = database.path
    if _is_blank(database):
        with FileLock(path.with_name(f"{path.name}.lock")):
            if _is_blank(database):
                create_tables(database, schema.VERSION)
    _require_ours(database)
    if _script(database):
        with database.transaction():  # Another relay may have been first.
            database.execute(f"{_script(database)}; PRAGMA user_version = {schema.VERSION}")
    database.execute("PRAGMA journal_mode = WAL")  # A backup that was copied into place has none.


def create_tables(database: Database, version: int) -> None:
    script = ";".join(schema.pending(database.path, 0, schema.SQLITE)[:version])
    database.create(f"PRAGMA application_id = {_APPLICATION_ID}; {script}", version)


def _require_ours(database: Database) -> None:
    """Raise unless the file is a relay's, of this version or an earlier one."""
    if database.value("PRAGMA application_id") != _APPLICATION_ID:
        raise not_ours(database.path)
    _script(database)


def lock_exclusively(database: Database) -> None:
    """Keep every other connection out until this one closes, or raise if there is one."""
    try:
        database.execute(
            "PRAGMA busy_timeout = 500; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"
        )
    except StorageError as error:
        raise in_use(database.path) if error.code == "busy" else error from None


def _script(database: Database) -> str:
    return ";".join(schema.pending(database.path, database.version, schema.SQLITE))


def _is_blank(database: Database) -> bool:
    return not database.value("SELECT count(*) FROM sqlite_schema")


def not_ours(path: Path) -> StorageError:
    return StorageError(
        "not_a_relay_database",
        f"{path} is damaged, or is not a relay's database.",
        "Name another file, or move a damaged database away and run `lorelog relay restore`.",
    )

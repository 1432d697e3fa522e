"""The driver for PostgreSQL, which any number of relays may share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

import asyncpg

from ledger.errors import LorelogError
from relay.errors import failure
from relay.server import schema
from relay.server.driver import Row, T, Work
from relay.server.location import PostgresUrl
from relay.server.logs import log
from relay.server.long_polls import Waiters
from relay.server.postgres_connection import (
    CONNECTION_ERRORS,
    TIMEOUT_SECONDS,
    connect,
    explain,
    require_session,
)

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

    Connection = asyncpg.Connection[asyncpg.Record] | PoolConnectionProxy[asyncpg.Record]


MOST_CONNECTIONS = 10
CHANNEL = "lorelog_pools"
RUNNING_LOCK = int.from_bytes(b"llrelay", "big")
"""The advisory lock that all running relays share, so that a restore can tell that there is one."""
PING_SECONDS = 5.0
RETRY_SECONDS = 0.5
_MIGRATION_LOCK = int.from_bytes(b"lorelog", "big")


class PostgresDriver:
    """The PostgreSQL driver. While the server is unreachable, calls fail with `database_down`."""

    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._listener: Listener | None = None
        self._running: set[asyncio.Task[Any]] = set()
        self._pool = asyncpg.create_pool(
            min_size=0,
            max_size=MOST_CONNECTIONS,
            connect=lambda *_, **__: connect(url),
            reset=_keep_settings,
        )

    @classmethod
    async def open(cls, url: PostgresUrl, *, create: bool, read_only: bool) -> Self:
        opening = connected(url) if read_only else exclusive_transaction(url, create=create)
        async with opening as connection:
            await version_of(url, connection)
        driver = cls(url)
        await driver._pool
        return driver

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        return await self._run(
            lambda connection: PostgresTransaction(connection).rows(sql, *values)
        )

    async def write(self, work: Work[T]) -> T:
        async def transact(connection: "Connection") -> T:
            async with connection.transaction(isolation="read_committed"):
                return await work(PostgresTransaction(connection))

        return await self._run(transact)

    async def listen(self, waiters: Waiters) -> None:
        self._listener = Listener(self._url, waiters)
        await self._listener.start()

    async def fault(self) -> str | None:
        is_down = self._listener and not self._listener.is_connected
        return "the connection that hears of new entries is down" if is_down else None

    async def close(self) -> None:
        if self._listener:
            await self._listener.stop()
        await asyncio.gather(*self._running, return_exceptions=True)
        self._pool.terminate()

    async def _run(self, use: Callable[["Connection"], Awaitable[T]]) -> T:
        """Run `use` on a pooled connection. It is shielded, as cancelling costs a connection."""
        task = asyncio.create_task(self._with_connection(use))
        self._running.add(task)
        task.add_done_callback(self._forget)
        return await asyncio.shield(task)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log it, with the values that it quotes.

    async def _with_connection(self, use: Callable[["Connection"], Awaitable[T]]) -> T:
        try:
            async with self._pool.acquire(timeout=TIMEOUT_SECONDS) as connection:
                # A server that has gone silent would not answer a request to cancel either.
                alarm = asyncio.get_running_loop().call_later(TIMEOUT_SECONDS, connection.terminate)
                try:
                    return await use(connection)
                finally:
                    alarm.cancel()
        except CONNECTION_ERRORS as error:
            log.debug("the database did not answer: %s", type(error).__name__)
            raise failure("database_down") from None


async def _keep_settings(_: object) -> None:
    """Skip the pool's reset, which would cost a round trip and undo what `connect` set."""


class PostgresTransaction:
    def __init__(self, connection: "Connection") -> None:
        self.connection = connection

    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        return [tuple(row) for row in await self.connection.fetch(sql, *values)]

    async def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        await self.connection.copy_records_to_table(table, columns=columns, records=rows)

    async def announce(self, pool: bytes, *, erased: bool) -> None:
        await self.connection.execute("SELECT pg_notify($1, $2)", CHANNEL, pool.hex())


class Listener:
    """Uses LISTEN to learn of appends at any relay that shares the database.

    It wakes long polls on a notification, and all of them on reconnecting, as some may be lost.
    """

    def __init__(self, url: PostgresUrl, waiters: Waiters) -> None:
        self.is_connected = False
        self._url = url
        self._waiters = waiters
        self._has_tried = asyncio.Event()
        self._trouble = ""

    async def start(self) -> None:
        self._task = asyncio.create_task(self._keep_listening())
        await self._has_tried.wait()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._listen()
            except Exception as error:  # noqa: BLE001
                if (trouble := explain(self._url, error).message) != self._trouble:
                    log.error("%s", trouble)
                self._trouble = trouble
            self.is_connected = False
            self._has_tried.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self) -> None:
        connection, closed = await connect(self._url), asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: closed.set())
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await connection.execute("SELECT pg_advisory_lock_shared($1)", RUNNING_LOCK)
                await connection.add_listener(CHANNEL, self._on_notification)
            if self._trouble:
                log.info("the database is back")
            self.is_connected, self._trouble = True, ""
            self._has_tried.set()
            self._waiters.wake_all()
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(PING_SECONDS):
                        await closed.wait()
                # Fails if the connection has closed, or has died without a word.
                await connection.execute("SELECT 1", timeout=TIMEOUT_SECONDS)
        finally:
            connection.terminate()

    def _on_notification(
        self, _connection: object, _process: int, _channel: str, pool: object
    ) -> None:
        with suppress(ValueError):
            self._waiters.wake(bytes.fromhex(str(pool)))


@asynccontextmanager
async def connected(url: PostgresUrl) -> AsyncIterator["Connection"]:
    """Connect for a block, with no time limit, and explain any failure of the database."""
    try:
        connection = await connect(url)
        try:
            await require_session(url, connection)
            yield connection
        finally:
            connection.terminate()
    except (*CONNECTION_ERRORS, asyncpg.PostgresError) as error:
        raise explain(url, error) from None


@asynccontextmanager
async def exclusive_transaction(url: PostgresUrl, *, create: bool) -> AsyncIterator["Connection"]:
    """Begin a transaction that brings the tables up to date, and during which no relay starts."""
    async with connected(url) as connection:
        await connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        await connection.execute("SELECT pg_advisory_xact_lock($1)", _MIGRATION_LOCK)
        await _migrate(url, connection, await version_of(url, connection, create=create))
        yield connection
        await connection.execute("COMMIT")


async def version_of(url: PostgresUrl, connection: "Connection", *, create: bool = False) -> int:
    """Return the version of the relay's tables, and raise if it is later than ours."""
    if not await connection.fetchval(
        """SELECT count(*) FROM pg_tables
           WHERE tablename = 'lorelog_schema' AND schemaname = ANY(current_schemas(false))"""
    ):
        if not create:
            raise schema.no_relay_at(url)
        await connection.execute("CREATE TABLE lorelog_schema AS SELECT 0 AS version")
    version = int(await connection.fetchval("SELECT version FROM lorelog_schema"))
    schema.pending(url, version, schema.POSTGRES)
    return version


async def _migrate(url: PostgresUrl, connection: "Connection", version: int) -> None:
    for number, script in enumerate(schema.pending(url, version, schema.POSTGRES), version + 1):
        try:
            await connection.execute(f"{script}; UPDATE lorelog_schema SET version = {number}")
        except asyncpg.DuplicateTableError:
            raise LorelogError(
                "not_a_relay_database",
                f"{url} holds another program's tables. It was left as it is.",
                "Give the relay a database of its own.",
            ) from None

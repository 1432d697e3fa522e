"""What the store needs of a database. Statements are PostgreSQL's, and suit SQLite as well."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ledger.errors import LorelogError
from relay.server.location import Location
from relay.server.waiters import Waiters

T = TypeVar("T")
Row = Sequence[Any]


class Reader(Protocol):
    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        """Placeholders are `$1`, `$2` and so on.

        A list of bytes stands in `= ANY($1)`, or in `FROM unnest($1::bytea[]) AS name`.
        """


class Transaction(Reader, Protocol):
    async def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None: ...

    async def announce(self, pool: bytes, *, erased: bool) -> None:
        """On commit, wake those who wait for the pool, at every relay."""


Work = Callable[[Transaction], Coroutine[Any, Any, T]]


class Driver(Reader, Protocol):
    async def write(self, work: Work[T]) -> T:
        """One transaction, which runs to its end even if the caller is cancelled.

        `work` may await nothing but its transaction. Others may write at the same time, and each
        statement sees what they have committed, so it must update a row to have it to itself.
        """

    async def listen(self, waiters: Waiters) -> None:
        """From now on, no announcement is missed."""

    async def fault(self) -> str | None:
        """What is wrong, although statements may still run."""

    async def close(self) -> None: ...


@asynccontextmanager
async def opened(location: Location, *, create: bool = True) -> AsyncIterator[Driver]:
    """The database, with its tables brought up to date."""
    driver: Driver
    if isinstance(location, Path):
        from relay.server.sqlite import SqliteDriver

        driver = await SqliteDriver.open(location, create=create)
    else:
        require_driver(location)
        from relay.server.postgres import PostgresDriver

        driver = await PostgresDriver.open(location, create=create)
    try:
        yield driver
    finally:
        await driver.close()


def run_on(
    location: Location, work: Callable[[Driver], Awaitable[T]], *, create: bool = False
) -> T:
    """For a command. It works whether or not relays are serving from the database."""

    async def run() -> T:
        async with opened(location, create=create) as driver:
            return await work(driver)

    with ThreadPoolExecutor(1) as thread:  # The caller's may have an event loop of its own.
        return thread.submit(asyncio.run, run()).result()


def require_driver(location: Location) -> None:
    if not isinstance(location, Path) and not find_spec("asyncpg"):
        raise LorelogError(
            "missing_extra",
            "A relay on PostgreSQL needs the `postgres` extra, which is not installed.",
            "Install lorelog again as `lorelog[postgres]`.",
        )

"""Opens a relay's database with the driver that its location needs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from ledger.errors import LorelogError
from relay.server.driver import Driver, T
from relay.server.location import Location
from relay.server.sqlite import SqliteDriver


@asynccontextmanager
async def opened(
    location: Location, *, create: bool = True, read_only: bool = False
) -> AsyncIterator[Driver]:
    """Open the database for a block. Unless `read_only`, its tables are brought up to date."""
    driver: Driver
    if isinstance(location, Path):
        driver = await SqliteDriver.open(location, create=create, read_only=read_only)
    else:
        require_driver(location)
        from relay.server.postgres import PostgresDriver

        driver = await PostgresDriver.open(location, create=create, read_only=read_only)
    try:
        yield driver
    finally:
        await driver.close()


def run_on(
    location: Location, work: Callable[[Driver], Awaitable[T]], *, create: bool = False
) -> T:
    """Open the database and run `work` on it, blocking. Relays may be serving from it meanwhile."""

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

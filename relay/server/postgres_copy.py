"""Copies a relay's data between SQLite and PostgreSQL, all of it or none."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.database import Database, marks
from relay.server import schema
from relay.server.driver import Row
from relay.server.location import PostgresUrl, in_use, not_empty
from relay.server.postgres import RUNNING_LOCK, connected, exclusive_transaction, version_of
from relay.server.sqlite import create_tables, lock_exclusively, open_database

if TYPE_CHECKING:
    from relay.server.postgres import Connection

_ROWS_AT_ONCE = 128
_TABLES = ", ".join(schema.TABLES)


async def copy_to_postgres(
    source: Path, target: PostgresUrl, *, replace: bool = False
) -> dict[str, int]:
    """Copy every table in one transaction, and return the row counts. The source keeps its data."""
    with closing(open_database(source, create=False)) as database:
        lock_exclusively(database)  # A running relay would accept writes that the copy lacks.
        async with exclusive_transaction(target, create=True) as connection:
            if replace:
                if not await connection.fetchval(
                    "SELECT pg_try_advisory_xact_lock($1)", RUNNING_LOCK
                ):
                    raise in_use(target)
                await connection.execute(f"TRUNCATE {_TABLES}")
            await connection.execute(f"LOCK TABLE {_TABLES} IN EXCLUSIVE MODE")
            for table in schema.TABLES:
                if await connection.fetchval(f"SELECT 1 FROM {table} LIMIT 1"):
                    raise not_empty(target, table)
            copied = {name: await _copy(database, connection, name) for name in schema.TABLES}
            await connection.execute(f"ANALYZE {_TABLES}")
    return copied


async def copy_from_postgres(source: PostgresUrl, target: Path) -> None:
    """Copy one snapshot of every table into an empty file. Relays may write meanwhile."""
    with closing(Database(target)) as database:
        async with connected(source) as connection:
            create_tables(database, await version_of(source, connection))
            # Locked before the snapshot is taken, since a snapshot does not survive a TRUNCATE.
            await connection.execute(
                f"BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK TABLE {_TABLES} IN ACCESS SHARE MODE"
            )
            for table in schema.TABLES:
                cursor = await connection.cursor(f"SELECT * FROM {table}")
                while rows := await cursor.fetch(_ROWS_AT_ONCE):
                    names = list(rows[0].keys())
                    sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks(names)})"
                    with database.transaction():
                        database.execute_many(sql, map(tuple, rows))


async def _copy(database: Database, connection: "Connection", table: str) -> int:
    columns = (await connection.prepare(f"SELECT * FROM {table}")).get_attributes()
    names = [column.name for column in columns]
    flags = {column.name for column in columns if column.type.name == "bool"}
    status = await connection.copy_records_to_table(
        table, columns=names, records=_rows(database, table, names, flags)
    )
    return int(status.removeprefix("COPY "))


def _rows(database: Database, table: str, names: Sequence[str], flags: set[str]) -> Iterator[Row]:
    sql = f"SELECT rowid, {', '.join(names)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    last = 0
    while rows := database.execute(sql, (last, _ROWS_AT_ONCE)):
        last = rows[-1][0]
        for _, *values in rows:
            named = zip(names, values, strict=True)
            yield [bool(value) if name in flags else value for name, value in named]

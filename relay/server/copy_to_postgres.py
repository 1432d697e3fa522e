"""Copies a relay's data from SQLite to PostgreSQL, all of it or none."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import asyncpg

from ledger.database import Database
from ledger.errors import LorelogError, StorageError
from relay.server import schema
from relay.server.driver import Row
from relay.server.location import PostgresUrl
from relay.server.postgres import ExclusiveTransaction
from relay.server.postgres_connection import CONNECTION_ERRORS, connect, explain
from relay.server.sqlite import open_database

_ROWS_AT_ONCE = 128


async def move_to_postgres(source: Path, target: PostgresUrl) -> dict[str, int]:
    """Copy every table in one transaction, and return the row counts. The source keeps its data."""
    with closing(open_database(source, create=False)) as database:
        _lock_exclusively(database)
        try:
            with closing(ExclusiveTransaction(await connect(target))) as transaction:
                await transaction.begin(target, create=True)
                await _require_empty(transaction, target)
                copied = {name: await _copy(database, transaction, name) for name in schema.TABLES}
                await transaction.rows(f"ANALYZE {', '.join(schema.TABLES)}")
                await transaction.rows("COMMIT")
        except (*CONNECTION_ERRORS, asyncpg.PostgresError) as error:
            raise explain(target, error) from None
    return copied


def _lock_exclusively(database: Database) -> None:
    """Lock the SQLite file, since a running relay would accept writes that the copy lacks."""
    try:
        database.execute(
            "PRAGMA busy_timeout = 500; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"
        )
    except StorageError as error:
        if error.code != "busy":
            raise
        message = f"A relay or another program has {database.path} open."
        raise LorelogError("relay_running", message, "Stop it, and try again.") from None


async def _require_empty(transaction: ExclusiveTransaction, target: PostgresUrl) -> None:
    await transaction.rows(f"LOCK TABLE {', '.join(schema.TABLES)} IN EXCLUSIVE MODE")
    for table in schema.TABLES:
        if await transaction.rows(f"SELECT 1 FROM {table} LIMIT 1"):
            raise LorelogError(
                "not_empty",
                f"{target} holds a relay's {table} already. Nothing was copied.",
                "Name an empty database. Two relays cannot be merged.",
            )


async def _copy(database: Database, transaction: ExclusiveTransaction, table: str) -> int:
    columns = (await transaction.connection.prepare(f"SELECT * FROM {table}")).get_attributes()
    names = [column.name for column in columns]
    flags = {column.name for column in columns if column.type.name == "bool"}
    status = await transaction.connection.copy_records_to_table(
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

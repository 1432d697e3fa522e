"""Backs up and restores a relay. A backup of either database is one SQLite file."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.database import Database
from ledger.errors import DamagedDatabase, LorelogError
from ledger.files import make_private_directory, replacing
from relay.server import schema, sqlite
from relay.server.database import require_driver
from relay.server.location import Location, not_empty


def back_up(source: Location, file: Path) -> dict[str, int]:
    """Write a snapshot to a new file, which appears whole or not at all. Returns its row counts.

    Relays may be running. Nothing is migrated, so the version that wrote the tables can use both.
    """
    require_driver(source)
    if file.exists():
        raise LorelogError("exists", f"{file} exists already.", "Name a new file.")
    with replacing(file) as draft:
        if isinstance(source, Path):
            _snapshot(source, draft)
        else:
            from relay.server.postgres_copy import copy_from_postgres

            asyncio.run(copy_from_postgres(source, draft))
        with closing(Database(draft)) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")  # So that it opens on a read-only disk.
            _begin_catch_up(copy)  # In case it is copied into place by hand.
            return _row_counts(copy)


def restore(file: Path, target: Location, *, replace: bool) -> dict[str, int]:
    """Fill a stopped relay's database from a backup, and begin catch-up mode, in one transaction.

    Without `replace` the database must be empty. Returns the row counts.
    """
    require_driver(target)
    file.stat()
    if beside := target.parent if isinstance(target, Path) else None:
        make_private_directory(beside)
    with TemporaryDirectory(prefix="restoring-", dir=beside) as folder:
        _snapshot(file, draft := Path(folder, "relay.db"))
        with closing(sqlite.open_database(draft)) as copy:
            _begin_catch_up(copy)
            if isinstance(target, Path):
                return _copy_to_sqlite(copy, target, replace=replace)
        from relay.server.postgres_copy import copy_to_postgres

        return asyncio.run(copy_to_postgres(draft, target, replace=replace))


def _snapshot(source: Path, target: Path) -> None:
    """Copy a relay's file row by row, which finds damage and leaves out what was deleted."""
    with closing(sqlite.open_read_only(source)) as database:
        try:
            database.execute("VACUUM INTO ?", [str(target.absolute())])
        except DamagedDatabase as error:
            raise sqlite.not_ours(source) from error


def _copy_to_sqlite(source: Database, target: Path, *, replace: bool) -> dict[str, int]:
    with closing(sqlite.open_database(target)) as database:
        sqlite.lock_exclusively(database)
        for table in () if replace else schema.TABLES:
            if database.value(f"SELECT 1 FROM {table} LIMIT 1"):
                raise not_empty(target, table)
        source.copy_to(database)
    return _row_counts(source)


def _begin_catch_up(database: Database) -> None:
    database.execute("REPLACE INTO modes (name, since) VALUES ('catch_up', ?)", [int(time.time())])


def _row_counts(database: Database) -> dict[str, int]:
    return {table: database.value(f"SELECT count(*) FROM {table}") for table in schema.TABLES}

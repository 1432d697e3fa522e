"""The tables of a relay's SQLite file, and the opening of it."""

from pathlib import Path

from ledger.database import Database
from ledger.errors import DamagedDatabase, StorageError
from ledger.files import FileLock, make_private_directory

VERSION = 1

_APPLICATION_ID = int.from_bytes(b"LLre", "big")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE tokens (
    hash BLOB PRIMARY KEY, expires INTEGER NOT NULL, used INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE accounts (
    id BLOB PRIMARY KEY,  -- That of its personal pool.
    created INTEGER NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE pools (
    id BLOB PRIMARY KEY,
    account BLOB NOT NULL REFERENCES accounts,
    seq INTEGER NOT NULL,
    head BLOB NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0,
    missing INTEGER NOT NULL DEFAULT 0,
    roster BLOB NOT NULL
) STRICT;
CREATE INDEX pools_by_account ON pools (account);
CREATE TABLE entries (
    pool BLOB NOT NULL REFERENCES pools,
    seq INTEGER NOT NULL,
    hash BLOB NOT NULL,
    event BLOB,
    carrier BLOB,
    erased INTEGER NOT NULL DEFAULT 0,
    entry BLOB NOT NULL,
    signature BLOB NOT NULL,
    payload BLOB,
    PRIMARY KEY (pool, seq),
    UNIQUE (pool, event)
) STRICT;
CREATE INDEX missing_payloads ON entries (pool, seq)
    WHERE event IS NOT NULL AND payload IS NULL AND NOT erased
"""


def open_database(path: Path) -> Database:
    """Makes the file if it is new, and leaves alone one that is something else."""
    make_private_directory(path.parent)
    try:
        database = Database(path, durable=True)
        try:
            _prepare(database)
        except BaseException:
            database.close()
            raise
    except DamagedDatabase as error:
        raise _not_ours(path) from error
    return database


def _prepare(database: Database) -> None:
    path = database.path
    if _is_blank(database):
        with FileLock(path.with_name(f"{path.name}.lock")):
            if _is_blank(database):
                database.create(_SCHEMA, VERSION)
    if database.value("PRAGMA application_id") != _APPLICATION_ID:
        raise _not_ours(path)
    if database.version != VERSION:
        message = f"{path} was written by a newer lorelog."
        raise StorageError("upgrade_needed", message, "Upgrade lorelog.")


def _is_blank(database: Database) -> bool:
    return not database.value("SELECT count(*) FROM sqlite_schema")


def _not_ours(path: Path) -> StorageError:
    return StorageError(
        "not_a_relay_database",
        f"{path} is damaged, or is not a relay's database.",
        "Name another file, or put a backup in its place. Devices refill a new one.",
    )

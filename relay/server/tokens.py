"""Enrolment tokens: random, good for one account, and stored only as hashes."""

from contextlib import closing
from pathlib import Path

from identity.keys import new_seed
from ledger.database import Database
from ledger.labels import digest
from relay.errors import failure
from relay.server.schema import open_database


def issue_token(path: Path, expires: float) -> bytes:
    """Works whether or not a relay is serving from the database at `path`."""
    token = new_seed()
    with closing(open_database(path)) as database:
        sql = "INSERT INTO tokens (hash, expires) VALUES (?, ?)"
        database.execute(sql, (_hash(token), int(expires)))
    return token


def check_token(database: Database, token: bytes, now: float) -> None:
    rows = database.execute("SELECT used, expires FROM tokens WHERE hash = ?", (_hash(token),))
    if not rows:
        raise failure("unknown_token")
    used, expires = rows[0]
    if used:
        raise failure("used_token")
    if expires <= now:
        raise failure("expired_token")


def use_token(database: Database, token: bytes, now: float) -> None:
    """The caller holds a write transaction."""
    check_token(database, token, now)
    database.execute("UPDATE tokens SET used = 1 WHERE hash = ?", (_hash(token),))


def _hash(token: bytes) -> bytes:
    return digest(b"token", token)

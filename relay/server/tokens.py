"""Enrolment tokens: random, good for one account, and stored only as hashes."""

from identity.keys import new_seed
from ledger.labels import digest
from relay.errors import failure
from relay.server.database import run_on
from relay.server.driver import Reader, Transaction
from relay.server.location import Location


def issue_token(path: Location, expires: float, label: str = "") -> bytes:
    """Create and store an enrolment token. The account that it makes gets the label."""
    token = new_seed()

    async def store(write: Transaction) -> None:
        sql = "INSERT INTO tokens (hash, expires, label) VALUES ($1, $2, $3)"
        await write.rows(sql, _hash(token), int(expires), label)

    run_on(path, lambda driver: driver.write(store), create=True)
    return token


async def check_token(reader: Reader, token: bytes, now: float) -> None:
    rows = await reader.rows("SELECT used, expires FROM tokens WHERE hash = $1", _hash(token))
    if not rows:
        raise failure("unknown_token")
    used, expires = rows[0]
    if used:
        raise failure("used_token")
    if expires <= now:
        raise failure("expired_token")


async def use_token(transaction: Transaction, token: bytes, now: float) -> str:
    """Mark a valid token as used, and return its label."""
    await check_token(transaction, token, now)
    sql = "UPDATE tokens SET used = TRUE WHERE hash = $1 AND NOT used RETURNING label"
    if not (rows := await transaction.rows(sql, _hash(token))):
        raise failure("used_token")
    return str(rows[0][0])


def _hash(token: bytes) -> bytes:
    return digest(b"token", token)

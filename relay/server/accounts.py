"""Lists and changes a relay's accounts for its operator. A change holds from the next request."""

import re
from datetime import UTC, datetime

import msgspec

from ledger.errors import LorelogError
from relay.server import store
from relay.server.driver import Driver, Reader
from relay.server.options import Quota

_SHORTEST_PREFIX = 4


class Account(msgspec.Struct, frozen=True):
    id: str
    """The ID of the account's personal pool, in hex."""
    label: str
    created: datetime
    suspended: bool
    bytes: int
    most_bytes: int
    pools: int
    most_pools: int


class PoolUsage(msgspec.Struct, frozen=True):
    id: str
    personal: bool
    entries: int
    bytes: int
    members: int
    devices: int
    missing: int
    """The number of payloads that wait to be refilled."""


class Totals(msgspec.Struct, frozen=True):
    accounts: int
    bytes: int


async def largest(reader: Reader, quota: Quota, limit: int) -> list[Account]:
    return await _accounts(reader, quota, "ORDER BY bytes DESC, id LIMIT $1", limit)


async def totals(reader: Reader) -> Totals:
    sql = "SELECT count(*), CAST(coalesce(sum(bytes), 0) AS bigint) FROM accounts"
    return Totals(*(await reader.rows(sql))[0])


async def find(reader: Reader, quota: Quota, name: str) -> Account:
    """Find an account by its label, or by the start of its ID or of one of its pools' IDs."""
    name, found = name.strip(), []
    if name and name.isprintable():
        found += await _accounts(reader, quota, "WHERE label = $1 LIMIT 2", name)
    if re.fullmatch(f"[0-9a-fA-F]{{{_SHORTEST_PREFIX},64}}", name):
        low, high = (bytes.fromhex(name.ljust(64, digit)) for digit in "0f")
        paying = "WHERE id IN (SELECT account FROM pools WHERE id BETWEEN $1 AND $2) LIMIT 2"
        found += await _accounts(reader, quota, paying, low, high)
    hint = "`lorelog relay accounts` lists them."
    if not found:
        raise LorelogError("unknown_account", f"No account has the label or ID `{name}`.", hint)
    if len(set(found)) > 1:
        message = f"`{name}` fits more than one account."
        raise LorelogError("ambiguous_account", message, f"Give more of its ID. {hint}")
    return found[0]


async def pools_of(reader: Reader, account: Account) -> list[PoolUsage]:
    sql = "SELECT id, bytes FROM pools WHERE account = $1 ORDER BY bytes DESC, id"
    usage = []
    for id, size in await reader.rows(sql, bytes.fromhex(account.id)):
        if pool := await store.pool(reader, id):
            roster = pool.roster
            devices = sum(not device.is_recovery for device in roster.devices.values())
            counts = (roster.seq + 1, size, len(roster.members), devices, pool.missing)
            usage.append(PoolUsage(id.hex(), roster.personal, *counts))
    return usage


async def change(driver: Driver, account: Account, **columns: int | None) -> None:
    """Set an account's `suspended`, `most_bytes` or `most_pools`. None means the relay's quota."""
    assignments = ", ".join(f"{name} = ${place}" for place, name in enumerate(columns, 2))
    sql, id = f"UPDATE accounts SET {assignments} WHERE id = $1", bytes.fromhex(account.id)
    await driver.write(lambda write: write.rows(sql, id, *columns.values()))


async def _accounts(reader: Reader, quota: Quota, which: str, *values: object) -> list[Account]:
    rows = await reader.rows(
        f"""SELECT id, label, created, suspended, bytes, most_bytes, most_pools,
                   (SELECT count(*) FROM pools WHERE account = accounts.id)
            FROM accounts {which}""",
        *values,
    )
    return [
        Account(
            id=id.hex(),
            label=label,
            created=datetime.fromtimestamp(created, UTC),
            suspended=bool(suspended),
            bytes=size,
            most_bytes=most_bytes or quota.account_bytes,
            pools=pools,
            most_pools=most_pools or quota.account_pools,
        )
        for id, label, created, suspended, size, most_bytes, most_pools, pools in rows
    ]

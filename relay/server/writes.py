"""Changes a relay's pools, in either database. Each public function is one transaction.

Each locks its pool's row before that pool's entries and its account, so none can deadlock.
"""

import msgspec
from msgspec.structs import astuple

from identity.roster import encode_roster
from relay.errors import HeadMoved, failure
from relay.server import catch_up_mode, store
from relay.server.admission import CheckedBatch
from relay.server.driver import Transaction
from relay.server.options import Quota
from relay.server.tokens import use_token
from relay.server.write_queue import Queue, decode_queue, encode_queue
from relay.wire import PoolHead, size_of


class WriteContext(msgspec.Struct, frozen=True):
    """The sender, time and quota under which a batch is stored."""

    sender: bytes
    now: float
    quota: Quota
    is_refill: bool
    is_exempt: bool = False
    """Whether the batch is stored despite the account's quota or suspension."""


class _Account(msgspec.Struct, frozen=True):
    is_over_quota: bool
    is_suspended: bool


async def enrol(
    write: Transaction, token: bytes, batch: CheckedBatch, context: WriteContext
) -> PoolHead:
    """Create an account and its personal pool. The token is used up only if the account is new."""
    id = batch.roster.pool
    sql = "INSERT INTO accounts (id, created) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1"
    if await write.rows(sql, id, int(context.now)):
        label = await use_token(write, token, context.now)
        await write.rows("UPDATE accounts SET label = $2 WHERE id = $1", id, label)
    return await create(write, id, batch, context)


async def enrol_member(
    write: Transaction, team: bytes, seat: bytes, batch: CheckedBatch, context: WriteContext
) -> PoolHead:
    """Create an account and its personal pool for a team's member, once for each seat.

    It counts against a sponsor: the account, made with a token, from which the invites descend.
    """
    id = batch.roster.pool
    [(sponsor, label, is_suspended)] = await write.rows(
        """UPDATE accounts SET bytes = bytes WHERE id = (
               SELECT coalesce(sponsor, id) FROM accounts
               WHERE id = (SELECT account FROM pools WHERE id = $1)
           ) RETURNING id, label, suspended""",
        team,
    )
    if is_suspended:
        raise failure("account_suspended")
    await write.rows(
        """INSERT INTO accounts (id, created, label, sponsor, seat) VALUES ($1, $2, $3, $4, $5)
           ON CONFLICT DO NOTHING""",
        *(id, int(context.now), f"invited by {label or sponsor.hex()[:12]}", sponsor, seat),
    )
    members = await write.rows("SELECT id FROM accounts WHERE sponsor = $1", sponsor)
    if id not in (member for (member,) in members) or len(members) > context.quota.account_members:
        raise failure("too_many_members")
    return await create(write, id, batch, context)


async def create(
    write: Transaction, account: bytes, batch: CheckedBatch, context: WriteContext
) -> PoolHead:
    """Create a pool from its first batch. A pool that exists is left as it is."""
    pool = batch.roster.pool
    if not await write.rows(
        """INSERT INTO pools (id, account, seq, head, roster) VALUES ($1, $2, -1, $3, $3)
           ON CONFLICT DO NOTHING RETURNING 1""",
        pool,
        account,
        batch.prev,
    ):
        return await _head(write, pool)
    sql = "UPDATE accounts SET bytes = bytes WHERE id = $1 RETURNING most_pools"
    [(most,)] = await write.rows(sql, account)
    [(pools,)] = await write.rows("SELECT count(*) FROM pools WHERE account = $1", account)
    if pools > (most or context.quota.account_pools):
        raise failure("too_many_pools")
    return await append(write, batch, context)


async def append(write: Transaction, batch: CheckedBatch, context: WriteContext) -> PoolHead:
    """Store a checked batch, or raise `HeadMoved` if the pool has grown since the check."""
    is_catching_up = await catch_up_mode.catching_up_since(write) is not None
    if is_catching_up and not context.is_refill:
        raise failure("catching_up")
    pool, rows = batch.roster.pool, batch.rows
    await _move_head(write, batch, context)
    dropped = await _erase(write, pool, list(batch.erased))
    size = sum(size_of(row.signed) for row in rows) - sum(dropped)
    absent = sum(bool(row.event) and not row.erased and row.signed.payload is None for row in rows)
    # Before the entries go in, so that a full account's attempts leave no dead rows behind.
    account = await _charge(write, pool, size, absent - dropped.count(0), context.quota)
    if not context.is_exempt:
        # Anyone can call a batch a refill, so that counts only while the operator asks for them.
        if account.is_suspended and not is_catching_up:
            raise failure("account_suspended")
        if account.is_over_quota and size > 0:
            raise failure("quota_full")
    await write.insert(
        "entries",
        ("pool", "seq", "hash", "event", "carrier", "erased", "entry", "signature", "payload"),
        (
            (pool, row.seq, row.hash, row.event, row.carrier, row.erased, *astuple(row.signed))
            for row in rows
        ),
    )
    await write.announce(pool, erased=bool(batch.erased))
    return PoolHead(batch.roster.seq, batch.roster.head)


async def refill(write: Transaction, pool: bytes, seq: int, payload: bytes, quota: Quota) -> None:
    await _lock(write, pool)
    stored = await store.stored(write, pool, seq)
    if stored is None or stored.erased:
        raise failure("payload_erased" if stored else "no_payload")
    if stored.payload is None:
        if (await _charge(write, pool, len(payload), -1, quota)).is_over_quota:
            raise failure("quota_full")
        sql = "UPDATE entries SET payload = $3 WHERE pool = $1 AND seq = $2"
        await write.rows(sql, pool, seq, payload)


async def join_queue(write: Transaction, pool: bytes, key: bytes, now: float) -> None:
    await _lock(write, pool)
    queue = await store.queue(write, pool)
    await _set_queue(write, pool, queue.at(now).joined_by(key, now))


async def leave_queue(write: Transaction, pool: bytes, key: bytes, now: float) -> None:
    await _lock(write, pool)
    queue = await store.queue(write, pool)
    await _set_queue(write, pool, queue.at(now).left_by(key, now))
    await write.announce(pool, erased=False)


async def _move_head(write: Transaction, batch: CheckedBatch, context: WriteContext) -> None:
    roster = batch.roster
    moved = await write.rows(
        """UPDATE pools SET seq = $3, head = $4, roster = $5 WHERE id = $1 AND head = $2
           RETURNING queue""",
        roster.pool,
        batch.prev,
        roster.seq,
        roster.head,
        encode_roster(roster),
    )
    if not moved:
        raise HeadMoved(await _head(write, roster.pool))
    if (queue := decode_queue(moved[0][0])).keys:
        await _set_queue(
            write, roster.pool, queue.at(context.now).left_by(context.sender, context.now)
        )


async def _erase(write: Transaction, pool: bytes, events: list[bytes]) -> list[int]:
    """Erase events' payloads. Returns the size of each newly erased one, or 0 if missing."""
    if not events:
        return []
    which = "WHERE pool = $1 AND event = ANY($2) AND NOT erased"
    sql = f"SELECT coalesce(length(payload), 0) FROM entries {which}"
    sizes = await write.rows(sql, pool, events)
    await write.rows(f"UPDATE entries SET payload = NULL, erased = TRUE {which}", pool, events)
    return [size for (size,) in sizes]


async def _charge(
    write: Transaction, pool: bytes, size: int, missing: int, quota: Quota
) -> _Account:
    sql = """UPDATE pools SET bytes = bytes + $2, missing = missing + $3 WHERE id = $1
             RETURNING account"""
    [(account,)] = await write.rows(sql, pool, size, missing)
    sql = """UPDATE accounts SET bytes = bytes + $2 WHERE id = $1
             RETURNING bytes, most_bytes, suspended"""
    [(used, most, is_suspended)] = await write.rows(sql, account, size)
    return _Account(used > (most or quota.account_bytes), is_suspended)


async def _lock(write: Transaction, pool: bytes) -> None:
    await write.rows("UPDATE pools SET seq = seq WHERE id = $1", pool)


async def _set_queue(write: Transaction, pool: bytes, queue: Queue) -> None:
    await write.rows("UPDATE pools SET queue = $2 WHERE id = $1", pool, encode_queue(queue))


async def _head(write: Transaction, pool: bytes) -> PoolHead:
    if head := await store.head(write, pool):
        return head
    raise failure("unknown_pool")

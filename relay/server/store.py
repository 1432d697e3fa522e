"""Reads a relay's pools, from either database. Each function is one statement."""

from collections.abc import Collection

import msgspec

from identity.entries import SignedEntry
from identity.roster import Roster, decode_roster
from relay.server.driver import Reader
from relay.server.write_queue import Queue, decode_queue
from relay.wire import MOST_BATCH_BYTES, MOST_PAGE_ENTRIES, PoolHead


class Pool(msgspec.Struct, frozen=True):
    roster: Roster
    missing: int
    queue: Queue

    @property
    def head(self) -> PoolHead:
        return PoolHead(self.roster.seq, self.roster.head)


class StoredEntry(msgspec.Struct, frozen=True):
    entry: bytes
    payload: bytes | None
    erased: bool


async def pool(reader: Reader, id: bytes) -> Pool | None:
    rows = await reader.rows("SELECT roster, missing, queue FROM pools WHERE id = $1", id)
    return Pool(decode_roster(rows[0][0]), rows[0][1], decode_queue(rows[0][2])) if rows else None


async def head(reader: Reader, pool: bytes) -> PoolHead | None:
    rows = await reader.rows("SELECT seq, head FROM pools WHERE id = $1", pool)
    return PoolHead(*rows[0]) if rows else None


async def queue(reader: Reader, pool: bytes) -> Queue:
    [(stored,)] = await reader.rows("SELECT queue FROM pools WHERE id = $1", pool)
    return decode_queue(stored)


async def hash_at(reader: Reader, pool: bytes, seq: int) -> bytes:
    [(hash,)] = await reader.rows(
        "SELECT hash FROM entries WHERE pool = $1 AND seq = $2", pool, seq
    )
    return bytes(hash)


async def carriers(
    reader: Reader, pool: bytes, events: Collection[bytes], until: int
) -> dict[bytes, bytes]:
    # One look-up for each. Given a list, or a bare `seq`, a planner that takes the pool for a
    # small one walks all of it.
    sql = """SELECT id, (SELECT carrier FROM entries
                         WHERE pool = $1 AND event = id AND seq + 0 <= $3)
             FROM unnest($2::bytea[]) AS id"""
    rows = await reader.rows(sql, pool, list(events), until) if events else ()
    return {event: carrier for event, carrier in rows if carrier}


async def page(
    reader: Reader, pool: bytes, after: int, until: int, *, payloads: bool
) -> list[SignedEntry]:
    """Read the entries after seq `after`, up to `until`, as many as fit in one reply."""
    payload, size = ("payload", "coalesce(length(payload), 0)") if payloads else ("NULL", "0")
    rows = await reader.rows(
        f"""SELECT entry, signature, {payload} FROM entries
            WHERE pool = $1 AND seq > $2 AND seq <= (
                SELECT max(seq) FROM (
                    SELECT seq, sum(length(entry) + length(signature) + {size})
                                OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS total
                    FROM entries WHERE pool = $1 AND seq > $2 AND seq <= $3
                ) AS sizes WHERE total <= {MOST_BATCH_BYTES}
            ) ORDER BY seq""",
        pool,
        after,
        min(until, after + MOST_PAGE_ENTRIES),
    )
    return [SignedEntry(*row) for row in rows]


async def stored(reader: Reader, pool: bytes, seq: int) -> StoredEntry | None:
    sql = "SELECT entry, payload, erased FROM entries WHERE pool = $1 AND seq = $2"
    rows = await reader.rows(sql, pool, seq)
    return StoredEntry(*rows[0]) if rows else None


async def missing(reader: Reader, pool: bytes, after: int) -> list[int]:
    rows = await reader.rows(
        f"""SELECT seq FROM entries
            WHERE pool = $1 AND seq > $2 AND event IS NOT NULL AND payload IS NULL AND NOT erased
            ORDER BY seq LIMIT {MOST_PAGE_ENTRIES}""",
        pool,
        after,
    )
    return [seq for (seq,) in rows]

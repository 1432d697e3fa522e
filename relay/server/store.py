"""A relay's data in SQLite. Each public method is one transaction, run off the event loop."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from itertools import accumulate
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
from msgspec.structs import astuple

from identity.entries import SignedEntry
from identity.roster import Roster, decode_roster, encode_roster
from ledger.database import Database
from relay.errors import HeadMoved, failure
from relay.server.admission import Admitted
from relay.server.options import Quota
from relay.server.schema import open_database
from relay.server.tokens import check_token, use_token
from relay.server.waiters import Waiters
from relay.wire import MOST_BATCH_BYTES, MOST_PAGE_ENTRIES, Head, size_of

P = ParamSpec("P")
T = TypeVar("T")


class Pool(msgspec.Struct, frozen=True):
    roster: Roster
    missing: int

    @property
    def head(self) -> Head:
        return Head(self.roster.seq, self.roster.head)


class Stored(msgspec.Struct, frozen=True):
    entry: bytes
    payload: bytes | None
    erased: bool


def _threaded(
    method: "Callable[Concatenate[SqliteStore, P], T]",
) -> "Callable[Concatenate[SqliteStore, P], Coroutine[Any, Any, T]]":
    @wraps(method)
    async def run(store: "SqliteStore", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(method, store, *args, **kwargs)
        return await store._loop.run_in_executor(store._thread, call)

    return run


class SqliteStore:
    def __init__(self, database: Database) -> None:
        self.waiters = Waiters()
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "relay-store")

    @classmethod
    async def open(cls, path: Path) -> "SqliteStore":
        return cls(await asyncio.to_thread(open_database, path))

    async def close(self) -> None:
        await self._loop.run_in_executor(self._thread, self._database.close)
        self._thread.shutdown()

    @_threaded
    def is_healthy(self) -> bool:
        self._database.execute("SELECT 1 FROM pools LIMIT 1")
        return not self._database.replaced

    @_threaded
    def check_token(self, token: bytes, now: float) -> None:
        check_token(self._database, token, now)

    @_threaded
    def pool(self, pool: bytes) -> Pool | None:
        rows = self._database.execute("SELECT roster, missing FROM pools WHERE id = ?", (pool,))
        return Pool(decode_roster(rows[0][0]), rows[0][1]) if rows else None

    @_threaded
    def hash_at(self, pool: bytes, seq: int) -> bytes:
        sql = "SELECT hash FROM entries WHERE pool = ? AND seq = ?"
        return bytes(self._database.value(sql, (pool, seq)))

    @_threaded
    def carriers(self, pool: bytes, events: Collection[bytes], until: int) -> dict[bytes, bytes]:
        sql = "SELECT event, carrier FROM entries WHERE pool = ? AND event = ? AND +seq <= ?"
        carriers: dict[bytes, bytes] = {}
        with self._database.transaction("DEFERRED"):
            for event in events:
                carriers.update(self._database.execute(sql, (pool, event, until)))
        return carriers

    @_threaded
    def page(self, pool: bytes, after: int, until: int, *, payloads: bool) -> list[SignedEntry]:
        payload = "payload" if payloads else "NULL"
        span = "FROM entries WHERE pool = ? AND seq > ? AND seq <= ? ORDER BY seq"
        sizes = self._database.execute(
            f"SELECT length(entry) + length(signature) + ifnull(length({payload}), 0) {span}",
            (pool, after, min(until, after + MOST_PAGE_ENTRIES)),
        )
        fitting = sum(total <= MOST_BATCH_BYTES for total in accumulate(row[0] for row in sizes))
        sql = f"SELECT entry, signature, {payload} {span}"
        rows = self._database.execute(sql, (pool, after, after + fitting))
        return [SignedEntry(*row) for row in rows]

    @_threaded
    def stored(self, pool: bytes, seq: int) -> Stored | None:
        sql = "SELECT entry, payload, erased FROM entries WHERE pool = ? AND seq = ?"
        rows = self._database.execute(sql, (pool, seq))
        return Stored(*rows[0]) if rows else None

    @_threaded
    def missing(self, pool: bytes, after: int) -> list[int]:
        rows = self._database.execute(
            """SELECT seq FROM entries INDEXED BY missing_payloads
               WHERE pool = ? AND seq > ? AND event IS NOT NULL AND payload IS NULL AND NOT erased
               ORDER BY seq LIMIT ?""",
            (pool, after, MOST_PAGE_ENTRIES),
        )
        return [seq for (seq,) in rows]

    @_threaded
    def enrol(self, token: bytes, batch: Admitted, quota: Quota, now: float) -> Head:
        """Uses up the token only if it makes the account."""
        pool = batch.roster.pool
        with self._database.transaction():
            if head := self._head(pool):
                return head
            use_token(self._database, token, now)
            sql = "INSERT INTO accounts (id, created) VALUES (?, ?)"
            self._database.execute(sql, (pool, int(now)))
            return self._create(pool, batch, quota)

    @_threaded
    def create(self, account: bytes, batch: Admitted, quota: Quota) -> Head:
        with self._database.transaction():
            return self._head(batch.roster.pool) or self._create(account, batch, quota)

    @_threaded
    def append(self, batch: Admitted, most_bytes: int | None) -> Head:
        """Raises `HeadMoved` unless the pool still ends where the batch was checked against."""
        with self._database.transaction():
            head = self._append(batch, most_bytes)
        # From here, so that polls wake even if the request that wrote has been dropped.
        self._loop.call_soon_threadsafe(self.waiters.wake, batch.roster.pool)
        if batch.erased:
            self._database.empty_log(patience=0.5)
        return head

    @_threaded
    def refill(self, pool: bytes, seq: int, payload: bytes, most_bytes: int) -> None:
        with self._database.transaction():
            sql = "SELECT erased FROM entries WHERE pool = ? AND seq = ?"
            if self._database.value(sql, (pool, seq)):
                raise failure("payload_erased")
            if self._database.execute(
                """UPDATE entries SET payload = ? WHERE pool = ? AND seq = ? AND payload IS NULL
                   RETURNING 1""",
                (payload, pool, seq),
            ):
                self._charge(pool, len(payload), -1, most_bytes)

    def _head(self, pool: bytes) -> Head | None:
        rows = self._database.execute("SELECT seq, head FROM pools WHERE id = ?", (pool,))
        return Head(*rows[0]) if rows else None

    def _create(self, account: bytes, batch: Admitted, quota: Quota) -> Head:
        pools = self._database.value("SELECT count(*) FROM pools WHERE account = ?", (account,))
        if pools >= quota.account_pools:
            raise failure("too_many_pools")
        self._database.execute(
            "INSERT INTO pools (id, account, seq, head, roster) VALUES (?, ?, -1, ?, x'')",
            (batch.roster.pool, account, batch.prev),
        )
        return self._append(batch, quota.account_bytes)

    def _append(self, batch: Admitted, most_bytes: int | None) -> Head:
        roster, pool = batch.roster, batch.roster.pool
        if not self._database.execute(
            "UPDATE pools SET seq = ?, head = ?, roster = ? WHERE id = ? AND head = ? RETURNING 1",
            (roster.seq, roster.head, encode_roster(roster), pool, batch.prev),
        ):
            head = self._head(pool)
            raise HeadMoved(head) if head else failure("unknown_pool")
        self._database.execute_many(
            """INSERT INTO entries (pool, seq, hash, event, carrier, entry, signature, payload)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                (pool, row.seq, row.hash, row.event, row.carrier, *astuple(row.signed))
                for row in batch.rows
            ),
        )
        added = sum(size_of(row.signed) for row in batch.rows)
        absent = sum(row.event is not None and row.signed.payload is None for row in batch.rows)
        dropped = self._erase(pool, batch.erased)
        self._charge(pool, added - sum(dropped), absent - dropped.count(0), most_bytes)
        return Head(roster.seq, roster.head)

    def _erase(self, pool: bytes, events: list[bytes]) -> list[int]:
        """The size of each payload that was not erased before; 0 for one that was missing."""
        which = "WHERE pool = ? AND event = ? AND NOT erased"
        sizes = []
        for event in events:
            sql = f"SELECT ifnull(length(payload), 0) FROM entries {which}"
            sizes += [size for (size,) in self._database.execute(sql, (pool, event))]
            sql = f"UPDATE entries SET payload = NULL, erased = 1 {which}"
            self._database.execute(sql, (pool, event))
        return sizes

    def _charge(self, pool: bytes, size: int, missing: int, most_bytes: int | None) -> None:
        account = self._database.value(
            """UPDATE pools SET bytes = bytes + ?, missing = missing + ? WHERE id = ?
               RETURNING account""",
            (size, missing, pool),
        )
        sql = "UPDATE accounts SET bytes = bytes + ? WHERE id = ? RETURNING bytes"
        used = self._database.value(sql, (size, account))
        if most_bytes is not None and size > 0 and used > most_bytes:
            raise failure("quota_full")

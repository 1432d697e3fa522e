"""What a relay does for an authenticated key: who may read what, and how a chain grows."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from identity.entries import AddEvent, SignedEntry, decode_entry, entry_hash, payload_hash
from identity.roster import EMPTY
from relay.errors import Diverged, HeadMoved, QuotaFull, RelayBehind, failure
from relay.server.admission import Admitted, admit, decode_batch, events_named
from relay.server.options import Quota
from relay.server.rates import RateLimit
from relay.server.store import Pool, SqliteStore, Stored
from relay.wire import START, CreatePool, Enrol, Head, Missing, Page

UPKEEP_PER_MINUTE = 10
"""Batches of removals and the like that one device may add to a full account."""


class Pools:
    def __init__(self, store: SqliteStore, quota: Quota, clock: Callable[[], float]) -> None:
        self._store = store
        self._quota = quota
        self._clock = clock
        self._upkeep = RateLimit(UPKEEP_PER_MINUTE)

    async def enrol(self, key: bytes, request: Enrol) -> Head:
        """A pool that is here already is left as it is, so a lost reply costs no token."""
        if pool := await self._store.pool(entry_hash(request.entries[0].entry)):
            return pool.head
        await self._store.check_token(request.token, self._clock())
        batch = await self._admit_first(key, request.entries, personal=True)
        return await self._store.enrol(request.token, batch, self._quota, self._clock())

    async def create(self, key: bytes, request: CreatePool) -> Head:
        payer = await self._store.pool(request.account)
        if not (payer and payer.roster.personal and key in payer.roster.devices):
            raise failure("not_enrolled")
        batch = await self._admit_first(key, request.entries, personal=False)
        return await self._store.create(request.account, batch, self._quota)

    async def append(self, key: bytes, id: bytes, signed: list[SignedEntry]) -> Head:
        """The entries' own signatures authorise them, so whoever holds them may refill."""
        pool = await self._pool(id)
        roster, entries = pool.roster, decode_batch(signed)
        if (entries[0].seq, entries[0].prev) != (roster.seq + 1, roster.head):
            raise HeadMoved(pool.head)
        carriers = await self._store.carriers(id, events_named(entries), roster.seq)
        batch = await asyncio.to_thread(admit, roster, signed, carriers, key, self._clock())
        try:
            return await self._store.append(batch, self._quota.account_bytes)
        except QuotaFull:
            if not batch.is_upkeep:
                raise
        self._upkeep.take(batch.signer)
        return await self._store.append(batch, most_bytes=None)

    async def read(self, key: bytes, id: bytes, after: Head, wait: float) -> Page:
        with self._store.waiters.watching(id) as grown:
            page = await self._page(key, id, after)
            if page.entries or not wait:
                return page
            with suppress(TimeoutError):
                await asyncio.wait_for(grown.wait(), wait)
        # The new entries may have removed this reader, so their right is weighed again.
        return await self._page(key, id, after)

    async def missing(self, key: bytes, id: bytes, after: int) -> Missing:
        await self._pool_of_device(key, id)
        return Missing(await self._store.missing(id, after))

    async def payload(self, key: bytes, id: bytes, seq: int) -> bytes:
        payload = (await self._stored(key, id, seq)).payload
        if payload is None:
            raise failure("no_payload")
        return payload

    async def refill(self, key: bytes, id: bytes, seq: int, payload: bytes) -> None:
        op = decode_entry((await self._stored(key, id, seq)).entry).op
        if not isinstance(op, AddEvent) or op.payload_hash != payload_hash(payload):
            raise failure("wrong_payload")
        await self._store.refill(id, seq, payload, self._quota.account_bytes)

    async def _admit_first(self, key: bytes, signed: list[SignedEntry], personal: bool) -> Admitted:
        batch = await asyncio.to_thread(admit, EMPTY, signed, {}, key, self._clock())
        if batch.roster.personal != personal:
            raise failure("wrong_pool_kind")
        return batch

    async def _page(self, key: bytes, id: bytes, after: Head) -> Page:
        pool = await self._pool(id)
        roster = pool.roster
        # Told to anyone who names the pool: a relay that was rolled back may not know the
        # very device that could refill it.
        if after.seq > roster.seq:
            raise RelayBehind(pool.head)
        if after != await self._head_at(pool, after.seq):
            raise Diverged(pool.head)
        head = pool.head
        if removal := roster.removed.get(key):
            head = await self._head_at(pool, removal.seq)
        elif invite := roster.invites.get(key):
            if invite.expires <= self._clock():
                raise failure("invite_expired")
        elif key not in roster.devices:
            raise failure("not_member")
        is_device = key in roster.devices
        entries = []
        if after.seq < head.seq:
            entries = await self._store.page(id, after.seq, head.seq, payloads=is_device)
        return Page(entries, head, pool.missing if is_device else 0)

    async def _head_at(self, pool: Pool, seq: int) -> Head:
        if seq == START.seq:
            return START
        if seq == pool.roster.seq:
            return pool.head
        return Head(seq, await self._store.hash_at(pool.roster.pool, seq))

    async def _stored(self, key: bytes, id: bytes, seq: int) -> Stored:
        pool = await self._pool_of_device(key, id)
        stored = await self._store.stored(id, seq) if seq <= pool.roster.seq else None
        if stored is None:
            raise failure("no_payload")
        if stored.erased:
            raise failure("payload_erased")
        return stored

    async def _pool_of_device(self, key: bytes, id: bytes) -> Pool:
        pool = await self._pool(id)
        if key not in pool.roster.devices:
            raise failure("not_member")
        return pool

    async def _pool(self, id: bytes) -> Pool:
        pool = await self._store.pool(id)
        if pool is None:
            raise failure("unknown_pool")
        return pool

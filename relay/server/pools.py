"""Serves an authenticated key's reads and writes of pools, after checking its rights."""

import asyncio
import time

from msgspec.structs import replace

from identity.entries import AddEvent, SignedEntry, decode_entry, entry_hash, payload_hash
from identity.pool_tokens import is_persons_key, may_read
from identity.roster import EMPTY
from relay.errors import Diverged, HeadMoved, QuotaFull, RelayBehind, failure
from relay.server import store, writes
from relay.server.admission import CheckedBatch, admit, decode_batch, events_named, is_upkeep
from relay.server.driver import Driver, Work
from relay.server.limits import RateLimit
from relay.server.long_polls import Waiters
from relay.server.metrics import Metrics
from relay.server.options import RelayOptions
from relay.server.store import Pool, StoredEntry
from relay.server.tokens import check_token
from relay.wire import START, TURN_WAIT_SECONDS, Append, CreatePool, Enrol, Missing, Page, PoolHead

UPKEEP_PER_MINUTE = 10
"""Batches of removals and the like that one device may add to a full or suspended account."""


class Pools:
    def __init__(
        self, database: Driver, waiters: Waiters, metrics: Metrics, options: RelayOptions
    ) -> None:
        self._database = database
        self._waiters = waiters
        self._metrics = metrics
        self.quota = options.quota
        self._clock = options.clock
        self._upkeep = RateLimit(UPKEEP_PER_MINUTE)

    async def enrol(self, key: bytes, request: Enrol) -> PoolHead:
        """Make an account and its personal pool. If the pool exists, the token stays unused."""
        if head := await store.head(self._database, entry_hash(request.entries[0].entry)):
            return head
        await check_token(self._database, request.token, self._clock())
        batch = await self._admit_first(key, request.entries, personal=True)
        token, context = request.token, self._context(key, request)
        return await self._store(request, lambda it: writes.enrol(it, token, batch, context))

    async def enrol_member(self, key: bytes, team: bytes, request: Append) -> PoolHead:
        """Make an account and its personal pool for a member of a team, without a token."""
        roster = (await self._pool(team)).roster
        if roster.personal or not is_persons_key(roster, key):
            raise failure("not_member")
        batch = await self._admit_first(key, request.entries, personal=True)
        if head := await store.head(self._database, batch.roster.pool):
            return head
        seat, context = roster.seat_of(key), self._context(key, request)
        return await self._store(
            request, lambda it: writes.enrol_member(it, team, seat, batch, context)
        )

    async def create(self, key: bytes, request: CreatePool) -> PoolHead:
        account = request.account
        payer = await store.pool(self._database, account)
        if not (payer and payer.roster.personal and key in payer.roster.devices):
            raise failure("not_enrolled")
        batch = await self._admit_first(key, request.entries, personal=False)
        if head := await store.head(self._database, batch.roster.pool):
            return head
        context = self._context(key, request)
        return await self._store(request, lambda it: writes.create(it, account, batch, context))

    async def append(self, key: bytes, id: bytes, request: Append) -> PoolHead:
        """Append a batch. Its entries' signatures authorise it, so any holder may refill."""
        batch = await self._admit_next(key, id, request)
        context = self._context(key, request)
        try:
            return await self._store(request, lambda it: writes.append(it, batch, context))
        except QuotaFull:
            if not batch.is_upkeep:
                raise
            self._upkeep.take(batch.signer)
            exempt = replace(context, is_exempt=True)
            return await self._store(request, lambda it: writes.append(it, batch, exempt))

    async def await_turn(self, key: bytes, id: bytes) -> bool:
        """Join the pool's write queue and wait. Returns False if others are still ahead."""
        deadline = time.monotonic() + TURN_WAIT_SECONDS
        if key not in await self._keys_that_may_queue(id):
            raise failure("not_member")
        await self._database.write(lambda it: writes.join_queue(it, id, key, self._clock()))
        with self._waiters.watching(id) as grown:
            while True:
                queue = (await store.queue(self._database, id)).at(now := self._clock())
                if queue.lets_in(key) or key not in queue.keys:
                    return queue.lets_in(key)
                seconds = min(deadline - time.monotonic(), queue.ends - now)
                if not await self._waiters.pause(grown, seconds):
                    return False

    async def give_up_turn(self, key: bytes, id: bytes) -> None:
        if key in (await self._pool(id)).queue.keys:
            await self._database.write(lambda it: writes.leave_queue(it, id, key, self._clock()))

    async def read(self, key: bytes, id: bytes, after: PoolHead, wait: float) -> Page:
        deadline = time.monotonic() + wait
        with self._waiters.watching(id) as grown:
            while True:
                # New entries may have removed this reader, so access is checked each time.
                page = await self._page(key, id, after)
                seconds = deadline - time.monotonic()
                if page.entries or not await self._waiters.pause(grown, seconds):
                    return page

    async def missing(self, key: bytes, id: bytes, after: int) -> Missing:
        await self._pool_of_device(key, id)
        return Missing(await store.missing(self._database, id, after))

    async def payload(self, key: bytes, id: bytes, seq: int) -> bytes:
        payload = (await self._stored(key, id, seq)).payload
        if payload is None:
            raise failure("no_payload")
        return payload

    async def refill(self, key: bytes, id: bytes, seq: int, payload: bytes) -> None:
        op = decode_entry((await self._stored(key, id, seq)).entry).op
        if not isinstance(op, AddEvent) or op.payload_hash != payload_hash(payload):
            raise failure("wrong_payload")
        await self._database.write(lambda it: writes.refill(it, id, seq, payload, self.quota))

    async def _store(self, request: Enrol | CreatePool | Append, work: Work[PoolHead]) -> PoolHead:
        head = await self._database.write(work)
        self._metrics.stored(request.entries, is_refill=request.refill)
        return head

    def _context(self, key: bytes, request: Enrol | CreatePool | Append) -> writes.WriteContext:
        return writes.WriteContext(key, self._clock(), self.quota, request.refill)

    async def _admit_next(self, key: bytes, id: bytes, request: Append) -> CheckedBatch:
        pool, now = await self._pool(id), self._clock()
        roster, entries = pool.roster, decode_batch(request.entries)
        follows = (entries[0].seq, entries[0].prev) == (roster.seq + 1, roster.head)
        # A refill cannot be signed again on another head, so waiting would not help it.
        may_go = request.refill or is_upkeep(entries) or pool.queue.at(now).lets_in(key)
        if not (follows and may_go):
            raise HeadMoved(pool.head)
        carriers = await store.carriers(self._database, id, events_named(entries), roster.seq)
        return await asyncio.to_thread(admit, roster, request.entries, carriers, key, now)

    async def _keys_that_may_queue(self, id: bytes) -> set[bytes]:
        roster, now = (await self._pool(id)).roster, self._clock()
        invited = (key for key, invite in roster.invites.items() if invite.expires > now)
        return {*(key for key in roster.devices if is_persons_key(roster, key)), *invited}

    async def _admit_first(
        self, key: bytes, signed: list[SignedEntry], personal: bool
    ) -> CheckedBatch:
        batch = await asyncio.to_thread(admit, EMPTY, signed, {}, key, self._clock())
        if batch.roster.personal != personal:
            raise failure("wrong_pool_kind")
        return batch

    async def _page(self, key: bytes, id: bytes, after: PoolHead) -> Page:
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
        elif not may_read(roster, key):
            raise failure("not_member")
        is_device = key in roster.devices
        entries = []
        if after.seq < head.seq:
            entries = await store.page(self._database, id, after.seq, head.seq, payloads=is_device)
        return Page(entries, head, pool.missing if is_device else 0)

    async def _head_at(self, pool: Pool, seq: int) -> PoolHead:
        if seq == START.seq:
            return START
        if seq == pool.roster.seq:
            return pool.head
        return PoolHead(seq, await store.hash_at(self._database, pool.roster.pool, seq))

    async def _stored(self, key: bytes, id: bytes, seq: int) -> StoredEntry:
        pool = await self._pool_of_device(key, id)
        stored = await store.stored(self._database, id, seq) if seq <= pool.roster.seq else None
        if stored is None:
            raise failure("no_payload")
        if stored.erased:
            raise failure("payload_erased")
        return stored

    async def _pool_of_device(self, key: bytes, id: bytes) -> Pool:
        pool = await self._pool(id)
        if not may_read(pool.roster, key):
            raise failure("not_member")
        return pool

    async def _pool(self, id: bytes) -> Pool:
        pool = await store.pool(self._database, id)
        if pool is None:
            raise failure("unknown_pool")
        return pool

"""An unlocked device, connected to its personal pool."""

from collections.abc import Callable
from contextlib import suppress
from typing import Self

import msgspec

from identity.batch import Batch
from identity.entries import SignedEntry
from identity.keys import DeviceKeys, Signer
from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.files import FileLock
from ledger.kinds import DeviceNamed, PoolMoved
from lorelog.memory import erasure
from lorelog.store import Store
from lorelog.sync import hosting, record, status
from lorelog.sync.local import Local
from lorelog.sync.record import Identity
from relay.client.chain import Chain
from relay.client.outbox import Outbox
from relay.client.replica import Replica
from relay.client.sync import PoolSync
from relay.client.transport import Transport
from relay.errors import Forbidden


class Link:
    """Callers hold `lock` around several steps; a single step takes it by itself."""

    def __init__(self, store: Store, identity: Identity, keys: DeviceKeys) -> None:
        self.store, self.identity, self.keys = store, identity, keys
        self.lock = FileLock(store.paths.sync_lock)
        self.chain = Chain(store.ledger, identity.pool)
        self.replica = Replica(self.chain, keys, Local(store, self.chain))
        self.on_page: Callable[[int, int], None] = lambda done, total: None
        self._sync: PoolSync | None = None
        if self.replica.roster.seq + 1 < len(identity.unsent_chain):
            with self.lock:
                self.replica.reload()
                missing = identity.unsent_chain[self.replica.roster.seq + 1 :]
                self.replica.absorb([SignedEntry(*parts) for parts in missing])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    @property
    def sync(self) -> PoolSync:
        if self._sync is None:
            if self.identity.relay is None:
                raise LorelogError(
                    "not_enrolled",
                    "This identity has no relay yet.",
                    "Run `lorelog sync enrol URL --token-file FILE`, or `lorelog sync host`.",
                )
            transport = connect(self.store, self.identity.relay, self.identity.pin, self.keys)
            self._sync = PoolSync(self.replica, transport)
            self._sync.on_page = lambda done, total: self.on_page(done, total)
        return self._sync

    def disconnect(self) -> None:
        if self._sync:
            self._sync.transport.close()
            self._sync = None

    def update(self, **changes: object) -> None:
        """Change the identity's record. The caller holds `lock`."""
        self.identity = msgspec.structs.replace(self.identity, **changes)
        record.save(self.store.paths, self.identity)

    def round(self) -> None:
        """Pull, then push. `status` is told how it went."""
        with self.lock:
            try:
                self.pull()
                self._say_my_name()
                self.sync.push()
                erasure.finish_interrupted(self.store)
            except LorelogError as error:
                status.note_attempt(self.store.state, error)
                raise
            status.note_attempt(self.store.state, None)

    def pull(self) -> None:
        with self.lock:
            self.replica.reload()  # Another process may have synced.
            try:
                self.sync.pull()
                while self._follow_move():
                    self.sync.pull()
            except Forbidden as error:
                raise self._not_admitted(error) from None
            if self.identity.joining and self.replica.roster.has_held(self.keys.public):
                self.update(joining=False)

    def commit(self, plan: Callable[[Batch], object]) -> None:
        """Change the pool's roster: at its relay or, before enrolment, here."""
        with self.lock:
            if self.identity.relay:
                self.pull()
                self.sync.commit(lambda batch: (self.sync.require_member(), plan(batch)))
                return
            self.replica.reload()
            plan(batch := self.replica.batch())
            added = tuple((signed.entry, signed.signature) for signed in batch.entries)
            self.update(unsent_chain=self.identity.unsent_chain + added)
            self.replica.adopt(batch)

    def has_news(self) -> bool:
        """Whether this device has anything to send."""
        erasing = self.chain.unsettled().get("erasing")
        return bool(erasing) or Outbox(self.chain, self.replica.local).has_any()

    def wait(self, seconds: float) -> None:
        """Return when the pool has news, or after that long."""
        with suppress(LorelogError):  # The round that follows reports it.
            self.sync.poll(seconds)

    def _follow_move(self) -> bool:
        move = latest_move(self.store, self.chain)
        if move is None or move.revision <= self.identity.moves:
            return False
        self.disconnect()
        self.update(relay=move.relay, pin=move.pin, moves=move.revision)
        return True

    def _say_my_name(self) -> None:
        if self.keys.public not in status.device_names(self.store):
            named = DeviceNamed(device=self.keys.public, name=self.identity.name)
            self.store.append([Draft(named, PERSONAL)])

    def _not_admitted(self, error: LorelogError) -> LorelogError:
        if self.identity.joining:
            hint = "Run `lorelog device join` or `lorelog identity recover` again."
            return LorelogError("not_joined", "This device has not finished joining.", hint)
        hint = "If the relay was restored from a backup, let your other devices sync first."
        return LorelogError(error.code, error.message, hint)


def connect(store: Store, relay: str, pin: bytes | None, signer: Signer) -> Transport:
    return Transport(hosting.shortcut(store.paths, pin) or relay, signer, pin)


def latest_move(store: Store, chain: Chain) -> PoolMoved | None:
    """Only one that is in this chain counts: a restored ledger may hold another identity's."""
    events = store.ledger.read(kinds=[PoolMoved.KIND])
    moves = [e.body for e in events if isinstance(e.body, PoolMoved) and chain.carrier_of(e.id)]
    return max(moves, key=lambda move: (move.revision, move.relay), default=None)

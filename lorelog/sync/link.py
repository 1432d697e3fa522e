"""An unlocked device, connected to its personal pool."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

import msgspec

from identity.batch import Batch
from identity.entries import SignedEntry
from identity.keys import DeviceKeys, Signer
from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.files import FileLock
from ledger.kinds import DeviceNamed
from lorelog.memory import erasure
from lorelog.store import Store
from lorelog.sync import hosting, moves, record, status
from lorelog.sync.local import Local
from lorelog.sync.record import Identity
from relay.client.chain import Chain
from relay.client.outbox import Outbox
from relay.client.replica import Replica
from relay.client.sync import PoolSync
from relay.client.transport import Transport
from relay.errors import Forbidden, RateLimited, UnknownPool, Untrusted


class _Moved(LorelogError):
    def __init__(self) -> None:
        super().__init__("moved", "The pool has just moved to another relay.", "Try again.")


class Link:
    """Callers hold `exclusive` around several steps; a single step takes it by itself."""

    def __init__(self, store: Store, identity: Identity, keys: DeviceKeys) -> None:
        self.store, self.identity, self.keys = store, identity, keys
        self._lock = FileLock(store.paths.sync_lock)
        self.chain = Chain(store.ledger, identity.pool)
        self.replica = Replica(self.chain, keys, Local(store, self.chain))
        self.on_page: Callable[[int, int], None] = lambda done, total: None
        self._sync: PoolSync | None = None
        if self.replica.roster.seq + 1 < len(identity.unsent_chain):
            with self._lock:
                self.replica.reload()
                missing = identity.unsent_chain[self.replica.roster.seq + 1 :]
                self.replica.absorb([SignedEntry(*parts) for parts in missing])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Shut other processes out, and take up whatever they did to the identity's record."""
        with self._lock:
            current = record.load(self.store.paths)
            if current is None or current.device != self.keys.public:
                message = "Another command has changed this device's identity meanwhile."
                raise LorelogError("identity_changed", message, "Run this one again.")
            self._take_up(current)
            yield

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
            self._sync.on_overtaken = self._require_unmoved
        return self._sync

    def disconnect(self) -> None:
        if self._sync:
            self._sync.transport.close()
            self._sync = None

    def update(self, **changes: object) -> None:
        """Change the identity's record."""
        with self.exclusive():
            changed = msgspec.structs.replace(self.identity, **changes)
            record.save(self.store.paths, changed)
            self._take_up(changed)

    def round(self) -> None:
        """Pull, then push. `status` is told how it went."""
        with self.exclusive():
            try:
                self._pull_then(self._push)
                erasure.finish_interrupted(self.store)
            except LorelogError as error:
                status.note_attempt(self.store.state, error)
                raise
            status.note_attempt(self.store.state, None)

    def pull(self) -> None:
        with self.exclusive():
            self.replica.reload()  # Another process may have synced.
            try:
                self.sync.pull()
                while self._follow_move():
                    self.sync.pull()
            except Forbidden as error:
                raise self._not_admitted(error) from None
            except UnknownPool as error:
                if hosting.shortcut(self.store.paths, self.identity.pin) is None:
                    raise
                hint = "This machine's relay has lost its data. `lorelog sync host` refills it."
                raise UnknownPool(error.code, error.message, hint) from None
            if self.identity.joining and self.replica.roster.has_held(self.keys.public):
                self.update(joining=False)

    def commit(self, plan: Callable[[Batch], object]) -> None:
        """Change the pool's roster: at its relay or, before enrolment, here."""

        def as_member(batch: Batch) -> None:
            self.sync.require_member()
            plan(batch)

        with self.exclusive():
            if self.identity.relay:
                self._pull_then(lambda: self.sync.commit(as_member))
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
        try:
            self.sync.poll(seconds)
        except RateLimited:
            raise
        except LorelogError:
            pass  # The round that follows reports it.

    def _take_up(self, identity: Identity) -> None:
        if (identity.relay, identity.pin) != (self.identity.relay, self.identity.pin):
            self.disconnect()
        self.identity = identity

    def _pull_then(self, write: Callable[[], object]) -> None:
        """Writing to a relay after word of a move would fork the pool, so that starts over."""
        while True:
            self.pull()
            with suppress(_Moved):
                write()
                return

    def _push(self) -> None:
        self._say_my_name()
        self.sync.push()

    def _new_move(self) -> moves.Move | None:
        move = moves.latest(self.chain)
        return move if move and move.seq > self.identity.relay_since else None

    def _require_unmoved(self) -> None:
        if self._new_move():
            raise _Moved

    def _follow_move(self) -> bool:
        if move := self._new_move():
            self.update(relay=move.relay, pin=move.pin, relay_since=move.seq)
        return move is not None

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


def pin_if_shown(relay: str, pin: bytes | None, signer: Signer) -> bytes | None:
    """An address that the user typed may be the pinned relay's, or another relay's."""
    if pin is None or not relay.startswith("https:"):
        return None
    with Transport(relay, signer, pin) as transport:
        try:
            transport.hello()
        except Untrusted:
            return None
    return pin

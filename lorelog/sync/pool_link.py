"""The connection of an unlocked device to one pool: the base of `PersonalLink` and `TeamLink`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from identity.batch import Batch
from identity.entries import SignedEntry
from identity.keys import DeviceKeys, Signer
from ledger.errors import LorelogError
from ledger.files import FileLock
from lorelog import tracing
from lorelog.erasure import erasing, tombstones
from lorelog.memory.memberships import Address
from lorelog.store import Store
from lorelog.sync import attempts, former_relays, hosted_relay, relay_moves, status
from lorelog.sync.event_handling import EventHandling
from relay import wire
from relay.client.chain import Chain
from relay.client.forks import Fork
from relay.client.outbox import Outbox
from relay.client.replica import Replica
from relay.client.sync import PoolSync, Removed
from relay.client.transport import Timeouts, Transport
from relay.client.withdrawals import Change, Withdrawals
from relay.errors import RelayError, Untrusted

_PENDING = (
    "This change is pending, and not yet in force. The next sync that gets through makes it, "
    "before it sends anything new."
)


class _Moved(LorelogError):
    def __init__(self) -> None:
        super().__init__("moved", "The pool has just moved to another relay.", "Try again.")


class PoolLink(ABC):
    """Syncs one pool. Each step takes the pool's lock; hold `exclusive` to join several."""

    def __init__(self, store: Store, pool: bytes, keys: DeviceKeys, lock: FileLock) -> None:
        self.store, self.pool, self.keys = store, pool, keys
        self.chain = Chain(store.ledger, pool)
        self.replica = Replica(self.chain, keys, EventHandling(store, self.chain))
        self.on_page: Callable[[int, int], None] = lambda done, total: None
        self.confirm_repair: Callable[[Fork], None] | None = None
        """Shows the user a repair, and raises unless they agree to it."""
        self.timeouts: Timeouts = {}
        self._lock = lock
        self._sync: PoolSync | None = None
        self._connected_to: tuple[str, bytes | None] | None = None
        self._next_telling = float("-inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    @property
    @abstractmethod
    def address(self) -> Address:
        """The pool's relay."""

    @abstractmethod
    def set_address(self, address: Address) -> None:
        """Record the pool's new relay."""

    @abstractmethod
    def _reload_record(self) -> None:
        """Reload the pool's identity or membership, which another process may have changed."""

    @abstractmethod
    def _pull_once(self) -> None:
        """Pull from the present relay, and explain or mend the refusals of this kind of pool."""

    @abstractmethod
    def _push(self) -> None: ...

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the pool's file lock, which keeps other processes from syncing it."""
        with self._lock:
            self._reload_record()
            yield

    @property
    def sync(self) -> PoolSync:
        address = self.address
        if self._sync is None or self._connected_to != (address.relay, address.pin):
            self.disconnect()
            transport = connect(self.store, address.relay, address.pin, self.keys, self.timeouts)
            self._sync, self._connected_to = PoolSync(self.replica, transport), address[:2]
            self._sync.on_page = lambda done, total: self.on_page(done, total)
            self._sync.on_overtaken = self._require_unmoved
        return self._sync

    @property
    def is_admin(self) -> bool:
        return self.replica.roster.role_of(self.keys.public) == "admin"

    @property
    def is_keyed(self) -> bool:
        device = self.replica.roster.devices.get(self.keys.public)
        return device is not None and device.keyed

    def disconnect(self) -> None:
        if self._sync:
            self._sync.transport.close()
            self._sync = None

    def round(self) -> None:
        """Pull, then push, and record the outcome for `sync status`."""
        with self.exclusive(), tracing.span("sync.round", pool=self.pool.hex()[:16]) as span:
            sent = self.replica.sent
            try:
                self._pull_then(self._push)
                span.note(sent=self.replica.sent - sent, head=self.replica.roster.seq)
                erasing.finish_interrupted(self.store)
            except LorelogError as error:
                attempts.note(self.store.state, self.pool, error)
                raise
            attempts.note(self.store.state, self.pool, None, is_keyed=self.is_keyed)
            if time.monotonic() >= self._next_telling and self.chain.duties("tell"):
                self._next_telling = time.monotonic() + former_relays.SECONDS_BETWEEN_TRIES
                former_relays.tell(self.replica, self.address)

    def pull(self) -> None:
        with self.exclusive():
            self.replica.reload()  # Another process may have synced.
            self._pull_once()
            while move := self._new_move():
                relay_moves.drop_unsent(self.chain)
                self.set_address(move)
                self._pull_once()
            tombstones.enforce(self.store)

    def pull_if_possible(self) -> None:
        """Pull before choosing a right to withdraw. `withdraw` reports a failure, if it lasts."""
        with suppress(LorelogError):
            self.pull()

    def commit(self, plan: Callable[[Batch], object]) -> None:
        """Change the pool's roster, at its relay, after making the withdrawals that are owed."""

        def as_member(batch: Batch) -> None:
            self.sync.require_member()
            plan(batch)

        def write() -> None:
            self.sync.withdraw()
            self.sync.commit(as_member)

        with self.exclusive():
            self._pull_then(write)

    def withdraw(self, changes: Sequence[Change]) -> None:
        """Take rights away. That is recorded first, so a later sync finishes it after a failure."""
        with self.exclusive():
            self.replica.reload()
            self.sync.require_member()
            roster, before = self.replica.roster, self.chain.withdrawals
            trial = self.replica.batch()
            for change in Withdrawals().adding(changes, roster.seq).owed(roster):
                trial.add(self.keys, change)  # What the rules refuse is never recorded.
            self.chain.revise_withdrawals(lambda owed: owed.adding(changes, roster.seq))
            try:
                self._pull_then(lambda: self.sync.withdraw())
                self.sync.require_withdrawn(self.replica.roster, changes)
            except Removed:
                self.chain.revise_withdrawals(lambda _: before)
                raise
            except LorelogError as error:
                error.hint = f"{_PENDING} {error.hint}" if changes else error.hint
                raise

    def change_marker(self) -> object:
        """A cheap value that changes whenever `has_unsent` might."""
        return self.store.ledger.head()

    def has_unsent(self) -> bool:
        """Whether this device has anything to send."""
        erasable, _ = status.erasures_owed(self.chain, self.keys.public)
        owed = self.chain.withdrawals.owed(self.chain.roster)
        return bool(erasable or owed) or Outbox(self.chain, self.replica.local).has_any()

    def wait(self, seconds: float) -> None:
        """Wait until the relay has new entries, or for at most `seconds`."""
        try:
            self.sync.poll(seconds)
        except LorelogError as error:  # The round that follows reports any other.
            if isinstance(error, RelayError) and error.retry_after:
                raise

    def first_batch(self) -> Sequence[SignedEntry]:
        """The chain's first entries, which a relay needs in order to create the pool."""
        return next(wire.batches(self.chain.entries()))

    def _pull_then(self, write: Callable[[], object]) -> None:
        """Pull and then write. Start over if the pool has moved, since the write would fork it."""
        while True:
            self.pull()
            with suppress(_Moved):
                write()
                return

    def _new_move(self) -> Address | None:
        move = relay_moves.latest(self.chain)
        return move if move and move.since > self.address.since else None

    def _require_unmoved(self) -> None:
        if self._new_move():
            raise _Moved


def connect(
    store: Store, relay: str, pin: bytes | None, signer: Signer, timeouts: Timeouts | None = None
) -> Transport:
    return Transport(hosted_relay.local_url(store.paths, pin) or relay, signer, pin, timeouts)


def pin_if_shown(relay: str, pin: bytes | None, signer: Signer) -> bytes | None:
    """Return `pin` if the relay at a typed address shows that certificate, and else None."""
    if pin is None or not relay.startswith("https:"):
        return None
    with Transport(relay, signer, pin) as transport:
        try:
            transport.hello()
        except Untrusted:
            return None
    return pin

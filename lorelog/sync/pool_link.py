"""An unlocked device, connected to one pool. `Link` and `TeamLink` are the two kinds."""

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
from lorelog.erasure import erasing
from lorelog.memory.memberships import Address
from lorelog.store import Store
from lorelog.sync import hosted_relay, relay_moves, status
from lorelog.sync.event_handling import EventHandling
from relay import wire
from relay.client.chain import Chain
from relay.client.outbox import Outbox
from relay.client.replica import Replica
from relay.client.sync import PoolSync
from relay.client.transport import Transport
from relay.errors import RelayError, Untrusted


class _Moved(LorelogError):
    def __init__(self) -> None:
        super().__init__("moved", "The pool has just moved to another relay.", "Try again.")


class PoolLink(ABC):
    """Callers hold `exclusive` around several steps; a single step takes it by itself."""

    def __init__(self, store: Store, pool: bytes, keys: DeviceKeys, lock: FileLock) -> None:
        self.store, self.pool, self.keys = store, pool, keys
        self.chain = Chain(store.ledger, pool)
        self.replica = Replica(self.chain, keys, EventHandling(store, self.chain))
        self.on_page: Callable[[int, int], None] = lambda done, total: None
        self._lock = lock
        self._sync: PoolSync | None = None
        self._connected_to: tuple[str, bytes | None] | None = None
        self._sent_before = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    @property
    @abstractmethod
    def address(self) -> Address:
        """Where the pool is."""

    @abstractmethod
    def point_at(self, address: Address) -> None:
        """Record that the pool is there from now on."""

    @abstractmethod
    def _take_up_changes(self) -> None:
        """Read again what another process may have recorded about the pool."""

    @abstractmethod
    def _pull_once(self) -> None:
        """`sync.pull`, with the refusals that this kind of pool can explain or mend."""

    @abstractmethod
    def _push(self) -> None: ...

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Shut other processes out of this pool."""
        with self._lock:
            self._take_up_changes()
            yield

    @property
    def sync(self) -> PoolSync:
        address = self.address
        if self._sync is None or self._connected_to != (address.relay, address.pin):
            self.disconnect()
            transport = connect(self.store, address.relay, address.pin, self.keys)
            self._sync, self._connected_to = PoolSync(self.replica, transport), address[:2]
            self._sync.on_page = lambda done, total: self.on_page(done, total)
            self._sync.on_overtaken = self._require_unmoved
        return self._sync

    @property
    def sent(self) -> int:
        return self._sent_before + (self._sync.sent if self._sync else 0)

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
            self._sent_before, self._sync = self.sent, None

    def round(self) -> None:
        """Pull, then push. `status` is told how it went."""
        with self.exclusive(), tracing.span("sync.round", pool=self.pool.hex()[:16]) as span:
            sent = self.sent
            try:
                self._pull_then(self._push)
                span.note(sent=self.sent - sent, head=self.replica.roster.seq)
                erasing.finish_interrupted(self.store)
            except LorelogError as error:
                status.note_attempt(self.store.state, error, self.pool)
                raise
            status.note_attempt(self.store.state, None, self.pool)

    def pull(self) -> None:
        with self.exclusive():
            self.replica.reload()  # Another process may have synced.
            self._pull_once()
            while move := self._new_move():
                self.point_at(move)
                self._pull_once()

    def commit(self, plan: Callable[[Batch], object]) -> None:
        """Change the pool's roster, at its relay."""

        def as_member(batch: Batch) -> None:
            self.sync.require_member()
            plan(batch)

        with self.exclusive():
            self._pull_then(lambda: self.sync.commit(as_member))

    def mark(self) -> object:
        """Changes whenever `has_news` might."""
        return self.store.ledger.head()

    def has_news(self) -> bool:
        """Whether this device has anything to send."""
        erasable, _ = status.erasures_owed(self.chain, self.keys.public)
        return bool(erasable) or Outbox(self.chain, self.replica.local).has_any()

    def wait(self, seconds: float) -> None:
        """Return when the pool has news, or after that long."""
        try:
            self.sync.poll(seconds)
        except LorelogError as error:  # The round that follows reports any other.
            if isinstance(error, RelayError) and error.retry_after:
                raise

    def first_batch(self) -> Sequence[SignedEntry]:
        """What a relay needs in order to take on the pool."""
        return next(wire.batches(self.chain.entries()))

    def _pull_then(self, write: Callable[[], object]) -> None:
        """Writing to a relay after word of a move would fork the pool, so that starts over."""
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


def connect(store: Store, relay: str, pin: bytes | None, signer: Signer) -> Transport:
    return Transport(hosted_relay.shortcut(store.paths, pin) or relay, signer, pin)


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

"""Finds the events that wait to be sent. It is a query, so it stays right after a restore."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from identity.encryption import scope_of
from ledger.event import Event, Signed, decode_header
from ledger.labels import digest
from relay.client.chain import Chain
from relay.client.replica import EventHandler
from relay.wire import MOST_BATCH_BYTES, MOST_BATCH_ENTRIES, MOST_PAYLOAD_BYTES

_FRAMING = 1024  # More than the entry, the encryption and the encoding add to an event.


class Outbox:
    def __init__(self, chain: Chain, local: EventHandler) -> None:
        self._chain, self._scope, self._local = chain, scope_of(chain.roster), local
        self._begin()

    def _begin(self) -> None:
        self._policy, self._may_leave = self._local.policy()
        self._seen = self._chain.ledger.head()
        self._end = self._seen.position
        self._scanned = self._start = self._chain.scanned(self._policy)

    def count(self, most: int | None = None) -> Counter[str]:
        """Count the first `most` unsent events as either `waiting` or `unsendable`."""
        unsent = islice(self._unsent(), most)
        return Counter("waiting" if _is_sendable(signed) else "unsendable" for _, signed in unsent)

    def has_any(self) -> bool:
        return any(_is_sendable(signed) for _, signed in self._unsent())

    def events(self) -> Iterator[Event]:
        """Yield the unsent events that the sharing policy lets leave, oldest first."""
        ledger, after = self._chain.ledger, self._scanned
        while positions := self._chain.unsent_positions(self._scope, after, MOST_BATCH_ENTRIES):
            ordered = sorted(ledger.at(positions), key=lambda event: event.position)
            yield from filter(self._may_leave, ordered)
            after = positions[-1]

    def next_batch(self) -> list[Signed]:
        """The oldest events that wait, as many as a relay takes at once."""
        if self._local.policy()[0] != self._policy:  # The sharing rules have changed.
            self._begin()
        batch: list[Signed] = []
        room = MOST_BATCH_BYTES
        for position, signed in self._unsent():
            if not _is_sendable(signed):  # It must not hold up the rest, nor be forgotten.
                self._end = min(self._end, position - 1)
                continue
            if not batch:
                self._scanned = position - 1
            if len(batch) == MOST_BATCH_ENTRIES or (room := room - _size(signed)) < 0:
                break
            batch.append(signed)
        return batch

    def note_empty(self) -> None:
        """Record that everything so far was sent, so that the next round need not scan it."""
        if self._end > self._start:
            self._chain.note_scanned(self._end, self._policy, self._seen)

    def _unsent(self) -> Iterator[tuple[int, Signed]]:
        for event in self.events():
            yield event.position, self._chain.ledger.as_signed(event.position)


def _size(signed: Signed) -> int:
    return len(signed.header) + len(signed.body or b"") + _FRAMING


def _is_sendable(signed: Signed) -> bool:
    """Whether an event is small enough to send, and intact. No device would take a damaged one."""
    intact = signed.body and digest(b"body", signed.body) == decode_header(signed.header).body_hash
    return bool(intact) and _size(signed) <= MOST_PAYLOAD_BYTES

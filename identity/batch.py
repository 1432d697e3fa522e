"""Builds and signs the next entries of a pool's chain."""

from collections.abc import Sequence

from identity.cards import SignedCard
from identity.encryption import seal
from identity.entries import VERSION, AddEvent, Create, Entry, Op, SignedEntry, sign_entry
from identity.keys import Signer, new_seed
from identity.refusals import require
from identity.roster import EMPTY, Roster
from identity.rotation import PoolKeys, make_rotate
from identity.rules import CarrierOf, apply, no_events
from ledger.event import Signed


class Batch:
    """A list of entries to append together. An entry that breaks a rule changes nothing.

    `roster` and `keys` are what they will be once the relay has taken `entries`.
    """

    def __init__(
        self, roster: Roster, keys: PoolKeys | None = None, carrier_of: CarrierOf = no_events
    ) -> None:
        self.roster = roster
        self.keys = dict(keys or {})
        self.entries: list[SignedEntry] = []
        self._carried_before = carrier_of
        self._carried: dict[bytes, bytes] = {}

    @classmethod
    def create(
        cls, signer: Signer, cards: Sequence[SignedCard], *, personal: bool, nonce: bytes = b""
    ) -> "Batch":
        """Start a new pool with its first key. The cards are the signer's and a recovery card.

        The same `nonce`, signer and cards give the same pool ID.
        """
        batch = cls(EMPTY)
        batch.add(signer, Create(nonce or new_seed(), personal, tuple(cards)))
        batch.rotate(signer)
        return batch

    def add(self, signer: Signer, op: Op, payload: bytes | None = None) -> SignedEntry:
        before = self.roster
        entry = Entry(VERSION, before.pool, before.seq + 1, before.head, signer.public, op)
        signed = sign_entry(entry, signer, payload)
        self.roster = apply(before, signed, self.carrier_of)
        if isinstance(op, AddEvent):
            self._carried[op.id] = before.seat_of(signer.public)
        self.entries.append(signed)
        return signed

    def rotate(self, signer: Signer) -> SignedEntry:
        op, key = make_rotate(self.roster, self.keys)
        signed = self.add(signer, op)
        self.keys[key.epoch] = key
        return signed

    def event(self, signer: Signer, event: Signed) -> SignedEntry:
        require(not self.roster.stale, "stale")
        require(self.roster.epoch in self.keys, "not_keyed")
        key = self.keys[self.roster.epoch]
        return self.add(signer, *seal(self.roster, key, signer.public, event))

    def carrier_of(self, id: bytes) -> bytes | None:
        return self._carried.get(id) or self._carried_before(id)

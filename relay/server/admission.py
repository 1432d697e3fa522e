"""Checks a batch against the chain's rules and the relay's own limits."""

from collections.abc import Mapping, Sequence

import msgspec

from identity.entries import (
    AddEvent,
    Entry,
    Erase,
    Invite,
    Join,
    SignedEntry,
    decode_entry,
    payload_hash,
)
from identity.pool_tokens import is_persons_key
from identity.refusals import Refusal
from identity.roster import Roster
from identity.rules import apply
from relay.errors import failure
from relay.wire import MOST_BATCH_BYTES, MOST_DEVICES, MOST_ENTRY_BYTES, MOST_PAYLOAD_BYTES, size_of


class EntryRow(msgspec.Struct, frozen=True):
    seq: int
    hash: bytes
    signed: SignedEntry
    event: bytes | None
    carrier: bytes | None
    erased: bool
    """Whether the same batch erases its event. The row then has no payload."""


class CheckedBatch(msgspec.Struct, frozen=True):
    """A checked batch. It may be stored while the pool's head is still `prev`."""

    prev: bytes
    roster: Roster
    rows: list[EntryRow]
    erased: set[bytes]
    signer: bytes
    """The key that signed the first entry."""
    is_upkeep: bool


def decode_batch(batch: Sequence[SignedEntry]) -> list[Entry]:
    if sum(map(size_of, batch)) > MOST_BATCH_BYTES:
        raise failure("too_large")
    for signed in batch:
        if len(signed.entry) > MOST_ENTRY_BYTES or len(signed.payload or b"") > MOST_PAYLOAD_BYTES:
            raise failure("too_large")
    return [decode_entry(signed.entry) for signed in batch]


def events_named(entries: Sequence[Entry]) -> set[bytes]:
    ids = set()
    for entry in entries:
        if isinstance(entry.op, AddEvent):
            ids.add(entry.op.id)
        elif isinstance(entry.op, Erase):
            ids.update(entry.op.ids)
    return ids


def admit(
    roster: Roster,
    batch: Sequence[SignedEntry],
    carriers: Mapping[bytes, bytes],
    sender: bytes,
    now: float,
) -> CheckedBatch:
    """Check a batch, and return it ready to store.

    `carriers` must cover those of the batch's `events_named` that are in the chain. A refill brings
    joins whose invites expired long ago. Such a join is taken if a device that was in the pool
    before it vouches for it, by sending the batch or by having signed a later entry of it. Whoever
    holds only an expired code can do neither. The same holds for an entry signed by a pool token,
    which the chain's rules would let add devices or make a key.
    """
    prev, carriers, entries = roster.head, dict(carriers), decode_batch(batch)
    rows: list[EntryRow] = []
    erased = {id for entry in entries if isinstance(entry.op, Erase) for id in entry.op.ids}
    for index, (signed, entry) in enumerate(zip(batch, entries, strict=True)):
        before, roster = roster, apply(roster, signed, carriers.get)
        _check_payload(entry, signed.payload)
        if max(len(roster.devices), len(roster.invites)) > MOST_DEVICES:
            raise failure("too_many_devices")
        event = carrier = None
        if isinstance(entry.op, AddEvent):
            event, carrier = entry.op.id, roster.seat_of(entry.signer)
            carriers[event] = carrier
        is_late = isinstance(entry.op, Join) and before.invites[entry.signer].expires <= now
        if is_late or (entry.signer in before.devices and not is_persons_key(before, entry.signer)):
            witnesses = {sender, *(later.signer for later in entries[index + 1 :])}
            if not any(is_persons_key(before, key) for key in witnesses):
                raise failure("invite_expired") if is_late else Refusal("not_allowed")
        kept = signed.with_payload(None) if event in erased else signed
        rows.append(EntryRow(roster.seq, roster.head, kept, event, carrier, event in erased))
    return CheckedBatch(prev, roster, rows, erased, entries[0].signer, is_upkeep(entries))


def is_upkeep(entries: Sequence[Entry]) -> bool:
    """Whether a batch has no event or invite. No quota or queue may hold up such a batch."""
    return not any(isinstance(entry.op, AddEvent | Invite) for entry in entries)


def _check_payload(entry: Entry, payload: bytes | None) -> None:
    """Check a payload against its entry. It may be absent, as a refill lacks the erased ones."""
    if payload is None:
        return
    if not isinstance(entry.op, AddEvent) or payload_hash(payload) != entry.op.payload_hash:
        raise failure("wrong_payload")

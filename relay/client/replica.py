"""Takes entries into this device's chain, and their events into its ledger. It needs no socket."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Protocol

import msgspec

from identity.batch import Batch
from identity.encryption import EpochKey, Undecryptable, scope_of, unseal
from identity.entries import AddEvent, Erase, Rotate, SignedEntry, decode_entry, payload_hash
from identity.keys import DeviceKeys
from identity.refusals import Refusal
from identity.roster import EMPTY, Roster
from identity.rotation import BadWrap, unwrap
from identity.rules import Authentic, apply_authentic, authentic
from ledger.event import Draft, Event, Signed, decode_header, event_id
from ledger.kinds import BODIES, Carriage, Carried
from ledger.parallel import in_parallel
from relay.client.chain import Chain, ChainLink
from relay.client.withdrawals import Withdrawals


class EventHandler(Protocol):
    """The callbacks through which sync tells the application of events, and asks what may leave."""

    def project(self, events: Sequence[Event]) -> None:
        """Index events that have just been committed to the ledger."""

    def erase(self, events: Sequence[Event], overruled: Collection[bytes] = ()) -> None:
        """Erase these events. The `overruled` were erased by someone other than their sender."""

    def miss(self, events: Collection[bytes], scope: bytes, *, some_ours: bool) -> None:
        """Note events erased before they arrived. `some_ours` if an admin erased this member's."""

    def resend(self, events: Sequence[Event]) -> None:
        """Write these events afresh, since the relay takes no erased event again."""

    def policy(self) -> tuple[bytes, Callable[[Event], bool]]:
        """Return the sharing policy's fingerprint, and its test of whether an event may leave."""


class Replica:
    def __init__(self, chain: Chain, device: DeviceKeys | None, local: EventHandler) -> None:
        """Load the chain. With no `device`, as for an invite's holder, no payload is decrypted."""
        self.chain, self.device, self.local = chain, device, local
        self.roster = EMPTY
        self.keys: dict[int, EpochKey] = {}
        self.received = self.sent = 0
        self.reload()

    def reload(self) -> None:
        """Load the roster, and unwrap each pool key from the newest rotation that has it."""
        self.roster, self.keys = self.chain.roster, {}
        if self.device is None:
            return
        for roster, op in self.chain.rotations():
            if roster.epoch not in self.keys and isinstance(op, Rotate):
                self._unwrap(roster, op)
            if len(self.keys) == self.roster.epoch:
                break

    def batch(self) -> Batch:
        return Batch(self.roster, self.keys, self.chain.carrier_of)

    def absorb(self, entries: Sequence[SignedEntry]) -> None:
        """Verify and store entries up to the first that breaks a rule, then raise its `Refusal`."""
        pending = _PendingEntries(self.roster, self.chain, self.chain.withdrawals)
        try:
            for signed, checked in zip(entries, in_parallel(_verified, entries), strict=True):
                if isinstance(checked, Refusal):
                    raise checked
                pending.add(signed, apply_authentic(pending.roster, checked, pending.carrier_of))
                if pending.roster.pool != self.chain.pool:
                    pending.links.clear()
                    raise Refusal("wrong_pool")
        finally:
            self._commit(pending, mine=False)

    def adopt(self, batch: Batch) -> None:
        """Store a batch made on this device. No change of devices may follow a `rotate` in it."""
        pending = _PendingEntries(self.roster, self.chain, Withdrawals())
        for signed in batch.entries:
            pending.add(signed, msgspec.structs.replace(batch.roster, seq=pending.roster.seq + 1))
        pending.withdrawals = self.chain.withdrawals.settled(batch.roster)
        self._commit(pending, mine=True)

    def open_locked(self) -> None:
        if self.keys:
            for page in self.chain.pages("locked"):
                self.retry([link for link in page if link.epoch in self.keys])

    def retry(self, links: Sequence[ChainLink]) -> None:
        """Decrypt and store the events of links that have gained their payload or their key."""
        if not links:
            return
        events = self._open(links, self.roster)
        with self.chain.changing(self.roster):
            stored = self._store(links, events)
            self.chain.update(links)
        self._project(stored)

    def _commit(self, pending: "_PendingEntries", *, mine: bool) -> None:
        if not pending.links:
            return
        for roster, op in pending.rotations:
            self._unwrap(roster, op)
        held = self.chain.held(pending.void | pending.spared)
        pending.erased |= pending.spared - held
        carried = [link for link in pending.links if link.event]
        wanted = [link for link in carried if link.event not in pending.erased]
        if mine:
            events = []
            for link in wanted:
                link.state = "stored"
        else:
            events = self._open(wanted, pending.roster)
            for link in wanted:
                link.state = "stored" if link.event in pending.spared else link.state
        # First, so that a crash cannot leave the chain past an erasure that was not carried out.
        self._erase(pending)
        with self.chain.changing(self.roster):
            carriages = Carried(events=tuple(pending.carriages))
            noted = self.chain.ledger.note([Draft(carriages)]) if pending.carriages else []
            self.chain.set_withdrawals(pending.withdrawals)
            self.chain.add_duties("erase", pending.void - held)
            self.chain.add_duties("resend", pending.spared & held)
            stored = self._store(wanted, events)
            self.chain.extend(
                pending.links, pending.roster, [roster for roster, _ in pending.rotations]
            )
            self.chain.mark(pending.erased, "erased")
        self.roster = pending.roster
        self._project(stored, noted)

    def _open(self, links: Sequence[ChainLink], roster: Roster) -> list[Signed]:
        """Decrypt the links' payloads, set each link's state, and return the events that opened."""
        return list(filter(None, in_parallel(lambda link: self._open_one(link, roster), links)))

    def _open_one(self, link: ChainLink, roster: Roster) -> Signed | None:
        entry, payload = decode_entry(link.signed.entry), link.signed.payload
        assert isinstance(entry.op, AddEvent)
        if payload is None or payload_hash(payload) != entry.op.payload_hash:
            link.state, link.signed = "withheld", link.signed.with_payload(None)
            return None
        if link.epoch not in self.keys:
            link.state = "locked"
            return None
        link.state = "unreadable"
        with suppress(Undecryptable):
            event = unseal(roster, self.keys[link.epoch], entry.signer, entry.op, payload)
            if _may_travel(event):
                link.state = "stored"
                return event
        return None

    def _store(self, links: Sequence[ChainLink], events: Sequence[Signed]) -> list[Event]:
        """Add events to the ledger. One that was erased here is left out, and marked `erasing`."""
        ids = [link.event for link in links if link.event]
        gone = self.chain.ledger.erased_among(ids) | self.chain.duties("erase")
        wrongly = self.chain.duties("spare") if gone else ()
        for link in links:
            if link.event in gone:
                link.state = "erased" if link.event in wrongly else "erasing"
                link.signed = link.signed.with_payload(None)
        kept = [event for event in events if not gone or event_id(event.header) not in gone]
        return self.chain.ledger.receive(kept, self.chain.pool)

    def _erase(self, pending: "_PendingEntries") -> None:
        """Carry out erasures, but only of this pool's events, since a member could name any ID."""
        ledger, scope = self.chain.ledger, scope_of(pending.roster)
        unerased = pending.erased - ledger.erased_among(pending.erased)
        present = ledger.with_ids(unerased)
        if targets := [event for event in present if event.header.scope == scope]:
            self.local.erase(targets, pending.overruled)
        if missed := unerased - {event.id for event in present}:
            me = self.device.public if self.device else None
            seat = self.roster.seat_of(me) if me and me in self.roster.devices else None
            carriers = {pending.carrier_of(id) for id in missed & pending.overruled}
            self.local.miss(missed, scope, some_ours=seat in carriers)

    def _project(self, events: Sequence[Event], notes: Sequence[Event] = ()) -> None:
        self.received += len(events)
        if events or notes:
            self.local.project([*notes, *events])

    def _unwrap(self, roster: Roster, op: Rotate) -> None:
        if self.device:
            with suppress(BadWrap):  # It shows as an epoch without a key.
                self.keys |= unwrap(roster, op, self.device)


class _PendingEntries:
    """Entries that have passed the rules and are not yet committed."""

    def __init__(self, roster: Roster, chain: Chain, withdrawals: Withdrawals) -> None:
        self.roster, self.withdrawals = roster, withdrawals
        self.links: list[ChainLink] = []
        self.rotations: list[tuple[Roster, Rotate]] = []
        self.erased: set[bytes] = set()
        self.overruled: set[bytes] = set()
        self.void: set[bytes] = set()
        """The events that removed keys have added. One that is new here is never stored."""
        self.spared: set[bytes] = set()
        """The events that were erased with a withdrawn right. This device keeps them."""
        self.carriages: list[Carriage] = []
        self._carriers: dict[bytes, bytes] = {}
        self._chain = chain

    def carrier_of(self, event: bytes) -> bytes | None:
        return self._carriers.get(event) or self._chain.carrier_of(event)

    def add(self, signed: SignedEntry, roster: Roster) -> None:
        entry = decode_entry(signed.entry)
        link = ChainLink(entry.seq, signed.with_payload(None))
        self.withdrawals = self.withdrawals.reaching(entry.seq, lambda: self._chain.expects(signed))
        voided = self.withdrawals.voided(self.roster, entry, self.carrier_of)
        self.withdrawals = self.withdrawals.after(self.roster, entry, roster)
        if isinstance(entry.op, AddEvent):
            self.void |= voided
            id, key = entry.op.id, entry.signer
            seat = self._carriers[id] = roster.seat_of(key)
            link = ChainLink(entry.seq, signed, id, None, roster.epoch, seat)
            if not roster.personal:
                member, is_admin = roster.devices[key].member, roster.role_of(key) == "admin"
                self.carriages.append(Carriage(id, entry.seq, member, seat, key, is_admin))
        elif isinstance(entry.op, Rotate):
            self.rotations.append((roster, entry.op))
        elif isinstance(entry.op, Erase):
            erased, seat = set(entry.op.ids) - voided, roster.seat_of(entry.signer)
            self.spared |= voided
            self.erased |= erased
            self.overruled.update(id for id in erased if self.carrier_of(id) != seat)
        self.links.append(link)
        self.roster = roster


def _verified(signed: SignedEntry) -> Authentic | Refusal:
    """Verify an entry's signature. A refusal is returned, so earlier entries can still be kept."""
    try:
        return authentic(signed)
    except Refusal as refusal:
        return refusal


def _may_travel(event: Signed) -> bool:
    """Whether an event is of a kind that may be synced. Any other could act on this device."""
    header = decode_header(event.header)
    device_only = header.kind in BODIES and BODIES[header.kind].HANDLING.sync == "device"
    return not device_only and header.source is None

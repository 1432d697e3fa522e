"""Examines and repairs a fork: two histories of a pool, from a relay that lied or was restored."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from identity.entries import (
    AddEvent,
    Erase,
    Join,
    RemoveDevice,
    RemoveMember,
    SignedEntry,
    decode_entry,
)
from identity.roster import EMPTY, Roster
from identity.rules import apply
from ledger.errors import LorelogError
from relay import errors
from relay.client.chain import Chain, head_of
from relay.client.transport import Transport
from relay.wire import START, PoolHead


class Fork(msgspec.Struct, frozen=True):
    """A comparison of this device's branch of a pool with the relay's, which has been verified."""

    base: Roster
    mine: Roster
    theirs: Roster
    to_remove: set[bytes]
    """The devices removed only on this device's branch, and those that they have let in since."""
    to_expel: set[bytes] = set()
    """The team members to remove for the same reasons."""

    @property
    def strangers(self) -> set[bytes]:
        """The devices on the relay's branch that this device has never seen."""
        return {key for key in self.theirs.devices if not self.mine.has_held(key)} - self.to_remove

    @property
    def left_out(self) -> set[bytes]:
        """The devices and recovery keys that only this device's branch has."""
        return {key for key in self.mine.devices if not self.theirs.has_held(key)}


def halt(chain: Chain, transport: Transport, theirs: PoolHead) -> LorelogError:
    """Store the relay's first differing entry as evidence, and return the `diverged` error."""
    with suppress(errors.RelayError):
        shared = _last_shared(chain, transport, theirs.seq)
        for signed in transport.entries(chain.pool, shared).entries[:1]:
            chain.keep_evidence(shared.seq + 1, signed)
    return LorelogError(
        "diverged",
        "The relay has another history of this pool than this device, so sync has stopped.",
        "If its operator restored a backup, run `lorelog sync repair`. Recall goes on meanwhile.",
    )


def examine(chain: Chain, transport: Transport) -> Fork:
    mine = chain.roster
    shared = _last_shared(chain, transport, mine.seq)
    replay = _Replay()
    for signed in chain.entries():
        if replay.roster.seq == shared.seq:
            break
        replay.add(signed)
    base = replay.roster
    distrusted = {key for key, removal in mine.removed.items() if removal.seq > base.seq}
    for signed in _branch(chain.pool, transport, replay):
        before, entry = replay.roster, decode_entry(signed.entry)
        replay.add(signed)
        sponsor = (
            before.invites[entry.signer].issuer if isinstance(entry.op, Join) else entry.signer
        )
        if sponsor in distrusted:
            distrusted |= replay.roster.devices.keys() - before.devices.keys()
    theirs = replay.roster
    if (
        base.seq < 0
        or theirs.seq == base.seq
        or chain.head_at(base.seq + 1) in (None, replay.first)
    ):
        raise LorelogError(
            "bad_relay", "The relay cannot show its other history.", "See its operator."
        )
    targets = {key: device for key, device in theirs.devices.items() if key in distrusted}
    members = {device.member for device in targets.values()} - mine.members.keys()
    keys = {k for k, d in targets.items() if not d.is_recovery and d.member not in members}
    return Fork(base, mine, theirs, keys, members)


def owed_removals(chain: Chain, roster: Roster) -> list[RemoveMember | RemoveDevice]:
    """List the removals of an abandoned branch that `roster` lacks. A new join cancels one."""
    expelled = {
        duty[:32]
        for duty in chain.duties("expel")
        if roster.joined.get(duty[:32], 0) <= int.from_bytes(duty[32:])
    }
    return [
        *map(RemoveDevice, sorted(chain.duties("remove") & roster.devices.keys())),
        *map(RemoveMember, sorted(expelled & roster.members.keys())),
    ]


def abandon(chain: Chain, fork: Fork) -> None:
    """Cut the chain back to the fork, and record the removals and erasures to make again.

    The next sync pulls the relay's branch, removes before it publishes, and sends the rest again.
    """
    erased: set[bytes] = set()
    ignored: set[bytes] = set()
    for signed in chain.entries(fork.base.seq):
        entry = decode_entry(signed.entry)
        if isinstance(entry.op, Erase):
            erased.update(entry.op.ids)
        elif isinstance(entry.op, AddEvent):
            removal = fork.theirs.removed.get(entry.signer)
            if removal and removal.final:  # A removed device's events are not sent again.
                ignored.add(entry.op.id)
    with chain.changing(fork.mine):
        chain.cut_after(fork.base)
        chain.mark(erased, "erasing")
        chain.add_duties("erase", erased)
        chain.add_duties("ignore", ignored)
        chain.add_duties("remove", fork.to_remove)
        chain.add_duties(
            "expel", [member + fork.theirs.seq.to_bytes(8) for member in fork.to_expel]
        )


class _Replay:
    def __init__(self) -> None:
        self.roster = EMPTY
        self.first: PoolHead | None = None
        """The first entry of the relay's branch."""
        self._carriers: dict[bytes, bytes] = {}

    def add(self, signed: SignedEntry) -> None:
        self.roster = apply(self.roster, signed, self._carriers.get)
        entry = decode_entry(signed.entry)
        if isinstance(entry.op, AddEvent):
            self._carriers[entry.op.id] = self.roster.seat_of(entry.signer)


def _branch(pool: bytes, transport: Transport, replay: _Replay) -> Iterator[SignedEntry]:
    while entries := transport.entries(pool, head_of(replay.roster)).entries:
        for signed in entries:
            yield signed
            replay.first = replay.first or head_of(replay.roster)


def _last_shared(chain: Chain, transport: Transport, at_most: int) -> PoolHead:
    low, high = START.seq, min(at_most, chain.roster.seq)
    while low < high:
        middle = (low + high + 1) // 2
        try:
            transport.entries(chain.pool, chain.head_at(middle) or START)
            low = middle
        except errors.Conflict:
            high = middle - 1
    return chain.head_at(low) or START

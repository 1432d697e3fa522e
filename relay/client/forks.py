"""Examines and repairs a fork: two histories of a pool, from a relay that lied or was restored."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial

import msgspec
from msgspec.structs import astuple, replace

from identity.entries import (
    AddEvent,
    Entry,
    Erase,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    SignedEntry,
    decode_entry,
)
from identity.roster import EMPTY, Roster
from identity.rules import apply
from ledger.errors import LorelogError
from relay import errors
from relay.client.chain import Chain, head_of
from relay.client.transport import Transport
from relay.client.withdrawals import Change, Withdrawals, rank, withdrawn_between
from relay.wire import START, PoolHead


class Fork(msgspec.Struct):
    """A comparison of this device's branch of a pool with the relay's, which has been verified."""

    base: Roster
    mine: Roster
    theirs: Roster
    withdrawals: Withdrawals
    """What this device's branch withdrew after `base`, and what it still owed."""
    owed: list[Change] = []
    """What the relay's branch lacks of those, and the grants made there with withdrawn rights."""
    wronged: set[bytes] = set()
    """The devices that were removed or demoted there with withdrawn rights."""
    added: set[bytes] = set()
    erased: set[bytes] = set()
    void: set[bytes] = set()
    """The events that removed keys added there."""
    spared: set[bytes] = set()
    """The events whose erasure there does not count."""
    disowned: set[bytes] = set()
    """The events of this device's branch from devices that only the relay's has removed."""
    unrepeated: set[bytes] = set()
    """The events erased on this device's branch with a right that only the relay's withdrew."""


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
    base, at_base = replay.roster, deepcopy(replay)
    fork = Fork(base, mine, base, withdrawals := _withdrawn_since(chain, base))
    their_first = None
    for signed in _branch(chain.pool, transport, replay):
        before, entry = replay.roster, replay.add(signed)
        their_first = their_first or head_of(replay.roster)
        withdrawals = withdrawals.reaching(entry.seq, partial(chain.expects, signed))
        voided = withdrawals.voided(before, entry, replay.carriers.get)
        if isinstance(entry.op, AddEvent):
            (fork.void if voided else fork.added).add(entry.op.id)
        elif isinstance(entry.op, Erase):
            fork.spared |= voided
            fork.erased |= set(entry.op.ids) - voided
        elif withdrawals.role_in_force(before, entry.signer) != before.role_of(entry.signer):
            lowered = (k for k in before.devices if _has_less(k, replay.roster, than=before))
            fork.wronged.update(lowered)
        withdrawals = withdrawals.after(before, entry, replay.roster)
    theirs = replay.roster
    if base.seq < 0 or their_first is None or chain.head_at(base.seq + 1) in (None, their_first):
        raise LorelogError(
            "bad_relay", "The relay cannot show its other history.", "See its operator."
        )
    held = {event.id for event in chain.ledger.with_ids(fork.void | fork.spared | fork.erased)}
    fork.theirs = theirs
    _disown(chain, fork, at_base, transport.signer.public)
    return replace(
        fork,
        owed=withdrawals.owed(theirs),
        wronged={key for key in fork.wronged if _has_less(key, theirs, than=mine)},
        erased=fork.erased & held,
        void=fork.void - held,
        spared=fork.spared & held,
    )


def abandon(chain: Chain, fork: Fork) -> None:
    """Cut the chain back to the fork, and record the withdrawals and erasures to make again.

    The next sync pulls the relay's branch, withdraws before it publishes, and sends the rest again.
    """
    ops = (decode_entry(signed.entry).op for signed in chain.entries(fork.base.seq))
    erased = {id for op in ops if isinstance(op, Erase) for id in op.ids}
    erased -= chain.held(erased)  # An erasure that did not count here is not to be made again.
    with chain.changing(fork.mine):
        chain.cut_after(fork.base)
        chain.mark(erased - fork.unrepeated, "erasing")
        chain.add_duties("erase", erased)
        chain.add_duties("spare", fork.unrepeated)
        chain.add_duties("ignore", fork.disowned)
        chain.set_withdrawals(fork.withdrawals)


def _withdrawn_since(chain: Chain, base: Roster) -> Withdrawals:
    mine, earlier = chain.roster, chain.withdrawals
    # Nothing says whether the relay's branch is older than a pending removal, so that holds too.
    pending = [change for change in earlier.owed(mine) if not isinstance(change, RevokeInvite)]
    withdrawals = earlier.adding(pending, base.seq, was_in_force=True).knowing(mine)
    rotations = [roster for roster, _ in chain.rotations() if roster.seq > base.seq]
    for change in withdrawn_between(base, mine):
        if not isinstance(change, RemoveMember) or change.member in base.members:
            withdrawals = withdrawals.adding([change], base.seq, was_in_force=True)
        elif any(change.member in roster.members for roster in rotations):
            # They came and went on this branch, so an admin may have invited them on the other.
            withdrawals = withdrawals.adding([change], base.seq)
    return withdrawals


def _disown(chain: Chain, fork: Fork, replay: "_Replay", me: bytes) -> None:
    """Find what was done on this device's branch with rights that only the relay's withdrew."""
    mine = fork.mine
    made = Withdrawals().adding(withdrawn_between(fork.base, fork.theirs), fork.base.seq)
    wronged = {*fork.wronged, *(mine.devices[k].member for k in fork.wronged & mine.devices.keys())}
    changes = (change for change in made.owed(mine) if astuple(change)[0] not in wronged)
    withdrawals = Withdrawals(known=fork.theirs).adding(changes, fork.base.seq, was_in_force=True)
    for signed in chain.entries(fork.base.seq):
        before, entry = replay.roster, replay.add(signed)
        voided = withdrawals.voided(before, entry, replay.carriers.get)
        if isinstance(entry.op, Erase) and entry.signer != me:
            fork.unrepeated |= voided
        elif RemoveDevice(entry.signer) in withdrawals.owed(before) and entry.signer != me:
            fork.disowned |= voided
        withdrawals = withdrawals.after(before, entry, replay.roster)


def _has_less(key: bytes, roster: Roster, *, than: Roster) -> bool:
    return rank(roster.role_of(key)) < rank(than.role_of(key))


class _Replay:
    def __init__(self) -> None:
        self.roster = EMPTY
        self.carriers: dict[bytes, bytes] = {}

    def add(self, signed: SignedEntry) -> Entry:
        self.roster = apply(self.roster, signed, self.carriers.get)
        entry = decode_entry(signed.entry)
        if isinstance(entry.op, AddEvent):
            self.carriers[entry.op.id] = self.roster.seat_of(entry.signer)
        return entry


def _branch(pool: bytes, transport: Transport, replay: _Replay) -> Iterator[SignedEntry]:
    while entries := transport.entries(pool, head_of(replay.roster)).entries:
        yield from entries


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

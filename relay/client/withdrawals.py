"""Tracks the rights that this device has withdrawn, until the pool's chain shows the withdrawal.

A withdrawal is owed while the relay is away, and again when a fork has lost it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import get_args

import msgspec
from msgspec.structs import replace

from identity.entries import (
    AddDevice,
    AddEvent,
    Entry,
    Erase,
    Join,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    Role,
    SetRole,
)
from identity.roster import EMPTY, Removal, Roster
from identity.rules import CarrierOf

Change = RemoveDevice | RemoveMember | SetRole | RevokeInvite
"""An op that takes a right away. Here a `SetRole` is the most that the member may be."""

_ROLES: tuple[Role, ...] = get_args(Role)


class Withdrawal(msgspec.Struct, frozen=True):
    change: Change
    since: int
    """The last seq at which the right still held."""
    was_in_force: bool = False
    """Whether a chain had it. If not, later entries may have been written before it was made."""


class Withdrawals(msgspec.Struct, frozen=True):
    items: tuple[Withdrawal, ...] = ()
    known: Roster = EMPTY
    """The roster that a repair gave up. Whoever grants its rights again, they are not undone."""

    def adding(
        self, changes: Iterable[Change], since: int, *, was_in_force: bool = False
    ) -> "Withdrawals":
        present = {item.change for item in self.items if item.was_in_force >= was_in_force}
        new = (Withdrawal(c, since, was_in_force) for c in dict.fromkeys(changes))
        return replace(self, items=(*self.items, *(i for i in new if i.change not in present)))

    def knowing(self, abandoned: Roster) -> "Withdrawals":
        """Note a roster that is given up. An earlier one stays, since intruders may be in this."""
        return self if self.known != EMPTY else replace(self, known=abandoned)

    def reaching(self, seq: int, is_expected: Callable[[], bool]) -> "Withdrawals":
        """Count the entry at `seq` as later than every withdrawal, if it is on another branch."""
        if all(item.since < seq for item in self.items) or is_expected():
            return self
        items = (replace(item, since=min(item.since, seq - 1)) for item in self.items)
        return replace(self, items=tuple(items))

    def owed(self, roster: Roster) -> list[Change]:
        """List the changes that `roster` lacks."""
        return [*dict.fromkeys(i.change for i in self.items if _is_owed(i.change, roster))]

    def without_removed_devices(self, roster: Roster) -> Roster:
        """The roster as it will be once every removal of a device is made."""
        keys = {item.change.key for item in self.items if isinstance(item.change, RemoveDevice)}
        devices = {key: device for key, device in roster.devices.items() if key not in keys}
        removed = dict.fromkeys(keys, Removal(b"", roster.seq, final=True))
        return replace(roster, devices=devices, removed={**removed, **roster.removed})

    def role_of(self, roster: Roster, key: bytes) -> Role | None:
        """The role that a device will have once every withdrawal is made."""
        return _role(roster, key, {item.change for item in self.items})

    def role_in_force(self, roster: Roster, key: bytes) -> Role | None:
        """The role with which a device signs the entry after `roster`, had no fork lost any."""
        return _role(roster, key, self._before(roster.seq + 1, in_force=True))

    def voided(self, before: Roster, entry: Entry, carrier_of: CarrierOf) -> set[bytes]:
        """The IDs of the events that an entry adds with a removed key, or erases with no right."""
        role = self.role_in_force(before, entry.signer) if self.items else "admin"
        if isinstance(entry.op, AddEvent) and role is None:
            return {entry.op.id}
        if isinstance(entry.op, Erase) and role != "admin":
            seat = role and before.seat_of(entry.signer)
            return {id for id in entry.op.ids if carrier_of(id) != seat}
        return set()

    def after(self, before: Roster, entry: Entry, roster: Roster) -> "Withdrawals":
        """Follow an entry: owe back what a withdrawn right granted, and drop what is now made."""
        if not self.items:
            return self
        result = self
        if _uses_withdrawn_right(before, entry, self._before(entry.seq)):
            in_force = self._before(entry.seq, in_force=True)
            # Whoever a demoted admin let in must leave, but is no intruder whose entries are void.
            removals = {change for change in in_force if not isinstance(change, SetRole)}
            is_intruder = _uses_withdrawn_right(before, entry, removals)
            undoing = self._undoing(before, entry, roster)
            result = self.adding(undoing, entry.seq, was_in_force=is_intruder)

        def is_made(item: Withdrawal) -> bool:
            is_due = item.since == entry.seq or _is_owed(item.change, before)
            return item.since <= entry.seq and is_due and _is_met(item.change, roster)

        return replace(result, items=tuple(item for item in result.items if not is_made(item)))

    def settled(self, head: Roster) -> "Withdrawals":
        """Drop what the relay's latest roster meets, so that an admin can grant it again."""
        items = tuple(item for item in self.items if not _is_met(item.change, head))
        return Withdrawals(items, self.known if self.owed(head) else EMPTY)

    def _before(self, seq: int, *, in_force: bool = False) -> set[Change]:
        return {i.change for i in self.items if i.since < seq and i.was_in_force >= in_force}

    def _undoing(self, before: Roster, entry: Entry, roster: Roster) -> Iterator[Change]:
        strangers = roster.devices.keys() - before.devices.keys() - self.known.devices.keys()
        for member, role in roster.members.items():
            earlier = before.members.get(member)
            if earlier is None and strangers:
                yield RemoveMember(member)
                return
            most = max(earlier, self.known.members.get(member), key=rank)
            if most and rank(role) > rank(most):
                yield SetRole(member, most)
        sponsor = before.devices.get(entry.signer)
        if not (sponsor and RemoveMember(sponsor.member) in self.owed(roster)):
            yield from map(RemoveDevice, sorted(strangers))


def withdrawn_between(base: Roster, later: Roster) -> Iterator[Change]:
    """Yield the changes that take from `base` each right that `later` has withdrawn."""
    for key, removal in later.removed.items():
        if removal != base.removed.get(key):
            # A member who came back with the same kit lost only the devices that they left behind.
            was_kit = key in base.devices and base.devices[key].is_recovery
            is_back = removal.member in later.members and not was_kit
            yield RemoveDevice(key) if removal.final or is_back else RemoveMember(removal.member)
    for member, role in later.members.items():
        if rank(role) < rank(base.members.get(member)):
            yield SetRole(member, role)
    yield from map(RevokeInvite, sorted(base.invites.keys() - later.invites.keys()))


def rank(role: Role | None) -> int:
    return _ROLES.index(role) if role else -1


def _is_owed(change: Change, roster: Roster) -> bool:
    match change:
        case RemoveDevice():
            return change.key in roster.devices
        case RemoveMember():
            return change.member in roster.members
        case SetRole():
            return rank(roster.members.get(change.member)) > rank(change.role)
        case RevokeInvite():
            return change.key in roster.invites


def _is_met(change: Change, roster: Roster) -> bool:
    if isinstance(change, RemoveDevice):  # A key that is merely absent could still be added.
        return change.key in roster.removed and roster.removed[change.key].final
    return not _is_owed(change, roster)


def _role(roster: Roster, key: bytes, changes: Collection[Change]) -> Role | None:
    device = roster.devices.get(key)
    if device is None or RemoveDevice(key) in changes or RemoveMember(device.member) in changes:
        return None
    limits = [role for role in _ROLES if SetRole(device.member, role) in changes]
    return min([roster.members[device.member], *limits], key=rank)


def _uses_withdrawn_right(before: Roster, entry: Entry, changes: Collection[Change]) -> bool:
    """Whether an entry grants a right, and its signer could not after these changes."""
    match entry.op:
        case Join():
            issuer = before.invites[entry.signer].issuer
            is_revoked = RevokeInvite(entry.signer) in changes
            return is_revoked or _role(before, issuer, changes) != "admin"
        case AddDevice():
            return _role(before, entry.signer, changes) is None
        case SetRole():
            return _role(before, entry.signer, changes) != "admin"
    return False

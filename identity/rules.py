"""The rules of a pool's chain, as one pure function that relay and client both run."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, assert_never

from msgspec.structs import replace

from identity.cards import SignedCard, read_card
from identity.entries import (
    AddDevice,
    AddEvent,
    Create,
    Entry,
    Erase,
    Invite,
    Join,
    Op,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    Rotate,
    SetRole,
    SignedEntry,
    decode_entry,
    entry_hash,
)
from identity.refusals import require
from identity.roster import Device, OpenInvite, Removal, Roster
from ledger.signing import is_signed

CarrierOf = Callable[[bytes], bytes | None]
"""A lookup of who added an event ID to the chain (see `seat_of`). Erasure does not change it."""


class Authentic(NamedTuple):
    """A decoded entry whose signature has been verified, and its hash."""

    entry: Entry
    hash: bytes


def no_events(id: bytes) -> None:
    """The `CarrierOf` for a chain without events."""


def apply(roster: Roster, signed: SignedEntry, carrier_of: CarrierOf) -> Roster:
    """Return the roster after an entry, or raise `Refusal`. Ignores the clock and the payload."""
    return apply_authentic(roster, authentic(signed), carrier_of)


def authentic(signed: SignedEntry) -> Authentic:
    """Decode an entry and verify its signature. It needs no roster, so it can run in parallel."""
    entry = decode_entry(signed.entry)
    require(is_signed(entry.signer, b"entry", signed.entry, signed.signature), "bad_signature")
    return Authentic(entry, entry_hash(signed.entry))


def apply_authentic(roster: Roster, checked: Authentic, carrier_of: CarrierOf) -> Roster:
    entry = checked.entry
    require(entry.pool == roster.pool, "wrong_pool")
    require(entry.seq == roster.seq + 1, "wrong_seq")
    require(entry.prev == roster.head, "wrong_prev")
    roster = replace(roster, seq=entry.seq, head=checked.hash)
    op, signer = entry.op, entry.signer
    if isinstance(op, Create):
        return _create(roster, signer, op)
    require(entry.seq > 0, "misplaced_create")
    _require_kind_of_key(roster, signer, op)
    if isinstance(op, AddEvent):
        require(roster.role_of(signer) != "reader", "not_allowed")
        require(not roster.stale, "stale")
        require(carrier_of(op.id) is None, "duplicate_event")
        return roster
    if isinstance(op, Erase):
        for id in op.ids:
            require(carrier_of(id) is not None, "unknown_event")
            require(may_erase(roster, signer, carrier_of(id)), "not_allowed")
        return roster
    roster = _change(roster, signer, op)
    keyed = (key for key, device in roster.devices.items() if device.keyed)
    require(any(roster.role_of(key) == "admin" for key in keyed), "last_admin")
    return _close_orphaned_invites(roster)


def may_erase(roster: Roster, key: bytes, carrier: bytes | None) -> bool:
    role = roster.role_of(key)
    return role == "admin" or (role is not None and roster.seat_of(key) == carrier)


def _require_kind_of_key(roster: Roster, signer: bytes, op: Op) -> None:
    device = roster.devices.get(signer)
    if device is None:
        unknown = "unknown_invite" if isinstance(op, Join) else "unknown_signer"
        require(signer in roster.invites, unknown)
        require(isinstance(op, Join), "not_allowed")
    elif device.is_recovery:
        require(isinstance(op, AddDevice | RemoveDevice | Rotate), "not_allowed")
    else:
        require(not isinstance(op, Join), "not_allowed")


def _change(
    roster: Roster,
    signer: bytes,
    op: Invite | RevokeInvite | Join | AddDevice | RemoveDevice | SetRole | RemoveMember | Rotate,
) -> Roster:
    match op:
        case Invite():
            return _invite(roster, signer, op)
        case RevokeInvite():
            _require_admin(roster, signer)
            require(op.key in roster.invites, "unknown_invite")
            return _close_invite(roster, op.key)
        case Join():
            return _join(roster, signer, op)
        case AddDevice():
            return _add_device(roster, signer, op)
        case RemoveDevice():
            return _remove_device(roster, signer, op)
        case SetRole():
            require(not roster.personal, "team_only")
            _require_admin(roster, signer)
            require(op.member in roster.members, "unknown_member")
            return replace(roster, members={**roster.members, op.member: op.role})
        case RemoveMember():
            return _remove_member(roster, signer, op)
        case Rotate():
            return _rotate(roster, signer, op)
        case _:
            assert_never(op)


def _create(roster: Roster, signer: bytes, op: Create) -> Roster:
    require(roster.seq == 0, "misplaced_create")
    member, roster = _admit(roster, op.cards)
    require(_recovery_keys(roster, member) == 1, "wrong_cards")
    require(signer in roster.devices, "unknown_signer")
    require(not roster.devices[signer].is_recovery, "not_allowed")
    devices = {**roster.devices, signer: replace(roster.devices[signer], keyed=True)}
    return replace(
        roster, pool=roster.head, personal=op.personal, members={member: "admin"}, devices=devices
    )


def _invite(roster: Roster, signer: bytes, op: Invite) -> Roster:
    _require_admin(roster, signer)
    require(op.key not in roster.invites and not roster.has_held(op.key), "key_in_use")
    invite = OpenInvite(op.role, op.expires, issuer=signer)
    return replace(roster, invites={**roster.invites, op.key: invite})


def _join(roster: Roster, signer: bytes, op: Join) -> Roster:
    seat = b"" if roster.personal else _seat_for(roster, op.cards)
    member, roster = _admit(roster, op.cards, seat)
    if roster.personal:
        require(member in roster.members, "wrong_cards")
    else:
        require(member not in roster.members, "already_member")
        members = {**roster.members, member: roster.invites[signer].role}
        roster = replace(roster, members=members, joined={**roster.joined, member: roster.seq})
    # The owner of a personal pool has their one recovery key already, so may bring none.
    require(_recovery_keys(roster, member) == 1, "wrong_cards")
    return _close_invite(roster, signer)


def _seat_for(roster: Roster, cards: Sequence[SignedCard]) -> bytes:
    """Choose the `Device.seat` of a joining member's devices.

    A former member owns their old events again only if every key that they bring left with them.
    """
    read = [read_card(card) for card in cards]
    claimed = {card.member for card in read}
    former = {key: left.seat for key, left in roster.removed.items() if left.member in claimed}
    if not former:
        return b""
    seats = {former.get(card.sign_key, roster.head) for card in read}
    return seats.pop() if len(seats) == 1 else roster.head


def _add_device(roster: Roster, signer: bytes, op: AddDevice) -> Roster:
    sponsor = roster.devices[signer]
    member, roster = _admit(roster, [op.card], sponsor.seat)
    require(member == sponsor.member, "not_allowed")
    if _recovery_keys(roster, member) == 1:
        return roster
    require(sponsor.is_recovery, "recovery_key")
    return _remove(roster, [signer], final=True)


def _remove_device(roster: Roster, signer: bytes, op: RemoveDevice) -> Roster:
    require(op.key in roster.devices, "unknown_device")
    _require_own_or_admin(roster, signer, roster.devices[op.key].member)
    require(not roster.devices[op.key].is_recovery, "recovery_key")
    return _remove(roster, [op.key], final=True)


def _remove_member(roster: Roster, signer: bytes, op: RemoveMember) -> Roster:
    require(not roster.personal, "team_only")
    require(op.member in roster.members, "unknown_member")
    _require_own_or_admin(roster, signer, op.member)
    members = {member: role for member, role in roster.members.items() if member != op.member}
    return _remove(replace(roster, members=members), roster.devices_of(op.member), final=False)


def _rotate(roster: Roster, signer: bytes, op: Rotate) -> Roster:
    require(roster.devices[signer].keyed, "not_keyed")
    require(len(op.wraps) == len(roster.devices), "wrong_wraps")
    devices = {key: replace(device, keyed=True) for key, device in roster.devices.items()}
    return replace(roster, stale=False, checks=(*roster.checks, op.check), devices=devices)


def _admit(roster: Roster, cards: Sequence[SignedCard], seat: bytes = b"") -> tuple[bytes, Roster]:
    """Add the cards' devices to the roster. Returns the one member they name, and the roster."""
    devices, removed, members = dict(roster.devices), dict(roster.removed), set()
    for signed in cards:
        card = read_card(signed)
        key = card.sign_key
        require(key not in devices and key not in roster.invites, "key_in_use")
        if removal := removed.pop(key, None):
            require(not removal.final, "key_removed")
        devices[key] = Device(
            card.member, card.wrap_key, card.is_recovery, signed, roster.seq, seat=seat
        )
        members.add(card.member)
    require(len(members) == 1, "wrong_cards")
    return members.pop(), replace(roster, stale=True, devices=devices, removed=removed)


def _remove(roster: Roster, keys: Collection[bytes], *, final: bool) -> Roster:
    devices, removed = dict(roster.devices), dict(roster.removed)
    for key in keys:
        device = devices.pop(key)
        removed[key] = Removal(device.member, roster.seq, final, device.seat)
    return replace(roster, stale=True, devices=devices, removed=removed)


def _close_invite(roster: Roster, closed: bytes) -> Roster:
    invites = {key: invite for key, invite in roster.invites.items() if key != closed}
    return replace(roster, invites=invites)


def _close_orphaned_invites(roster: Roster) -> Roster:
    invites = roster.invites.items()
    backed = {key: invite for key, invite in invites if roster.role_of(invite.issuer) == "admin"}
    return replace(roster, invites=backed)


def _recovery_keys(roster: Roster, member: bytes) -> int:
    return sum(device.is_recovery for device in roster.devices_of(member).values())


def _require_admin(roster: Roster, signer: bytes) -> None:
    require(roster.role_of(signer) == "admin", "not_allowed")


def _require_own_or_admin(roster: Roster, signer: bytes, owner: bytes) -> None:
    if owner != roster.devices[signer].member:
        _require_admin(roster, signer)

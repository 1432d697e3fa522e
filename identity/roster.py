"""A roster: who may do what in a pool, as of one entry. `rules.apply` makes the next."""

from collections.abc import Mapping

import msgspec

from identity.cards import SignedCard
from identity.entries import ZEROS, Role


class Device(msgspec.Struct, frozen=True):
    member: bytes
    wrap_key: bytes
    is_recovery: bool
    card: SignedCard
    added: int
    """The seq of the entry that added the device."""
    keyed: bool = False
    """Whether the latest `rotate` gave this device the pool's key."""
    seat: bytes = b""
    """A stand-in for the member's ID, if that ID came back with other keys. See `seat_of`."""


class OpenInvite(msgspec.Struct, frozen=True):
    role: Role
    expires: int
    issuer: bytes
    """The key of the device that made the invite."""


class Removal(msgspec.Struct, frozen=True):
    member: bytes
    seq: int
    final: bool
    """Whether the key is out for good. One that left with its member may come back with them."""
    seat: bytes = b""


class Roster(msgspec.Struct, frozen=True):
    pool: bytes = ZEROS
    seq: int = -1
    head: bytes = ZEROS
    personal: bool = False
    stale: bool = False
    """Whether the set of devices has changed since the latest `rotate`."""
    checks: tuple[bytes, ...] = ()
    """The check value of each epoch's key. The first epoch is 1."""
    members: Mapping[bytes, Role] = {}
    devices: Mapping[bytes, Device] = {}
    """The devices by their signing keys, which also index `invites` and `removed`."""
    invites: Mapping[bytes, OpenInvite] = {}
    removed: Mapping[bytes, Removal] = {}
    joined: Mapping[bytes, int] = {}
    """The seq at which each member last joined. The founder has none."""

    @property
    def epoch(self) -> int:
        """The number of the current epoch, which is 0 until the first `rotate`."""
        return len(self.checks)

    def role_of(self, key: bytes) -> Role | None:
        """The role of the member whose device has this key, or None if no device has it."""
        device = self.devices.get(key)
        return self.members[device.member] if device else None

    def seat_of(self, key: bytes) -> bytes:
        """The ID that owns a device's events: its member's, unless a stranger may have claimed it.

        Whoever is invited can claim a former member's ID, and must not get their rights with it.
        """
        device = self.devices[key]
        return device.seat or device.member

    def devices_of(self, member: bytes) -> dict[bytes, Device]:
        return {key: device for key, device in self.devices.items() if device.member == member}

    def has_held(self, key: bytes) -> bool:
        """Whether the key is, or ever was, a device here.

        Asked of a personal roster, this decides what is one's own. Anyone can claim a member ID.
        """
        return key in self.devices or key in self.removed


EMPTY = Roster()
"""The roster before a chain's first entry."""

encode_roster = msgspec.msgpack.Encoder().encode
decode_roster = msgspec.msgpack.Decoder(Roster).decode

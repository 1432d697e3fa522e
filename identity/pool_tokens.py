"""Recognises pool tokens in a roster. To the chain's rules, a token is a reader with one device.

A token's member ID is 8 random bytes, a marker, and the first half of the key of the device that
made it. Anyone can put such an ID on a card, but it only ever takes rights away.
"""

from identity.keys import new_seed
from identity.roster import Roster

_MARKER = b"\0token\0\0"


def new_token_id(issuer: bytes) -> bytes:
    return new_seed()[:8] + _MARKER + issuer[:16]


def is_token(member: bytes) -> bool:
    return member[8:16] == _MARKER


def is_orphaned(roster: Roster, member: bytes) -> bool:
    """Whether this is a token whose issuing device has left the pool, perhaps with a copy of it."""
    return is_token(member) and not any(key[:16] == member[16:] for key in roster.devices)


def is_persons_key(roster: Roster, key: bytes) -> bool:
    """Whether a key is a member's device or recovery key, and not a token's."""
    return key in roster.devices and not is_token(roster.devices[key].member)


def may_read(roster: Roster, key: bytes) -> bool:
    return key in roster.devices and not is_orphaned(roster, roster.devices[key].member)

"""The event envelope: a header that is signed, over the hash of a body that can be destroyed."""

import time
from functools import cache
from typing import Annotated

import msgspec

from ledger.errors import UNDECODABLE
from ledger.kinds import BODIES, Body
from ledger.kinds.body import Number
from ledger.labels import digest

VERSION = 1
SALT_BYTES = 16

DEVICE = bytes(32)
"""The scope of events that never leave this device."""
PERSONAL = bytes(31) + b"\x01"
"""The scope of events that may go to their owner's other devices."""

Hash = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class Header(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True, gc=False):
    version: int
    scope: Hash
    author: Hash
    kind: str
    at: Number
    """Microseconds since 1970; for display and ranking only."""
    source: Hash | None
    body_hash: Hash


class Draft(msgspec.Struct, frozen=True, gc=False):
    """An event before it is signed."""

    body: Body
    scope: bytes = DEVICE
    at: int | None = None
    """None for the time of signing."""
    source: bytes | None = None
    """A ledger holds one event for each source key, so a replay adds nothing."""


class Signed(msgspec.Struct, frozen=True, gc=False):
    """An event as bytes. They are stored and verified as they are, never encoded again."""

    header: bytes
    signature: bytes
    body: bytes | None
    """None once erased."""


class Event(msgspec.Struct, frozen=True, gc=False):
    """An event in a ledger, decoded."""

    position: int
    id: bytes
    header: Header
    body: Body | None
    """None if it was erased, or if this version cannot read it."""
    received: bool = False
    """Whether it came from a pool, and was not written here."""


decode_header = msgspec.msgpack.Decoder(Header).decode


def is_team(scope: bytes) -> bool:
    return scope not in (DEVICE, PERSONAL)


def body_of(header: Header, body: bytes | None) -> Body | None:
    """Decode an event's body. A team's event of a kind that is not for teams reads as None.

    A teammate can sign anything, even a rule for our projects.
    """
    decoded = decode_body(header.kind, body)
    is_forged = decoded and is_team(header.scope) and decoded.HANDLING.sync != "team"
    return None if is_forged else decoded


def decode_body(kind: str, body: bytes | None) -> Body | None:
    if body is None or kind not in BODIES:
        return None
    try:
        return _body_decoder(kind).decode(body[SALT_BYTES:])
    except UNDECODABLE:
        return None


@cache
def _body_decoder(kind: str) -> msgspec.msgpack.Decoder[Body]:
    return msgspec.msgpack.Decoder(BODIES[kind])


def event_id(header: bytes) -> bytes:
    return digest(b"event", header)


def source_key(agent: str, record: str) -> bytes:
    """Hash an agent and a record's ID or place. A hash of content would outlive an erasure."""
    return digest(b"source", f"{agent}\0{record}".encode())


def now() -> int:
    return time.time_ns() // 1000

"""An entry: one signed step in a pool's chain. Its bytes are kept and checked as received."""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from identity.cards import SignedCard, SignedRecord
from identity.keys import Signer
from identity.refusals import Refusal, UpgradeNeeded
from ledger.errors import UNDECODABLE
from ledger.event import Hash
from ledger.labels import digest

VERSION = 1
ZEROS = bytes(32)
MOST_CARDS = 500
MOST_ERASED = 4096
"""The most event IDs in one `erase`."""

Role = Literal["reader", "writer", "admin"]
Cards = Annotated[tuple[SignedCard, ...], Meta(max_length=MOST_CARDS)]
Wrap = Annotated[bytes, Meta(min_length=80, max_length=80)]


class Create(SignedRecord, frozen=True, tag="create"):
    nonce: Hash
    personal: bool
    cards: Cards


class Invite(SignedRecord, frozen=True, tag="invite"):
    key: Hash
    role: Role
    """The role of whoever joins. It has no effect in a personal pool."""
    expires: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    """The expiry, in seconds since 1970 on the relay's clock. Only the relay reads it."""


class RevokeInvite(SignedRecord, frozen=True, tag="revoke_invite"):
    key: Hash


class Join(SignedRecord, frozen=True, tag="join"):
    cards: Cards


class AddDevice(SignedRecord, frozen=True, tag="add_device"):
    card: SignedCard


class RemoveDevice(SignedRecord, frozen=True, tag="remove_device"):
    key: Hash


class SetRole(SignedRecord, frozen=True, tag="set_role"):
    member: Hash
    role: Role


class RemoveMember(SignedRecord, frozen=True, tag="remove_member"):
    member: Hash


class Rotate(SignedRecord, frozen=True, tag="rotate"):
    check: Hash
    wraps: tuple[Wrap, ...]
    history: bytes


class AddEvent(SignedRecord, frozen=True, tag="event"):
    id: Hash
    payload_hash: Hash


class Erase(SignedRecord, frozen=True, tag="erase"):
    ids: Annotated[tuple[Hash, ...], Meta(min_length=1, max_length=MOST_ERASED)]


Op = (
    Create
    | Invite
    | RevokeInvite
    | Join
    | AddDevice
    | RemoveDevice
    | SetRole
    | RemoveMember
    | Rotate
    | AddEvent
    | Erase
)


class Entry(SignedRecord, frozen=True):
    version: int
    pool: Hash
    """The pool's ID. It is zeros in the first entry, whose hash becomes that ID."""
    seq: int
    prev: Hash
    signer: Hash
    op: Op


class SignedEntry(SignedRecord, frozen=True):
    """An entry as it travels and as it is stored."""

    entry: bytes
    signature: bytes
    payload: bytes | None = None
    """The sealed event of an `event` op, unless it was erased or is withheld."""

    def with_payload(self, payload: bytes | None) -> "SignedEntry":
        return SignedEntry(self.entry, self.signature, payload)


_OP_NAMES = frozenset(op.__struct_config__.tag for op in get_args(Op))
_decode = msgspec.msgpack.Decoder(Entry).decode
_decode_parts = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_encode = msgspec.msgpack.Encoder().encode


def entry_hash(entry: bytes) -> bytes:
    return digest(b"entry", entry)


def payload_hash(payload: bytes) -> bytes:
    return digest(b"payload", payload)


def sign_entry(entry: Entry, signer: Signer, payload: bytes | None = None) -> SignedEntry:
    encoded = _encode(entry)
    return SignedEntry(encoded, signer.sign(b"entry", encoded), payload)


def decode_entry(encoded: bytes) -> Entry:
    """Decode an entry without verifying it, which is left to `rules.apply`."""
    try:
        entry = _decode(encoded)
    except UNDECODABLE:
        raise (UpgradeNeeded() if _is_newer(encoded) else Refusal("malformed_entry")) from None
    if entry.version != VERSION:
        raise UpgradeNeeded()
    return entry


def _is_newer(encoded: bytes) -> bool:
    try:
        parts = _decode_parts(encoded)
        if msgspec.msgpack.decode(parts[0], type=int) != VERSION:
            return True
        name = _decode_parts(parts[5])[0]
        return msgspec.msgpack.decode(name, type=str) not in _OP_NAMES
    except (*UNDECODABLE, IndexError):
        return False

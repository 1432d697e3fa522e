"""Encrypts events into payloads under a pool's key, and decrypts them again."""

from typing import Literal

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from identity.entries import AddEvent, payload_hash
from identity.keys import derive
from identity.roster import Roster
from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Signed, decode_header, event_id
from ledger.signing import fault_in

Fault = Literal["wrong_payload", "undecryptable", "wrong_event", "bad_event", "wrong_scope"]

UNOPENABLE = (CryptoError, msgspec.DecodeError, ValueError)
"""The errors of a failed decryption. PyNaCl raises `ValueError` for a box shorter than its tag."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[bytes, bytes, bytes]).decode


class Undecryptable(LorelogError):
    """A payload cannot be decrypted to a valid event. Its entry stands, and the chain goes on.

    `wrong_payload` is not the payload that was signed, so a good copy may yet be had.
    The other faults are the carrier's, and final.
    """

    def __init__(self, code: Fault, reason: str) -> None:
        super().__init__(code, f"An event was set aside: {reason}.", "Its sender can save it anew.")


class EpochKey:
    """A pool's key for one epoch, with the check value and the cipher that derive from it."""

    def __init__(self, pool: bytes, epoch: int, secret: bytes) -> None:
        self.epoch = epoch
        self.secret = secret
        self.context = epoch_context(pool, epoch)
        self.check = derive(secret, b"check", self.context)
        self.payloads = Aead(derive(secret, b"payload", self.context))

    def matches(self, roster: Roster) -> bool:
        return 1 <= self.epoch <= roster.epoch and roster.checks[self.epoch - 1] == self.check


def epoch_context(pool: bytes, epoch: int) -> bytes:
    return pool + epoch.to_bytes(8, "big")


def scope_of(roster: Roster) -> bytes:
    """The scope that an event must be signed with to be in this pool."""
    return PERSONAL if roster.personal else roster.pool


def seal(roster: Roster, key: EpochKey, signer: bytes, event: Signed) -> tuple[AddEvent, bytes]:
    """Encrypt an event, and return its op and its payload. No event leaves a device otherwise."""
    scope = decode_header(event.header).scope
    if scope == DEVICE:
        raise ValueError("an event of DEVICE scope never leaves the device")
    if scope != scope_of(roster):
        raise ValueError("the event is signed for another pool")
    if event.body is None:
        raise ValueError("an erased event cannot be sent")
    if key.epoch != roster.epoch or not key.matches(roster):
        raise ValueError("the key is not the pool's current one")
    id = event_id(event.header)
    plain = _encode((event.header, event.signature, event.body))
    payload = bytes(key.payloads.encrypt(plain, key.context + signer + id))
    return AddEvent(id, payload_hash(payload)), payload


def unseal(roster: Roster, key: EpochKey, signer: bytes, op: AddEvent, payload: bytes) -> Signed:
    """Decrypt and verify an event. `key` is that of the entry's epoch; `roster` may be later."""
    if payload_hash(payload) != op.payload_hash:
        raise Undecryptable("wrong_payload", "the payload is not the one that its entry names")
    try:
        event = Signed(*_decode(key.payloads.decrypt(payload, key.context + signer + op.id)))
    except UNOPENABLE:
        raise Undecryptable(
            "undecryptable", "the payload does not open with the pool's key"
        ) from None
    if event_id(event.header) != op.id:
        raise Undecryptable("wrong_event", "the payload holds another event than its entry names")
    if fault := fault_in(event):
        raise Undecryptable("bad_event", fault)
    if decode_header(event.header).scope != scope_of(roster):
        raise Undecryptable("wrong_scope", "it was signed for another pool")
    return event

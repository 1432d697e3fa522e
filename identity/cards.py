"""A card: a device's public keys and its member, signed by the device itself."""

import msgspec
from nacl.bindings import crypto_scalarmult
from nacl.exceptions import CryptoError

from identity.keys import DeviceKeys
from identity.refusals import Refusal, require
from ledger.errors import UNDECODABLE
from ledger.event import Hash
from ledger.signing import is_signed


class SignedRecord(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """The base of signed records, each a MessagePack array of exactly its fields."""


class Card(SignedRecord, frozen=True):
    member: Hash
    sign_key: Hash
    wrap_key: Hash
    is_recovery: bool


class SignedCard(SignedRecord, frozen=True):
    """An encoded card and its signature. It names no pool, so it can be added to any."""

    card: bytes
    signature: bytes


_decode = msgspec.msgpack.Decoder(Card).decode


def make_card(member: bytes, keys: DeviceKeys, *, is_recovery: bool = False) -> SignedCard:
    card = msgspec.msgpack.encode(Card(member, keys.public, keys.wrap_key, is_recovery))
    return SignedCard(card, keys.sign(b"card", card))


def read_card(signed: SignedCard) -> Card:
    try:
        card = _decode(signed.card)
    except UNDECODABLE:
        raise Refusal("bad_card") from None
    require(is_signed(card.sign_key, b"card", signed.card, signed.signature), "bad_card")
    require(not _has_low_order(card.wrap_key), "bad_card")
    return card


def _has_low_order(wrap_key: bytes) -> bool:
    """Whether an X25519 key has low order.

    Nothing can be wrapped to such a key, so one card would block every later rotation. X25519 makes
    any scalar a multiple of the cofactor, so exactly these points give zero.
    """
    try:
        crypto_scalarmult(bytes(32), wrap_key)
    except CryptoError:
        return True
    return False

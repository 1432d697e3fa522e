"""Makes a new pool key, and encrypts it and the older ones for each device."""

from collections.abc import Mapping

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from nacl.secret import Aead

from identity.encryption import UNOPENABLE, EpochKey, epoch_context
from identity.entries import Rotate
from identity.keys import DeviceKeys, derive, new_seed
from identity.roster import Roster
from ledger.errors import LorelogError
from ledger.event import Hash
from ledger.labels import label

PoolKeys = Mapping[int, EpochKey]
"""The keys that a device holds for one pool, by epoch."""

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_decode_history = msgspec.msgpack.Decoder(list[tuple[int, Hash]]).decode


class BadWrap(LorelogError):
    def __init__(self, epoch: int) -> None:
        super().__init__(
            "bad_wrap",
            f"The key that this device was sent for epoch {epoch} is not the pool's key.",
            "The next key that another device makes for the pool brings this one with it.",
        )


def make_rotate(roster: Roster, held: PoolKeys) -> tuple[Rotate, EpochKey]:
    """Return the op that starts the next epoch, and that epoch's key."""
    key = EpochKey(roster.pool, roster.epoch + 1, new_seed())
    wraps = []
    for sign_key in sorted(roster.devices):
        recipient = X25519PublicKey.from_public_bytes(roster.devices[sign_key].wrap_key)
        wraps.append(_SUITE.encrypt(key.secret, recipient, _wrap_info(key.context, sign_key)))
    older = sorted((old.epoch, old.secret) for old in held.values() if old.matches(roster))
    history = _history_box(key).encrypt(msgspec.msgpack.encode(older))
    return Rotate(key.check, tuple(wraps), bytes(history)), key


def unwrap(roster: Roster, op: Rotate, device: DeviceKeys) -> dict[int, EpochKey]:
    """Decrypt the pool keys that `op` gives this device. `roster` is the one just after `op`.

    Each has matched its epoch's check. An older key that does not is left out.
    """
    if device.public not in roster.devices:
        return {}
    wrap = op.wraps[sorted(roster.devices).index(device.public)]
    info = _wrap_info(epoch_context(roster.pool, roster.epoch), device.public)
    try:
        secret = _SUITE.decrypt(wrap, X25519PrivateKey.from_private_bytes(device.wrap_secret), info)
    except (InvalidTag, ValueError):
        raise BadWrap(roster.epoch) from None
    key = EpochKey(roster.pool, roster.epoch, secret)
    if not key.matches(roster):
        raise BadWrap(roster.epoch)
    secrets = _history(key, op)
    older = (EpochKey(roster.pool, n, secrets[n]) for n in range(1, key.epoch) if n in secrets)
    return {old.epoch: old for old in older if old.matches(roster)} | {key.epoch: key}


def _history(key: EpochKey, op: Rotate) -> dict[int, bytes]:
    try:
        return dict(_decode_history(_history_box(key).decrypt(op.history)))
    except UNOPENABLE:
        return {}


def _history_box(key: EpochKey) -> Aead:
    return Aead(derive(key.secret, b"history", key.context))


def _wrap_info(context: bytes, sign_key: bytes) -> bytes:
    return label(b"wrap") + context + sign_key

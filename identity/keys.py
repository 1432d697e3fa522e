"""Derives signing and encryption keys from a seed, and signs with them."""

import os

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.bindings import crypto_scalarmult_base, crypto_sign, crypto_sign_seed_keypair

from ledger.labels import label
from ledger.signing import SEED_BYTES, SIGNATURE_BYTES


def new_seed() -> bytes:
    """Return random bytes for a seed, a member ID, a pool key, a nonce or an enrolment token."""
    return os.urandom(SEED_BYTES)


def derive(secret: bytes, purpose: bytes, context: bytes = b"") -> bytes:
    if len(secret) != SEED_BYTES:
        raise ValueError(f"a secret has {SEED_BYTES} bytes, not {len(secret)}")
    return HKDF(SHA256(), SEED_BYTES, salt=None, info=label(purpose) + context).derive(secret)


class Signer:
    """An Ed25519 key pair. `public` is its name in a roster and at a relay."""

    def __init__(self, signing_seed: bytes) -> None:
        self.public, self._secret = crypto_sign_seed_keypair(signing_seed)

    def sign(self, purpose: bytes, message: bytes) -> bytes:
        return crypto_sign(label(purpose) + message, self._secret)[:SIGNATURE_BYTES]


class DeviceKeys(Signer):
    """The keys of a device or of a recovery kit: one signs, the other receives pool keys."""

    def __init__(self, seed: bytes) -> None:
        super().__init__(derive(seed, b"sign"))
        self.wrap_secret = derive(seed, b"wrap")
        self.wrap_key = crypto_scalarmult_base(self.wrap_secret)


class InviteKey(Signer):
    """An invite's key, which signs one `join` and can decrypt nothing."""

    def __init__(self, seed: bytes) -> None:
        super().__init__(derive(seed, b"invite"))

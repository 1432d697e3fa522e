"""Defines the interface of a store for a device's seed, and the errors that such stores raise."""

import re
from typing import Protocol

from ledger.errors import LorelogError
from ledger.signing import SEED_BYTES

SERVICE = "lorelog"
RECOVER = "Pair this device again, or run `lorelog identity recover` with your recovery kit."


class KeyStore(Protocol):
    """A store of seeds. `name` is the device's public key in hex, so devices can share a store."""

    def save(self, name: str, seed: bytes) -> None:
        """Store a seed, and return only once it has been read back."""

    def load(self, name: str) -> bytes:
        """Return a seed. Raises `key_missing` only if the store could be searched and lacks it."""

    def delete(self, name: str) -> None:
        """Delete a seed. One that is already gone is no error."""


def require_name(name: str) -> None:
    if not re.fullmatch("[0-9a-f]{2,128}", name):
        raise ValueError("a key's name is lower-case hex")


def require_seed(seed: bytes) -> None:
    if len(seed) != SEED_BYTES:
        raise ValueError(f"a seed has {SEED_BYTES} bytes")


def key_missing(place: object) -> LorelogError:
    return LorelogError("key_missing", f"This device's key is not in {place}.", RECOVER)


def no_keyring(cause: str) -> LorelogError:
    return LorelogError(
        "no_keyring",
        f"There is no system keyring to use: {cause}.",
        "Run it in your desktop session. On a machine without one, set the device up with "
        "`--key-store file`.",
    )


def keyring_locked(detail: str = "") -> LorelogError:
    more = f", and {detail}" if detail else ""
    return LorelogError(
        "keyring_locked",
        f"The system keyring is locked{more}.",
        "Unlock it in your desktop session, and try again.",
    )


def keyring_failed(cause: object) -> LorelogError:
    return LorelogError(
        "keyring_failed",
        f"The system keyring failed: {cause}.",
        "Try again. If it still fails, log out of your desktop session and in again.",
    )

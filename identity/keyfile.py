"""Encrypts secrets with a passphrase, and keeps a device's key in such a file.

    magic (8) | version (1) | passes (4) | memory in KiB (4) | salt (16)
    nonce (24) | ciphertext and tag
    checksum of all the above (32)

The cipher cannot tell damage from a wrong passphrase; the checksum can. Every version will keep
the magic, the version and the checksum in their places.
"""

import os
import struct
from collections.abc import Callable
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id
from nacl.secret import Aead

from identity.keystore import RECOVER, key_missing, require_name, require_seed
from identity.passphrase import normalised
from ledger.errors import LorelogError
from ledger.files import make_private_directory, replacing
from ledger.labels import digest, label
from ledger.signing import SEED_BYTES

PASSES, MOST_PASSES = 3, 10
MEMORY_KIB, MOST_MEMORY_KIB = 64 << 10, 256 << 10

_MAGIC = b"lorelogK"
_VERSION = 1
_HEADER = struct.Struct(">8sBII16s")
_PURPOSE = b"passphrase"
_CHECKSUM_BYTES = 32
_MOST_FILE_BYTES = 4096


def encrypt(secret: bytes, passphrase: str) -> bytes:
    """Encrypt a secret with a passphrase. Check a new passphrase with `require_strong` first."""
    header = _HEADER.pack(_MAGIC, _VERSION, PASSES, MEMORY_KIB, os.urandom(argon2id.SALTBYTES))
    body = header + _cipher(header, passphrase).encrypt(secret, label(_PURPOSE) + header)
    return body + digest(_PURPOSE, body)


def decrypt(data: bytes, passphrase: str, source: str = "the encrypted key") -> bytes:
    """Decrypt a secret, or raise `wrong_passphrase`, `key_damaged` or `key_unsupported`."""
    header, sealed = _split(data, source)
    cipher = _cipher(header, passphrase)
    try:
        return cipher.decrypt(sealed, label(_PURPOSE) + header)
    except CryptoError as error:
        raise LorelogError(
            "wrong_passphrase",
            f"That passphrase does not open {source}.",
            "Check the passphrase and try again. Nothing was changed.",
        ) from error


class FileKeyStore:
    """A key store with one encrypted file for each key. It calls `passphrase` only when needed."""

    def __init__(self, directory: Path, passphrase: Callable[[], str]) -> None:
        self._directory = directory
        self._passphrase = passphrase

    def path(self, name: str) -> Path:
        require_name(name)
        return self._directory / f"{name}.key"

    def save(self, name: str, seed: bytes) -> None:
        require_seed(seed)
        path, data = self.path(name), encrypt(seed, self._passphrase())
        make_private_directory(self._directory)
        with replacing(path) as draft:
            draft.write_bytes(data)
            if draft.read_bytes() != data:
                raise LorelogError("file_error", f"{path} was not written.", "Check the disk.")

    def load(self, name: str) -> bytes:
        path = self.path(name)
        try:
            with path.open("rb") as file:
                data = file.read(_MOST_FILE_BYTES)
        except FileNotFoundError as error:
            raise key_missing(self._directory) from error
        _split(data, str(path))  # Nobody should type a passphrase for a damaged file.
        seed = decrypt(data, self._passphrase(), str(path))
        if len(seed) != SEED_BYTES:
            raise _damaged(str(path))
        return seed

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)


def _split(data: bytes, source: str) -> tuple[bytes, bytes]:
    """Split a key file into header and ciphertext. Refuse one that is damaged or too costly."""
    body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    if not body.startswith(_MAGIC) or checksum != digest(_PURPOSE, body):
        raise _damaged(source)
    if not body.startswith(_MAGIC + bytes([_VERSION])):
        raise _unsupported(source, "it has a newer format")
    if len(body) < _HEADER.size + Aead.NONCE_SIZE + Aead.MACBYTES:
        raise _damaged(source)
    _, _, passes, memory_kib, _ = _HEADER.unpack_from(body)
    if not (1 <= passes <= MOST_PASSES and 8 <= memory_kib <= MOST_MEMORY_KIB):
        raise _unsupported(source, f"it asks for {passes:,} passes over {memory_kib:,} KiB")
    return body[: _HEADER.size], body[_HEADER.size :]


def _cipher(header: bytes, passphrase: str) -> Aead:
    _, _, passes, memory_kib, salt = _HEADER.unpack(header)
    try:
        key = argon2id.kdf(Aead.KEY_SIZE, normalised(passphrase), salt, passes, memory_kib << 10)
    except CryptoError as error:
        raise LorelogError(
            "out_of_memory",
            f"Using the passphrase needs {memory_kib >> 10} MiB of memory, which is not free.",
            "Free some memory and try again.",
        ) from error
    return Aead(key)


def _damaged(source: str) -> LorelogError:
    return LorelogError(
        "key_damaged",
        f"Cannot open {source}: it is damaged, whatever the passphrase.",
        f"Put back a copy if you have one. If not: {RECOVER}",
    )


def _unsupported(source: str, cause: str) -> LorelogError:
    return LorelogError("key_unsupported", f"Cannot open {source}: {cause}.", "Upgrade lorelog.")

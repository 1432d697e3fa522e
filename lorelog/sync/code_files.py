"""Reads and writes the files that hold a recovery kit or an invite."""

import base64
import binascii
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from identity import keyfile
from identity.codes import (
    LOOK_ALIKES,
    MOST_TEXT,
    BadCode,
    Code,
    decode_code,
    encode_code,
    unwrapped,
)
from identity.entries import ZEROS
from ledger.errors import LorelogError
from ledger.files import flush, open_private, write_atomically
from lorelog.config.paths import Paths
from lorelog.text import textfile

_KIT = """\
# lorelog recovery kit
#
# With this file, anyone can read all of your synced memories. Keep it in a password manager or
# on paper, away from this machine. After losing your devices, run:
#
#     lorelog identity recover --kit THIS_FILE --name NEW_DEVICE
#
# Relay: {relay}
"""
_SEALED = re.compile(r"lorelog-sealed-([a-z0-8]+)-end")


def read(path: Path) -> str:
    """Read a code's file, or standard input if the path is `-`."""
    return textfile.read_named(path, 4 * MOST_TEXT, textfile.decode_leniently)


def require_new(paths: Paths, path: Path) -> None:
    if os.path.lexists(path):
        raise LorelogError("exists", f"{path} exists already.", "Name a new file.")
    if path.resolve().is_relative_to(paths.data):
        message = f"{path} is inside lorelog's data directory, and would be lost with it."
        raise LorelogError("invalid_path", message, "Choose another place.")
    path.absolute().parent.stat()


def create(path: Path, text: str) -> None:
    """Write a new file of mode 0600, flush it to the disk, and read it back as a check."""
    file = open(path, "x", encoding="utf-8", opener=open_private)  # noqa: SIM115
    try:
        with file:
            file.write(text)
        flush(path)
        flush(path.parent)
        if path.read_text("utf-8") != text:
            raise LorelogError("file_error", f"{path} was not written whole.", "Check the disk.")
    except BaseException:
        path.unlink()
        raise


def kit_text(code: Code, passphrase: str | None) -> str:
    """Format a recovery kit. A passphrase encrypts only the seed, so the relay can change."""
    if passphrase is None:
        return _kit(code, "")
    sealed = base64.b32encode(keyfile.encrypt(code.seed, passphrase)).decode().rstrip("=")
    return _kit(msgspec.structs.replace(code, seed=ZEROS), sealed.lower())


def open_kit(path: Path, passphrase: Callable[[], str]) -> Code:
    text = read(path)
    code = decode_code(text, "kit")
    if code.seed != ZEROS:
        return code
    letters = _sealed_in(text)
    try:
        sealed = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)
    except binascii.Error:
        sealed = b""
    if not sealed:
        message = "The kit's second line, which starts with `lorelog-sealed-`, is missing or cut."
        raise BadCode("mistyped_code", message, "Copy the kit again, whole.")
    return msgspec.structs.replace(code, seed=keyfile.decrypt(sealed, passphrase(), "the kit"))


def update_relay(path: Path, pool: bytes, relay: str, pin: bytes | None) -> bool:
    """Update the relay's address in a kit's file. False if the kit has been moved away."""
    with suppress(OSError, LorelogError):
        textfile.require_regular_file(path)
        text = read(path)
        if (code := decode_code(text, "kit")).pool == pool:
            moved = msgspec.structs.replace(code, relay=relay, pin=pin)
            write_atomically(path.resolve(), _kit(moved, _sealed_in(text)).encode())
            return True
    return False


def _kit(code: Code, sealed: str) -> str:
    relay = code.relay or "none yet; `lorelog sync enrol` writes it here"
    seal = f"\nlorelog-sealed-{sealed}-end\n" if sealed else ""
    return f"{_KIT.format(relay=relay)}\n{encode_code(code)}\n{seal}"


def _sealed_in(text: str) -> str:
    found = _SEALED.search(unwrapped(text))
    return found[1].translate(LOOK_ALIKES) if found else ""

"""The token by which a program on this machine shows that it runs for this user."""

import os

from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths

_BYTES = 32


def ensure(paths: Paths) -> None:
    if not _read(paths):
        replace(paths)


def replace(paths: Paths) -> None:
    make_private_directory(paths.data)
    write_atomically(paths.local_token, os.urandom(_BYTES).hex().encode())


def accepts(paths: Paths, offered: str) -> bool:
    """The file is read each time, so a replaced token stops working at once."""
    from hmac import compare_digest

    token = _read(paths)
    return bool(token) and compare_digest(token, offered.strip().encode(errors="replace"))


def _read(paths: Paths) -> bytes:
    try:
        return paths.local_token.read_bytes().strip()
    except FileNotFoundError:
        return b""

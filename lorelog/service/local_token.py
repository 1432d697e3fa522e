"""Stores the bearer token by which a local program shows that it runs for this user."""

import os

from ledger.files import make_private_directory, write_atomically
from lorelog.config.paths import Paths

_BYTES = 32


def ensure(paths: Paths) -> None:
    if not read(paths):
        replace(paths)


def replace(paths: Paths) -> None:
    make_private_directory(paths.data)
    write_atomically(paths.local_token, os.urandom(_BYTES).hex().encode())


def read(paths: Paths) -> bytes:
    try:
        return paths.local_token.read_bytes().strip()
    except FileNotFoundError:
        return b""

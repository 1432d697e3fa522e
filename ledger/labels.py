"""Domain separation: every hash and signature names its purpose, so none can stand for another."""

from hashlib import sha256


def label(purpose: bytes) -> bytes:
    return b"lorelog/v1/" + purpose + b"\0"


def digest(purpose: bytes, message: bytes) -> bytes:
    return sha256(b"lorelog/v1/%b\0%b" % (purpose, message)).digest()

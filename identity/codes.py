"""Encodes invites, recovery kits and tokens as text, and finds them in pasted text."""

import re
from base64 import b32decode, b32encode
from hashlib import sha256
from typing import Literal

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from ledger.event import Hash

VERSION = 1
MOST_TEXT = 1 << 16
"""The most characters of a file or a paste that are searched for a code."""

Kind = Literal["device", "member", "kit", "pool"]

_CHECKSUM_BYTES = 4
_MOST_LETTERS = 4096
_KINDS = {
    "device": ("a device invite", "`lorelog device join`"),
    "member": ("a team invite", "`lorelog member join`"),
    "kit": ("a recovery kit", "`lorelog identity recover`"),
    "pool": ("a pool token", "`lorelog pool pull`"),
    "token": ("an enrolment token", "`lorelog sync enrol`"),
}
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
# Spaces of any width, soft hyphens, and the marks that mail and shells put at a line's break.
_FILLER = re.compile("[\\s\u00ad\u200b-\u200f\u2060\ufeff>\\\\]+")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_CODE = re.compile(rf"lorelog-({'|'.join(_KINDS)})-(?=([a-z0-8]{{0,{_MOST_LETTERS}}}))")
LOOK_ALIKES = str.maketrans("018", "olb")


class BadCode(LorelogError):
    """The text does not hold exactly one intact code of the kind and version that is wanted."""


class Code(msgspec.Struct, frozen=True):
    kind: Kind
    relay: str | None
    """The relay's address, or None in a kit made before its pool was enrolled."""
    pin: bytes | None
    pool: bytes
    seed: bytes
    token: bytes | None = None

    def __repr__(self) -> str:
        return f"<{self.kind} code for pool {self.pool.hex()}>"


_Fields = tuple[int, str | None, Hash | None, Hash, Hash, Hash | None]


def encode_code(code: Code) -> str:
    return _encode(code.kind, (VERSION, code.relay, code.pin, code.pool, code.seed, code.token))


def decode_code(text: str, kind: Kind) -> Code:
    """Decode the one code of this kind in `text`, however it was wrapped, quoted or annotated."""
    packed = _find(text, kind)
    try:
        _, relay, pin, pool, seed, token = msgspec.msgpack.decode(packed, type=_Fields)
    except UNDECODABLE:
        raise _mistyped(kind) from None
    return Code(kind, relay, pin, pool, seed, token)


def encode_token(token: bytes) -> str:
    return _encode("token", (VERSION, token))


def decode_token(text: str) -> bytes:
    try:
        token: bytes = msgspec.msgpack.decode(_find(text, "token"), type=tuple[int, Hash])[1]
    except UNDECODABLE:
        raise _mistyped("token") from None
    return token


def unwrapped(text: str) -> str:
    """Return the text as one lower-case line, without comments, spaces or mail quoting."""
    text = _COMMENT.sub("", "\n".join(text.lstrip("\ufeff").lower().splitlines()).strip())
    return _DASH.sub("-", _FILLER.sub("", text))


def _encode(kind: str, fields: tuple[object, ...]) -> str:
    packed = msgspec.msgpack.encode(fields)
    letters = b32encode(packed + _checksum(packed)).decode().rstrip("=").lower()
    return f"lorelog-{kind}-{letters}"


def _find(text: str, kind: str) -> bytes:
    name = _KINDS[kind][0]
    if len(text) > MOST_TEXT:
        raise BadCode("no_code", f"This is too long to be {name}.", "Check the file.")
    found = _CODE.findall(unwrapped(text))
    if not found:
        hint = f"It is a line that starts with `lorelog-{kind}-`. Check the file."
        raise BadCode("no_code", f"This is not {name}.", hint)
    candidates = {_decode_letters(letters) for found_kind, letters in found if found_kind == kind}
    if not candidates:
        other, command = _KINDS[found[0][0]]
        raise BadCode("wrong_code_kind", f"This is {other}, not {name}.", f"Give it to {command}.")
    intact = [packed for packed in candidates if packed]
    if not intact:
        raise _mistyped(kind)
    if len(intact) > 1:
        raise BadCode("several_codes", "This holds several codes.", "Keep only the one to use.")
    if _version(intact[0]) != VERSION:
        raise BadCode("upgrade_needed", f"This is {name} of a newer lorelog.", "Upgrade lorelog.")
    return intact[0]


def _decode_letters(letters: str) -> bytes | None:
    """Decode the base32 letters of a code, or return None if no checksum matches.

    Words after a wrapped code run on into it, so the checksum also says where it ends.
    """
    padded = letters.translate(LOOK_ALIKES) + "a" * (-len(letters) % 8)
    data = b32decode(padded, casefold=True)[: len(letters) * 5 // 8]
    for end in range(1, len(data)):
        if data.startswith(_checksum(data[:end]), end):
            return data[:end]
    return None


def _checksum(packed: bytes) -> bytes:
    return sha256(packed).digest()[:_CHECKSUM_BYTES]


def _version(packed: bytes) -> object:
    try:
        return msgspec.msgpack.decode(packed, type=list[object])[0]
    except (*UNDECODABLE, IndexError):
        return None


def _mistyped(kind: str) -> BadCode:
    return BadCode(
        "mistyped_code",
        f"This is {_KINDS[kind][0]}, but some of it is mistyped or missing.",
        "Copy it again, whole.",
    )

"""Decodes the JSON and the text in an agent's files, which may be missing or malformed."""

from pathlib import Path
from typing import TypeVar

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from lorelog.text.jsonl import LONGEST_LINE, UnreadableRecord, parse
from lorelog.text.textfile import decode_leniently, read_text, require_regular_file

T = TypeVar("T")
LARGEST_DOCUMENT = 256 << 20
UNKNOWN_RECORD = "a kind of record that this version does not know"


class TextPart(msgspec.Struct, gc=False):
    text: str = ""


def try_parse(shape: type[T], data: bytes) -> T | None:
    """Decode JSON as `shape`, or return None if it does not fit."""
    try:
        return parse(msgspec.json.Decoder(shape), data)
    except UnreadableRecord:
        return None


def read_document(path: Path, shape: type[T], description: str) -> T:
    """Decode a transcript that is one JSON document. A failure is an OSError that names it."""
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise OSError(0, f"it is larger than {LARGEST_DOCUMENT >> 20} MiB", str(path))
    try:
        return parse(msgspec.json.Decoder(shape), decode_leniently(path.read_bytes()).encode())
    except UnreadableRecord as error:
        raise OSError(0, f"it is not {description}: {error}", str(path)) from error


def try_read(shape: type[T], file: Path) -> T | None:
    """Decode a JSON file as `shape`, or return None if it cannot be read or does not fit."""
    try:
        require_regular_file(file)
        return msgspec.json.decode(read_text(file, LONGEST_LINE), type=shape)
    except (OSError, LorelogError, *UNDECODABLE):
        return None


def try_read_text(file: Path, limit: int) -> str:
    """Return a file's text, or "" if it cannot be read or has more than `limit` bytes."""
    try:
        require_regular_file(file)
        return read_text(file, limit, decode_leniently)
    except (OSError, LorelogError, *UNDECODABLE):
        return ""

"""Holds the JSON decoding that several agents' transcript parsers share."""

from pathlib import Path
from typing import TypeVar

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from lorelog.text.jsonl import LONGEST_LINE, UnreadableRecord, parse
from lorelog.text.textfile import read_text, require_regular_file

T = TypeVar("T")
UNKNOWN_RECORD = "a kind of record that this version does not know"


class TextPart(msgspec.Struct, gc=False):
    text: str = ""


def try_parse(shape: type[T], data: bytes) -> T | None:
    """Decode JSON as `shape`, or return None if it does not fit."""
    try:
        return parse(msgspec.json.Decoder(shape), data)
    except UnreadableRecord:
        return None


def try_read(shape: type[T], file: Path) -> T | None:
    """Decode a JSON file as `shape`, or return None if it cannot be read or does not fit."""
    try:
        require_regular_file(file)
        return msgspec.json.decode(read_text(file, LONGEST_LINE), type=shape)
    except (OSError, LorelogError, *UNDECODABLE):
        return None

"""Reads the files that people save, whichever editor or system saved them."""

import json
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ledger.errors import LorelogError

# Every UTF-8 text is valid in these too, and one that quotes their escapes would be garbled.
_SEVEN_BIT = ("utf-7", "hz", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "iso2022_kr")


def decode_prose(data: bytes) -> str:
    """The text of a note or a document, which may be in any encoding that is in common use."""
    import chardet  # It takes a tenth of a second to load.

    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_SEVEN_BIT,
        max_bytes=len(data) + 1,
        prefer_superset=True,
    )
    return data.decode(found["encoding"] or "utf-8", "replace")


def decode_unicode(data: bytes) -> str:
    """The text of UTF-8, UTF-16 or UTF-32. It is for settings and keys, where no guess will do."""
    return data.decode(json.detect_encoding(data))


def decode_leniently(data: bytes) -> str:
    """The text of a file that another program reads as Unicode, and does not refuse for a byte."""
    return data.decode(json.detect_encoding(data), "replace")


Decoder = Callable[[bytes], str]


def read_text(path: Path, limit: int, decode: Decoder = decode_unicode) -> str:
    """The text of a file or pipe, with `\\n` line ends. One of over `limit` bytes is refused."""
    with path.open("rb") as file:
        return _text_in(file, path, limit, decode)


def read_named(path: Path, limit: int, decode: Decoder = decode_unicode) -> str:
    """The text of a file named on the command line, where `-` is standard input."""
    if str(path) != "-":
        return read_text(path, limit, decode)
    return _text_in(sys.stdin.buffer, "Standard input", limit, decode) if sys.stdin else ""


def _text_in(file: BinaryIO, name: object, limit: int, decode: Decoder) -> str:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise LorelogError(
            "too_large",
            f"{name} is larger than {limit:,} bytes.",
            "Check that it is the right file.",
        )
    try:
        return decode(data).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        message = f"{name}, line {line}, is not valid {error.encoding.upper()}."
        raise LorelogError("not_text", message, "Save it as UTF-8.") from None


def require_regular_file(path: Path) -> None:
    """Refuse a pipe or a device, since reading one could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise LorelogError("not_a_file", f"{path} is not a regular file.", "Name a file.")

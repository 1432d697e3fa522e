"""Reads the files that people save, whichever editor or system saved them."""

import codecs
import stat
import sys
from pathlib import Path
from typing import BinaryIO

from ledger.errors import LorelogError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def detect_encoding(head: bytes) -> tuple[bytes, str]:
    """The byte-order mark that `head` starts with, if any, and the encoding of the rest."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return mark, encoding
    if len(head) >= 4 and head[:4].count(0) == 2:
        if head[1] == head[3] == 0:
            return b"", "utf-16-le"
        if head[0] == head[2] == 0:
            return b"", "utf-16-be"
    return b"", "utf-8"


def decode(data: bytes) -> str:
    """The text of a file's bytes. Without a mark, what is not UTF-8 is taken for Windows-1252."""
    mark, encoding = detect_encoding(data)
    data = data[len(mark) :]
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode(encoding, "replace")
        mostly_valid = sum(not letter.isascii() for letter in text) > 2 * text.count("\ufffd")
        return text if mark or mostly_valid else data.decode("cp1252", "replace")


def read_text(path: Path, limit: int) -> str:
    """The text of a file or pipe, with `\\n` line ends. One of over `limit` bytes is refused."""
    with path.open("rb") as file:
        return _text_in(file, path, limit)


def read_named(path: Path, limit: int) -> str:
    """The text of a file named on the command line, where `-` is standard input."""
    if str(path) != "-":
        return read_text(path, limit)
    return _text_in(sys.stdin.buffer, "Standard input", limit) if sys.stdin else ""


def _text_in(file: BinaryIO, name: object, limit: int) -> str:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise LorelogError(
            "too_large",
            f"{name} is larger than {limit:,} bytes.",
            "Check that it is the right file.",
        )
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def require_regular_file(path: Path) -> None:
    """Refuse a pipe or a device, since reading one could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise LorelogError("not_a_file", f"{path} is not a regular file.", "Name a file.")

"""Streams JSON Lines in bounded memory, however the file was saved."""

import errno
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import msgspec

from lorelog.system.files import read_at
from lorelog.text.json_errors import common_mistake
from lorelog.text.textfile import require_regular_file

LONGEST_LINE = 32 << 20  # A line holds its message's screenshots, and a model takes up to 32 MB.

_PIECE = 1 << 20
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_SURROGATE = re.compile("[\ud800-\udfff]")
_PRETTY_PRINTED = "it starts a document of many lines, which `jq -c` puts on one"

T = TypeVar("T")


class UnreadableRecord(Exception):
    """A line that cannot be used. The reason is shown and counted, so it never quotes the line."""


class NotJson(UnreadableRecord):
    """A line that is not valid JSON, perhaps because it is still being written."""


class JsonLine(msgspec.Struct, frozen=True, gc=False):
    data: bytes | None
    """None if the line is longer than the limit."""
    end: int
    """Where the next read can start: a byte offset, or 0 in a file that cannot be resumed."""
    finished: bool
    """False for a last line without a line end, which may still be being written."""


def read_lines(path: Path, start: int = 0) -> Iterator[JsonLine]:
    require_regular_file(path)
    with path.open("rb", buffering=1 << 18) as file:
        head = file.read(1 << 16)
        encoding = json.detect_encoding(head[:4] if any(head[:4]) else b"")  # A crash leaves zeros.
        file.seek(0)
        if head.startswith(_ZSTANDARD):
            yield from _decompressed(file, path)
            return
        if not encoding.startswith("utf-8") or (b"\r" in head and b"\n" not in head):
            yield from _transcoded(file, encoding)
            return
        end = file.seek(max(start, len("".encode(encoding))))
        while piece := file.readline(_PIECE):
            start, end = end, end + len(piece)
            if piece[-1] == 10 or len(piece) < _PIECE:
                yield JsonLine(piece, end, piece[-1] == 10)
                continue
            while piece[-1] != 10 and (more := file.readline(_PIECE)):
                piece, end = more, end + len(more)
            yield JsonLine(_read_long_line(file, start, end), end, piece[-1] == 10)


def _read_long_line(file: BinaryIO, start: int, end: int) -> bytes | None:
    """Read a long line in one call, since joining its pieces would hold it in memory twice."""
    return read_at(file.fileno(), end - start, start) if end - start <= LONGEST_LINE else None


def _decompressed(file: BinaryIO, path: Path) -> Iterator[JsonLine]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        yield from _transcoded(cast(BinaryIO, zstd.ZstdFile(file)), "utf-8")
    except (zstd.ZstdError, EOFError) as error:
        raise OSError(errno.EIO, "its compressed data is damaged or cut", str(path)) from error


def _transcoded(file: BinaryIO, encoding: str) -> Iterator[JsonLine]:
    text = io.TextIOWrapper(file, encoding, errors="replace")
    while line := text.readline(LONGEST_LINE):
        too_long = len(line) == LONGEST_LINE
        while too_long and line and not line.endswith("\n"):
            line = text.readline(_PIECE)
        yield JsonLine(None if too_long else line.encode(), 0, line.endswith("\n"))


def parse(decoder: "msgspec.json.Decoder[T]", data: bytes | None) -> T:
    """Decode one line, or raise `UnreadableRecord`."""
    if data is None:
        raise UnreadableRecord(f"longer than {LONGEST_LINE >> 20} MiB")
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            return decoder.decode(_repaired(data))
    except msgspec.ValidationError as error:
        raise UnreadableRecord(re.sub(r"value .* - at", "value at", str(error))) from error
    except json.JSONDecodeError as error:
        mistake = _PRETTY_PRINTED if error.doc.strip() in ("[", "{") else common_mistake(error)
        raise NotJson(f"not JSON: {mistake}" if mistake else "not JSON") from error
    except UnicodeDecodeError as error:
        raise NotJson("not UTF-8, which JSON must be") from error
    except ValueError as error:
        raise NotJson("not JSON") from error
    except RecursionError as error:
        raise NotJson("nested too deeply") from error


def well_formed(text: str) -> str:
    """The text with its lone surrogates replaced, since nothing downstream accepts them.

    They are half of a cut emoji, or the bytes of an argument that was typed in an ASCII locale.
    """
    if text.isascii() or not _SURROGATE.search(text):
        return text
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)


def _repaired(data: bytes) -> bytes:
    """A line as strict JSON, if its only faults are cut emoji or raw tabs."""
    value = json.loads(data.decode("utf-8-sig"), strict=False)
    return well_formed(json.dumps(value, ensure_ascii=False)).encode()

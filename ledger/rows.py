"""How an event is laid out in a row of `events`, whole or with its bytes in a block."""

import zlib

from ledger.blocks import SHORT_HASH
from ledger.database import Row
from ledger.event import DEVICE, Header, Signed

LARGEST_COMPRESSED = 64 << 20
_COMPRESS_FROM = 1024

COLUMNS = "id, kind, source, scope, header, signature, compressed, body"
"""The columns that `whole` and `in_block` give values for."""


def keys(id: bytes, header: Header, *, is_in_block: bool) -> Row:
    """The values of the columns that repeat the header, for queries."""
    length = SHORT_HASH if is_in_block else None
    scope = None if header.scope == DEVICE else header.scope
    return id[:length], header.kind, header.source and header.source[:length], scope


def whole(id: bytes, header: Header, event: Signed) -> Row:
    stored = event.body
    compressed = stored is not None and _COMPRESS_FROM <= len(stored) <= LARGEST_COMPRESSED
    if stored and compressed:
        stored = zlib.compress(stored, 1)
    return *keys(id, header, is_in_block=False), event.header, event.signature, compressed, stored


def in_block(id: bytes, header: Header, event: Signed, signature: bytes = b"") -> Row:
    """The row of a capture. That of a commit's last one has the `signature` of them all.

    The body is NULL for an erased event here too, so that queries need not read blocks.
    """
    body = None if event.body is None else b""
    return *keys(id, header, is_in_block=True), b"", signature, False, body


def inflate(body: bytes | None, compressed: int) -> bytes | None:
    """Decompress a stored body. Raises `zlib.error` if it is damaged or grows too large."""
    if not compressed or body is None:
        return body
    inflated = (stream := zlib.decompressobj()).decompress(body, LARGEST_COMPRESSED + 1)
    if len(inflated) > LARGEST_COMPRESSED or not stream.eof:
        raise zlib.error("cut short, or too large")
    return inflated

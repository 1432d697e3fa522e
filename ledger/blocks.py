"""Stores captures in compressed blocks, since neighbours repeat most of each other.

A capture's row in `events` then has an empty header, and only the start of each hash.
"""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import msgspec

from ledger.database import Database
from ledger.errors import UNDECODABLE
from ledger.event import DEVICE, Header, Signed
from ledger.kinds import CAPTURES
from ledger.labels import digest

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SHORT_HASH = 8
"""The bytes of a hash that a row keeps. Ten million rows have a pair alike once in 370,000."""

LARGEST_BLOCK = 2 << 20

_FULL_BYTES = 192 << 10
_LARGEST_BODY = 1 << 20
_HASH_BYTES = 32
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 6,
    zstd.CompressionParameter.checksum_flag: 1,
}


class _Record(msgspec.Struct, array_like=True, gc=False):
    header: bytes
    """It ends with the body's hash, which is left out for as long as the body is here."""
    signature: bytes
    """Empty if the captures of its commit were signed together."""
    body: bytes | None


_Block = Mapping[int, msgspec.Raw]
"""The encoded records by position."""

_encode = msgspec.msgpack.Encoder().encode
_decode_block = msgspec.msgpack.Decoder(dict[int, msgspec.Raw]).decode
_decode_record = msgspec.msgpack.Decoder(_Record).decode


def can_hold(header: Header, event: Signed) -> bool:
    """Whether an event belongs in a block. Its body must match its hash, which the caller knows."""
    is_capture = header.kind in CAPTURES and header.scope == DEVICE
    return is_capture and len(event.body or b"") <= _LARGEST_BODY


def with_short(hashes: Iterable[bytes]) -> list[bytes]:
    """Both forms in which a column may hold these hashes."""
    return [form for hash in hashes for form in (hash, hash[:SHORT_HASH])]


def add(database: Database, events: dict[int, Signed]) -> None:
    """Store events that follow all those in blocks, first filling the last block."""
    if not events:
        return
    first, last = _block_at(database, min(events))
    block, size = dict(last), sum(map(len, last.values()))
    for position, event in events.items():
        if not block or size >= _FULL_BYTES:
            first, block, size = position, {}, 0
        block[position] = record = _record_of(event)
        size += len(record)
        if size >= _FULL_BYTES:
            _write(database, first, block)
    if size < _FULL_BYTES:
        _write(database, first, block)


def read(database: Database, positions: Collection[int]) -> dict[int, Signed]:
    """Return the events at these positions, less those of a damaged block."""
    return {
        position: _event_in(block[position])
        for _, block, held in _holding(database, positions)
        for position in held
    }


def erase(database: Database, positions: Collection[int]) -> None:
    """Write the blocks again without these events' bodies."""
    for first, block, held in _holding(database, positions):
        records = dict(block)
        for position in held:
            event = _event_in(block[position])
            records[position] = _record_of(Signed(event.header, event.signature, None))
        _write(database, first, records)


def _holding(
    database: Database, positions: Collection[int]
) -> Iterator[tuple[int, _Block, set[int]]]:
    """Yield each block that holds some of the positions, with its key and those positions."""
    wanted = set(positions)
    for position in sorted(wanted):
        if position in wanted:
            first, block = _block_at(database, position)
            if held := block.keys() & wanted:
                wanted -= held
                yield first, block, held


def _block_at(database: Database, position: int) -> tuple[int, _Block]:
    """The last block that starts at or before a position. A missing or damaged one is empty."""
    sql = "SELECT first, CAST(records AS BLOB) FROM blocks WHERE first <= ? ORDER BY 1 DESC LIMIT 1"
    for first, stored in database.execute(sql, (position,)):
        return first, _decompressed(stored)
    return position, {}


@lru_cache(maxsize=4)  # A session is read in several passes.
def _decompressed(stored: bytes) -> _Block:
    with suppress(zstd.ZstdError, *UNDECODABLE):
        encoded = (stream := zstd.ZstdDecompressor()).decompress(stored, LARGEST_BLOCK)
        return _decode_block(encoded) if stream.eof else {}
    return {}


def _write(database: Database, first: int, block: _Block) -> None:
    stored = zstd.compress(_encode(block), options=_OPTIONS)
    database.execute(
        "INSERT INTO blocks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET records = ?2", (first, stored)
    )


def _record_of(event: Signed) -> msgspec.Raw:
    header = event.header if event.body is None else event.header[:-_HASH_BYTES]
    return msgspec.Raw(_encode(_Record(header, event.signature, event.body)))


def _event_in(encoded: msgspec.Raw) -> Signed:
    try:
        record = _decode_record(encoded)
    except UNDECODABLE:
        return Signed(b"", b"", None)
    body_hash = b"" if record.body is None else digest(b"body", record.body)
    return Signed(record.header + body_hash, record.signature, record.body)

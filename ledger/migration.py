"""Turns a ledger of format 1 into one of format 2, by moving its captures into blocks."""

import zlib
from contextlib import suppress

from ledger import blocks, rows
from ledger.database import Database, Row
from ledger.errors import UNDECODABLE, StorageError
from ledger.event import Signed, decode_header, event_id
from ledger.labels import digest
from ledger.schema import BLOCKS, FORMAT

# The last event keeps its whole link, which the next one's is made from.
_PAGE = f"""SELECT position, {rows.COLUMNS} FROM events
            WHERE position > ? AND position < (SELECT max(position) FROM events)
            ORDER BY position LIMIT 2000"""
_MOVE = f"""UPDATE events SET link = substr(link, 1, {blocks.SHORT_HASH}),
            ({rows.COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE position = ?"""


def migrate(database: Database) -> None:
    """Migrate in one commit, so that a crash leaves format 1. The caller keeps writers out."""
    with database.transaction(), database.without_triggers():
        database.execute(f"{BLOCKS}; PRAGMA user_version = {FORMAT}")
        after = 0
        while page := database.execute(_PAGE, (after,)):
            moved = {row[0]: found for row in page if (found := _movable(row[1:]))}
            blocks.add(database, {position: event for position, (event, _) in moved.items()})
            database.execute_many(_MOVE, [(*row, position) for position, (_, row) in moved.items()])
            after = page[-1][0]
    # Without room for a second copy, the file stays as large as it is.
    with suppress(StorageError):
        database.purge(patience=0)


def _movable(row: Row) -> tuple[Signed, Row] | None:
    """A capture and its new row. A damaged event stays as it is, so that `verify` reports it."""
    *keys, encoded, signature, compressed, stored = row
    with suppress(zlib.error, TypeError, *UNDECODABLE):
        header, id = decode_header(encoded), event_id(encoded)
        event = Signed(encoded, bytes(memoryview(signature)), rows.inflate(stored, compressed))
        if (
            blocks.can_hold(header, event)
            and tuple(keys) == rows.keys(id, header, is_in_block=False)
            and (event.body is None or digest(b"body", event.body) == header.body_hash)
        ):
            return event, rows.in_block(id, header, event)
    return None

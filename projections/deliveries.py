"""Which events of A2A and AG-UI streams have been dealt with."""

from collections.abc import Collection, Iterator, Sequence

from ledger.database import Database, marks, pages
from ledger.event import Event
from ledger.kinds import Delivered
from projections.reader import IndexReader

KEY_BYTES = 8

SCHEMA = """
CREATE TABLE deliveries (key BLOB, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    file.execute_many("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", _rows(events))


def forget(file: Database, events: Sequence[Event]) -> None:
    file.execute_many("DELETE FROM deliveries WHERE key = ? AND position = ?", _rows(events))


def among(index: IndexReader, keys: Collection[bytes]) -> set[bytes]:
    sql = "SELECT key FROM deliveries WHERE key IN ({})"
    return {
        row[0] for page in pages(keys, 500) for row in index.rows(sql.format(marks(page)), page)
    }


def _rows(events: Sequence[Event]) -> Iterator[tuple[bytes, int]]:
    for event in events:
        if isinstance(body := event.body, Delivered):
            for start in range(0, len(body.keys), KEY_BYTES):
                yield body.keys[start : start + KEY_BYTES], event.position

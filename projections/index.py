"""`index.db`: keeps every projection level with the ledger, and replaces itself when damaged."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ledger import database
from ledger.database import Database, Row
from ledger.errors import DamagedDatabase
from ledger.event import Event
from ledger.files import FileLock
from ledger.kinds import BODIES, Erased
from ledger.store import Head, Ledger
from projections import (
    backlog,
    deliveries,
    extraction,
    handoffs,
    labels,
    memories,
    memory_counts,
    pools,
    projects,
    ratings,
    relations,
    sessions,
    sightings,
)

VERSION = 16

# Memories come after pools, since they need to know who carried them.
_PROJECTIONS = (
    projects,
    relations,
    pools,
    memories,
    memory_counts,
    ratings,
    sightings,
    sessions,
    extraction,
    backlog,
    deliveries,
    labels,
    handoffs,
)
_BATCH = 2000
_RECALL_KINDS = ("memory.", "project.", "ledger.", "pool.", "member.", "device.")
_SCHEMA = f"""
CREATE TABLE progress (
    position INTEGER NOT NULL, link BLOB NOT NULL, unicode TEXT NOT NULL, revision BLOB NOT NULL
);
INSERT INTO progress VALUES (0, zeroblob(32), '{unicodedata.unidata_version}', x'');
{";".join(projection.SCHEMA for projection in _PROJECTIONS)}
"""


class NotReady(Exception):
    """The index needs mending, and this reader must not wait for that."""


class Index:
    """Rows and the ledger position that they reflect are always committed together."""

    def __init__(self, path: Path, ledger: Ledger | None) -> None:
        """Without a ledger the index is only read as it stands, and never waits for a lock."""
        self.path = path
        self._ledger = ledger
        # Never held while waiting for the ledger's.
        self._lock = FileLock(path.with_suffix(".lock"))
        self._database: Database | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Query the projections. A damaged file is replaced, and the query asked again."""
        try:
            return (self._database or self._ready()).execute(sql, parameters)
        except DamagedDatabase:
            self.replace()
            return self._ready().execute(sql, parameters)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    @property
    def revision(self) -> bytes:
        """Changes whenever memories or projects may have, so that it can key a cache."""
        return bytes(self.value("SELECT revision FROM progress"))

    @property
    def layout(self) -> object:
        """Changes with a replay, after which a position may name another event, and a purge."""
        return self.value("PRAGMA schema_version"), self._database

    @property
    def position(self) -> int:
        """That of the last event that it reflects."""
        return int(self.value("SELECT position FROM progress"))

    def refresh(self) -> None:
        """Make what the ledger holds by now visible. Takes the write lock only if it must."""
        cursor = self._cursor()
        if cursor is None or (self._ledger and cursor != self._ledger.head()):
            self.catch_up()

    def catch_up(self, appended: Sequence[Event] = (), erased: Sequence[Event] = ()) -> None:
        """Apply the events that are missing.

        A writer passes what it has just `appended`, to save reading it back, and what it has
        just `erased`, with the bodies that removing its rows needs. Other erasures cost a replay.
        """
        ledger = self._writable()
        with ledger.lock, self._lock:
            try:
                cursor = self._cursor()
                if cursor is None:
                    self.replace()
                elif not ledger.has(cursor) or self._missed_erasure(cursor, erased):
                    self._replay()
                elif cursor != ledger.head():
                    self._advance(cursor, appended, erased)
            except DamagedDatabase:
                self.replace()

    def trail(self) -> Head:
        """Like `refresh`, but it lets writers go on meanwhile. Returns how far it got."""
        ledger = self._writable()
        with suppress(DamagedDatabase), self._lock, ledger.database.transaction("DEFERRED"):
            cursor = self._cursor()
            if cursor and ledger.has(cursor) and not self._missed_erasure(cursor, ()):
                if cursor != ledger.head():
                    self._advance(cursor, (), ())
                return ledger.head()
        with ledger.lock:  # Anything but plain growth needs the ledger to stand still.
            self.catch_up()
            return ledger.head()

    def rebuild(self) -> None:
        """Replay the whole ledger. Readers see the old projections until it is done."""
        with self._writable().lock, self._lock:
            try:
                if self._cursor() is None or self._ready().value("PRAGMA quick_check") != "ok":
                    self.replace()
                else:
                    self._replay()
            except DamagedDatabase:
                self.replace()

    def replace(self) -> None:
        """Delete the file unread, and replay into a new one."""
        self.close()
        with self._writable().lock, self._lock:
            database.delete(self.path)
            self._database = Database(self.path)
            self._database.create("CREATE TABLE unfinished (replay)", VERSION)
            try:
                self._replay()
            except BaseException:
                self.close()
                raise

    @property
    def database(self) -> Database:
        """For upkeep of the file. Queries go through `rows`."""
        return self._ready()

    def purge(self) -> bool:
        return self._ready().purge()

    def _writable(self) -> Ledger:
        if self._ledger is None:
            self.close()
            raise NotReady
        return self._ledger

    def _ready(self) -> Database:
        if self._database is None:
            self.refresh()
        assert self._database is not None
        return self._database

    def _cursor(self) -> Head | None:
        """How far the file has got; None if it is missing, damaged or of another version."""
        if self._database and self._database.replaced:
            self.close()
        try:
            if self._database is None and self.path.exists():
                self._database = Database(self.path)
                if self._ledger is None:
                    self._database.limit_cache(megabytes=2)
            if self._database and self._database.version == VERSION:
                sql = "SELECT position, link FROM progress WHERE unicode = ?"
                for row in self._database.execute(sql, (unicodedata.unidata_version,)):
                    return Head(*row)
        except DamagedDatabase:
            pass
        self.close()
        return None

    def _missed_erasure(self, cursor: Head, erased: Sequence[Event]) -> bool:
        ledger, known = self._writable(), {event.id for event in erased}
        for event in ledger.read(cursor.position, [Erased.KIND]):
            unknown = set(event.body.ids) - known if isinstance(event.body, Erased) else ()
            if any(target.position <= cursor.position for target in ledger.with_ids(unknown)):
                return True
        return False

    def _advance(self, cursor: Head, appended: Sequence[Event], erased: Sequence[Event]) -> None:
        ledger, file = self._writable(), self._ready()
        in_hand = bool(appended) and len(appended) == ledger.head().position - cursor.position
        with file.transaction():
            if applied := [event for event in erased if event.position <= cursor.position]:
                for projection in _PROJECTIONS:
                    projection.forget(file, applied)
            self._apply(file, appended if in_hand else ledger.read(cursor.position))

    def _replay(self) -> None:
        file = self._ready()
        with file.transaction():
            # Virtual tables go first, and take their shadow tables with them.
            for (name,) in file.execute(
                """SELECT name FROM pragma_table_list
                   WHERE type IN ('virtual', 'table') AND name NOT LIKE 'sqlite%'
                   ORDER BY type DESC"""
            ):
                file.execute(f'DROP TABLE "{name}"')
            file.execute(_SCHEMA)
            self._apply(file, self._writable().read())
        file.empty_log(patience=0)

    def _apply(self, file: Database, events: Iterable[Event]) -> None:
        for batch in database.pages(events, _BATCH):
            for projection in _PROJECTIONS:
                projection.apply(file, batch)
            for event in reversed(batch):
                if event.header.kind.startswith(_RECALL_KINDS) and not _is_retention(event):
                    file.execute("UPDATE progress SET revision = ?", (event.id,))
                    break
        head = self._writable().head()
        file.execute("UPDATE progress SET position = ?, link = ?", (head.position, head.link))


def _is_retention(event: Event) -> bool:
    """It changes no memory, so caches outlive it."""
    return isinstance(event.body, Erased) and event.body.retention


def unknown_events(ledger: Ledger) -> int:
    """Events of kinds from a later version. They are kept, and an upgrade projects them."""
    # It steps from each kind to the next, and reads no other row.
    kinds = ledger.database.execute(
        """WITH RECURSIVE present (kind) AS (
               SELECT min(kind) FROM events
               UNION ALL
               SELECT (SELECT min(kind) FROM events WHERE kind > present.kind)
               FROM present WHERE kind NOTNULL
           ) SELECT kind FROM present WHERE kind NOTNULL"""
    )
    return sum(ledger.count(kind) for (kind,) in kinds if kind not in BODIES)

"""`index.db`: keeps every projection up to date with the ledger, and replaces itself if damaged."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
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
    agent_pauses,
    backlog,
    cleanups,
    consolidations,
    deliveries,
    erasure_notices,
    extraction,
    filings,
    handoffs,
    import_runs,
    judged_recalls,
    knowledge_bases,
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
from projections.event_table import EventTable

VERSION = 21

_TABLES: tuple[EventTable[Any], ...] = (
    agent_pauses.TABLE,
    cleanups.TABLE,
    *consolidations.TABLES,
    *erasure_notices.TABLES,
    *extraction.TABLES,
    *filings.TABLES,
    handoffs.TABLE,
    *import_runs.TABLES,
    judged_recalls.TABLE,
    knowledge_bases.TABLE,
    *labels.TABLES,
    *pools.TABLES,
    *projects.TABLES,
    ratings.TABLE,
    relations.TABLE,
    *sessions.TABLES,
    sightings.TABLE,
)
_TABLES_OF_KIND = {kind: [table for table in _TABLES if kind in table.kinds] for kind in BODIES}
# These have `apply` and `forget` of their own, which run after the tables above have changed.
# Memories come after pools, since they need to know who carried them.
_PROJECTIONS = (projects, pools, memories, sessions, deliveries, labels)
_KEPT_BY_TRIGGERS = (memory_counts, backlog)
_BATCH = 2000
_REVISION_KINDS = (
    *("memory.", "project.", "ledger.", "pool.", "member.", "device."),
    *(kind for kind, body in BODIES.items() if body.HANDLING.subject == "rule"),
)
_SCHEMA = f"""
CREATE TABLE progress (
    position INTEGER NOT NULL, link BLOB NOT NULL, unicode TEXT NOT NULL, revision BLOB NOT NULL
);
INSERT INTO progress VALUES (0, zeroblob(32), '{unicodedata.unidata_version}', x'');
{";".join(table.schema for table in _TABLES)};
{";".join(projection.SCHEMA for projection in (*_PROJECTIONS, *_KEPT_BY_TRIGGERS))}
"""


class NotReady(Exception):
    """Raised when the index needs repair, and was opened by a reader that must not wait for it."""


class Index:
    """The SQLite file of projections. Rows are committed with the ledger position they reflect."""

    def __init__(self, path: Path, ledger: Ledger | None) -> None:
        """Open the index. Without a ledger it is only read as it is, and never waits for a lock."""
        self.path = path
        self._ledger = ledger
        # Never held while waiting for the ledger's.
        self._lock = FileLock(path.with_suffix(".lock"))
        self._database: Database | None = None

    def open(self) -> None:
        """Open the file and bring it up to date, unless it is open already."""
        self._ready()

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
        """A cache key that changes whenever memories, projects or rules may have changed."""
        return bytes(self.value("SELECT revision FROM progress"))

    @property
    def layout(self) -> object:
        """A cache key that changes with a purge, or a replay that may renumber events."""
        return self.value("PRAGMA schema_version"), self._database

    @property
    def position(self) -> int:
        """The ledger position of the last event that the index reflects."""
        return int(self.value("SELECT position FROM progress"))

    def refresh(self) -> None:
        """Bring the index up to date with the ledger. Takes the write lock only if it is behind."""
        cursor = self._cursor()
        if cursor is None or (self._ledger and cursor != self._ledger.head()):
            self.catch_up()

    def refresh_for(self, kinds: Sequence[str]) -> None:
        """Catch up only if the index has missed the adding or erasing of an event of these kinds.

        A large import or erasure leaves the index behind, and other readers need not wait for it.
        """
        if (ledger := self._ledger) is None:
            return
        if (
            (cursor := self._cursor()) is None
            or ledger.gained_any(kinds, cursor)
            or any(event.header.kind in kinds for event in self._missed_erasures(cursor))
        ):
            self.catch_up()

    def catch_up(self, appended: Sequence[Event] = (), erased: Sequence[Event] = ()) -> None:
        """Apply the ledger's events that the index lacks.

        A writer passes what it has just `appended`, to save reading it back, and what it has just
        `erased`, with the bodies that removing its rows needs. Other erasures cost a replay.
        """
        ledger = self._writable()
        with ledger.lock, self._lock:
            try:
                cursor = self._cursor()
                if cursor is None:
                    self.replace()
                elif not ledger.has(cursor) or any(self._missed_erasures(cursor, erased)):
                    self._replay()
                elif cursor != ledger.head():
                    self._advance(cursor, appended, erased)
            except DamagedDatabase:
                self.replace()

    def refresh_beside_writers(self) -> Head:
        """Bring the index up to date without keeping writers out, and return the head reached."""
        ledger = self._writable()
        with suppress(DamagedDatabase), self._lock, ledger.database.transaction("DEFERRED"):
            cursor = self._cursor()
            if cursor and ledger.has(cursor) and not any(self._missed_erasures(cursor)):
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
        """Delete the index file unread, and replay the ledger into a new one."""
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
        """The open index file, for maintenance. Queries go through `rows`."""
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
        """Return the last head applied, or None for a missing, damaged or outdated file."""
        if self._database and self._database.replaced:
            self.close()
        try:
            if self._database is None and self.path.exists():
                self._database = Database(self.path)
                if self._ledger is None:
                    self._database.limit_cache(megabytes=0.5)
            if self._database and self._database.version == VERSION:
                sql = "SELECT position, link FROM progress WHERE unicode = ?"
                for row in self._database.execute(sql, (unicodedata.unidata_version,)):
                    return Head(*row)
        except DamagedDatabase:
            pass
        self.close()
        return None

    def _missed_erasures(self, cursor: Head, erased: Sequence[Event] = ()) -> Iterator[Event]:
        """Yield the events that the index holds and the ledger has erased, other than `erased`."""
        ledger, known = self._writable(), {event.id for event in erased}
        for event in ledger.read(cursor.position, [Erased.KIND]):
            unknown = set(event.body.ids) - known if isinstance(event.body, Erased) else ()
            yield from (one for one in ledger.with_ids(unknown) if one.position <= cursor.position)

    def _advance(self, cursor: Head, appended: Sequence[Event], erased: Sequence[Event]) -> None:
        ledger, file = self._writable(), self._ready()
        is_complete = bool(appended) and len(appended) == ledger.head().position - cursor.position
        with file.transaction():
            if applied := [event for event in erased if event.position <= cursor.position]:
                for event in applied:
                    for table in _TABLES_OF_KIND.get(event.header.kind, ()):
                        table.delete(file, event)
                for projection in _PROJECTIONS:
                    projection.forget(file, applied)
            self._apply(file, appended if is_complete else ledger.read(cursor.position))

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
            for event in batch:
                for table in _TABLES_OF_KIND.get(event.header.kind, ()):
                    table.insert(file, event)
            for projection in _PROJECTIONS:
                projection.apply(file, batch)
            for event in reversed(batch):
                if event.header.kind.startswith(_REVISION_KINDS) and not _is_retention(event):
                    file.execute("UPDATE progress SET revision = ?", (event.id,))
                    break
        head = self._writable().head()
        file.execute("UPDATE progress SET position = ?, link = ?", (head.position, head.link))


def _is_retention(event: Event) -> bool:
    """Whether the event is an erasure by retention, which changes no memory and so no cache."""
    return isinstance(event.body, Erased) and event.body.retention


def unknown_events(ledger: Ledger) -> int:
    """Count the events whose kinds only a later version knows. An upgrade projects them."""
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

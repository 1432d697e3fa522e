"""Memories as they stand after corrections, retractions and marks, and their text index.

Each table holds plain facts, one event's worth to a row. A memory's standing is worked out from
the set of them, so it does not depend on the order in which events arrived.

Publishing a memory, or importing a copy, gives one ID several events. The one of the widest scope
is the memory, and the others are shadowed.
"""

from collections.abc import Iterable, Sequence

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import MemoryMarked, MemoryRestored, MemoryRetracted, MemorySaved
from projections.match import GLOBAL, project_token
from projections.tokens import TOKENIZER, for_index

SCHEMA = f"""
CREATE TABLE memories (
    position INTEGER PRIMARY KEY, id TEXT, scope BLOB, project TEXT, kind TEXT, at INTEGER,
    state TEXT DEFAULT 'current', pinned INTEGER DEFAULT 0, done INTEGER DEFAULT 0,
    origin TEXT, inferred INTEGER, source_id TEXT, agent TEXT, session TEXT, title TEXT, body TEXT,
    event BLOB
);
CREATE INDEX memories_by_id ON memories (id);
CREATE INDEX memories_by_time ON memories (project, at);
CREATE INDEX memories_by_kind ON memories (project, state, kind, done, at);
CREATE INDEX memories_pinned ON memories (project) WHERE pinned;
CREATE INDEX memories_by_session ON memories (session) WHERE session != '';
CREATE TABLE supersessions (position INTEGER, memory TEXT, successor TEXT);
CREATE INDEX supersessions_by_memory ON supersessions (memory);
CREATE TABLE retractions (
    position INTEGER PRIMARY KEY, memory TEXT, event BLOB, at INTEGER, reason TEXT
);
CREATE INDEX retractions_by_memory ON retractions (memory);
CREATE TABLE restorations (position INTEGER, memory TEXT, retraction BLOB);
CREATE INDEX restorations_by_memory ON restorations (memory);
CREATE TABLE marks (
    position INTEGER PRIMARY KEY, memory TEXT, flag TEXT, value INTEGER, revision INTEGER
);
CREATE INDEX marks_by_memory ON marks (memory);
CREATE VIRTUAL TABLE memory_text USING fts5(
    title, body, project, content = '', tokenize = '{TOKENIZER}'
);
INSERT INTO memory_text (memory_text, rank) VALUES ('secure-delete', 1)
"""

STANDING_RETRACTIONS = """
    retractions WHERE memory = ?1
    AND event NOT IN (SELECT retraction FROM restorations WHERE memory = ?1)
"""
_MARK = """coalesce((SELECT value FROM marks WHERE memory = ?1 AND flag = '{}'
                     ORDER BY revision DESC, value DESC LIMIT 1), 0)"""
# Most memories have nothing said of them, and are spared the rewriting of their row.
_SETTLE = f"""
UPDATE memories SET
    state = CASE
        WHEN event != (SELECT event FROM memories WHERE id = ?1 ORDER BY scope DESC, event LIMIT 1)
            THEN 'shadowed'
        WHEN EXISTS (SELECT 1 FROM {STANDING_RETRACTIONS}) THEN 'retracted'
        WHEN EXISTS (SELECT 1 FROM supersessions WHERE memory = ?1) THEN 'superseded'
        ELSE 'current' END,
    pinned = {_MARK.format("pinned")},
    done = {_MARK.format("done")}
WHERE id = ?1 AND (
    state != 'current' OR pinned OR done
    OR EXISTS (SELECT 1 FROM retractions WHERE memory = ?1)
    OR EXISTS (SELECT 1 FROM supersessions WHERE memory = ?1)
    OR EXISTS (SELECT 1 FROM marks WHERE memory = ?1)
    OR (SELECT count(*) FROM memories WHERE id = ?1) > 1
)
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    events = [event for event in events if event.header.kind.startswith("memory.")]
    for event in events:
        body, position = event.body, event.position
        if isinstance(body, MemorySaved):
            _insert(file, event, body)
        elif isinstance(body, MemoryRetracted):
            row = (position, body.memory, event.id, event.header.at, body.reason)
            file.execute("INSERT INTO retractions VALUES (?, ?, ?, ?, ?)", row)
        elif isinstance(body, MemoryRestored):
            rows = [(position, body.memory, retraction) for retraction in body.retractions]
            file.execute_many("INSERT INTO restorations VALUES (?, ?, ?)", rows)
        elif isinstance(body, MemoryMarked):
            mark = (position, body.memory, body.flag, body.value, body.revision)
            file.execute("INSERT INTO marks VALUES (?, ?, ?, ?, ?)", mark)
    # Last and together: FTS5 writes out its buffer whenever another kind of statement intervenes.
    file.execute_many(
        "INSERT INTO memory_text (rowid, title, body, project) VALUES (?, ?, ?, ?)", _texts(events)
    )
    _settle(file, events)


def forget(file: Database, events: Sequence[Event]) -> None:
    events = [event for event in events if event.header.kind.startswith("memory.")]
    file.execute_many(
        """INSERT INTO memory_text (memory_text, rowid, title, body, project)
           VALUES ('delete', ?, ?, ?, ?)""",
        _texts(events),
    )
    positions = "[" + ",".join(str(event.position) for event in events) + "]"
    for table in ("memories", "supersessions", "retractions", "restorations", "marks"):
        sql = f"DELETE FROM {table} WHERE position IN (SELECT value FROM json_each(?))"
        file.execute(sql, (positions,))
    _settle(file, events)


def _insert(file: Database, event: Event, saved: MemorySaved) -> None:
    file.execute(
        """INSERT INTO memories (position, id, scope, project, kind, at, origin, inferred,
                                 source_id, agent, session, title, body, event)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(event.position, saved.id, event.header.scope, _project(saved), saved.kind),
            *(event.header.at, saved.origin, saved.inferred, saved.source_id, saved.agent),
            *(saved.session, saved.title, saved.body, event.id),
        ),
    )
    for old in saved.supersedes:
        file.execute("INSERT INTO supersessions VALUES (?, ?, ?)", (event.position, old, saved.id))


def _texts(events: Sequence[Event]) -> Iterable[tuple[int, str, str, str]]:
    for event in events:
        if isinstance(saved := event.body, MemorySaved):
            body = for_index(" ".join((saved.body, *saved.files)))
            yield event.position, for_index(saved.title), body, project_token(_project(saved))


def _project(saved: MemorySaved) -> str:
    return saved.project.id if saved.project else GLOBAL


def _settle(file: Database, events: Sequence[Event]) -> None:
    touched: set[str] = set()
    for event in events:
        if isinstance(body := event.body, MemorySaved):
            touched.update(body.supersedes, [body.id])
        elif isinstance(body, MemoryRetracted | MemoryRestored | MemoryMarked):
            touched.add(body.memory)
    file.execute_many(_SETTLE, [(id,) for id in touched])

"""Memories as they stand after corrections, retractions and marks, and their text index.

Each row holds the facts of one event. `projections.authority` works out a memory's state from the
set of rows, so the state does not depend on the order in which events arrived.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from ledger.database import Database, Row
from ledger.event import Event, is_team
from ledger.kinds import (
    Carried,
    DeviceNamed,
    FileSketch,
    MemoryMarked,
    MemoryRestored,
    MemoryRetracted,
    MemorySaved,
)
from projections import authority
from projections.authority import Author, MemoryChange, Verb
from projections.match import GLOBAL, project_token
from projections.projects import card_in
from projections.tokens import TOKENIZER, for_index, numbered_parts

ID = re.compile(r"mem_[a-z0-9]{8,40}")
_KIND = re.compile(r"[a-z]{1,20}")

# `foreign_born` marks an event that came from a team's pool. It is ours if our device carried it.
SCHEMA = f"""
CREATE TABLE memories (
    position INTEGER PRIMARY KEY, id TEXT, scope BLOB, project TEXT, kind TEXT, at INTEGER,
    state TEXT DEFAULT 'current', pinned INTEGER DEFAULT 0, done INTEGER DEFAULT 0, own INTEGER,
    in_team INTEGER, foreign_born INTEGER, origin TEXT, inferred INTEGER, source_id TEXT,
    agent TEXT, session TEXT, title TEXT, body TEXT, event BLOB, circumstances BLOB,
    archived INTEGER DEFAULT 0, stated INTEGER, tentative INTEGER, general INTEGER, rewrite INTEGER
);
CREATE INDEX memories_by_id ON memories (id);
CREATE INDEX memories_by_time ON memories (project, at);
CREATE INDEX memories_by_kind ON memories (project, state, kind, done, archived, at, own);
CREATE INDEX memories_pinned ON memories (project) WHERE pinned;
CREATE INDEX memories_general ON memories (project, at) WHERE general;
CREATE INDEX memories_by_session ON memories (session) WHERE session != '';
CREATE INDEX memories_in_teams ON memories (event) WHERE in_team;
CREATE TABLE remarks (
    position INTEGER, memory TEXT, scope BLOB, event BLOB, foreign_born INTEGER,
    verb TEXT, detail, revision INTEGER, at INTEGER
);
CREATE INDEX remarks_by_memory ON remarks (memory);
CREATE INDEX remarks_by_event ON remarks (event);
CREATE VIRTUAL TABLE memory_text USING fts5(
    title, body, project, content = '', tokenize = '{TOKENIZER}'
);
INSERT INTO memory_text (memory_text, rank) VALUES ('secure-delete', 1)
"""

_AUTHOR = """event, scope,
    NOT foreign_born OR ifnull(device IN (SELECT device FROM own_devices), 0),
    seat, ifnull(admin, 0), seq"""
# Most memories are one event of which nothing is said, and are spared the rules.
_NEED_STATE_UPDATE = """
SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM memories WHERE id = value) AND (
    EXISTS (SELECT 1 FROM remarks WHERE memory = value)
    OR (SELECT count(*) > 1 OR max(state != 'current' OR pinned OR done OR archived OR foreign_born)
        FROM memories WHERE id = value)
)
"""
_MEMORIES_OF_EVENTS = """
SELECT id FROM memories WHERE in_team AND event IN ({0})
UNION SELECT memory FROM remarks WHERE event IN ({0})
"""

Query = Callable[[str, Sequence[Any]], list[Row]]


class Circumstances(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Where a memory was learned, and the state of its files then."""

    subdirectory: str = ""
    branch: str = ""
    commit: str = ""
    files: tuple[str, ...] = ()
    sketches: tuple[FileSketch, ...] = ()


def apply(file: Database, events: Sequence[Event]) -> None:
    saved = list(_saved(events))
    file.execute_many(
        """INSERT INTO memories (position, id, scope, project, kind, at, own, in_team, foreign_born,
                                 origin, inferred, source_id, agent, session, title, body, event,
                                 circumstances, stated, tentative, general, rewrite)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (_row(event, memory) for event, memory in saved),
    )
    file.execute_many("INSERT INTO remarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", _remarks(events))
    # Last and together: FTS5 writes out its buffer whenever another kind of statement intervenes.
    file.execute_many(
        "INSERT INTO memory_text (rowid, title, body, project) VALUES (?, ?, ?, ?)", _texts(saved)
    )
    _update_states(file, events)


def forget(file: Database, events: Sequence[Event]) -> None:
    saved = list(_saved(events))
    file.execute_many(
        """INSERT INTO memory_text (memory_text, rowid, title, body, project)
           VALUES ('delete', ?, ?, ?, ?)""",
        _texts(saved),
    )
    file.execute_many("DELETE FROM memories WHERE position = ?", [(e.position,) for e, _ in saved])
    file.execute_many("DELETE FROM remarks WHERE event = ?", [(event.id,) for event in events])
    _update_states(file, events)


def facts_of(query: Query, id: str) -> tuple[list[Author], list[MemoryChange]]:
    """Return the author of each copy of a memory, and every change made to the memory."""
    copies = query(
        f"SELECT {_AUTHOR} FROM memories LEFT JOIN carried USING (event) WHERE id = ?", (id,)
    )
    remarks = query(
        f"""SELECT {_AUTHOR}, verb, detail, revision, at
            FROM remarks LEFT JOIN carried USING (event) WHERE memory = ? ORDER BY at, event""",
        (id,),
    )
    return [Author(*row) for row in copies], [
        MemoryChange(Author(*row[:6]), *row[6:]) for row in remarks
    ]


def _saved(events: Iterable[Event]) -> Iterator[tuple[Event, MemorySaved]]:
    for event in events:
        memory = event.body
        if isinstance(memory, MemorySaved) and (not _is_foreign(event) or _is_valid(memory)):
            yield event, memory


def _is_valid(memory: MemorySaved) -> bool:
    """Whether a teammate's memory has an ID and a kind that are safe to show as our own are."""
    return bool(ID.fullmatch(memory.id) and _KIND.fullmatch(memory.kind))


def _row(event: Event, saved: MemorySaved) -> Row:
    scope, foreign = event.header.scope, _is_foreign(event)
    then = Circumstances(
        saved.subdirectory, saved.branch, saved.commit, saved.files, saved.sketches
    )
    return (
        event.position,
        saved.id,
        scope,
        _project(event),
        saved.kind,
        event.header.at,
        not foreign,
        is_team(scope),
        foreign,
        saved.origin,
        saved.inferred,
        saved.source_id,
        saved.agent,
        saved.session,
        saved.title,
        saved.body,
        event.id,
        msgspec.msgpack.encode(then),
        saved.origin in ("person", "rules") if saved.stated is None else saved.stated,
        saved.tentative,
        saved.general,
        bool(saved.supersedes),
    )


def _remarks(events: Iterable[Event]) -> Iterator[Row]:
    for event in events:
        for memory, verb, detail, revision in _changes_in(event):
            author = (event.header.scope, event.id, _is_foreign(event))
            yield event.position, memory, *author, verb, detail, revision, event.header.at


def _changes_in(event: Event) -> list[tuple[str, Verb, object, int]]:
    match body := event.body:
        case MemorySaved() if body.supersedes and any(_saved([event])):
            return [(old, "superseded", body.id, 0) for old in body.supersedes]
        case MemoryRetracted():
            return [(body.memory, "retracted", body.reason, 0)]
        case MemoryRestored():
            return [(body.memory, "restored", cancelled, 0) for cancelled in body.retractions]
        case MemoryMarked():
            return [(body.memory, body.flag, body.value, body.revision)]
    return []


def _texts(saved: Iterable[tuple[Event, MemorySaved]]) -> Iterator[tuple[int, str, str, str]]:
    for event, memory in saved:
        texts = (memory.title, " ".join((memory.body, *memory.files)))
        title, body = (f"{for_index(text)} {numbered_parts(text)}" for text in texts)
        yield event.position, title, body, project_token(_project(event))


def _project(event: Event) -> str:
    card = card_in(event)
    return card.id if card else GLOBAL


def _is_foreign(event: Event) -> bool:
    return event.received and is_team(event.header.scope)


def _update_states(file: Database, events: Sequence[Event]) -> None:
    touched = {id for event in events for id in _touched_by(file, event)}
    if not touched:
        return
    rows = []
    for (id,) in file.execute(_NEED_STATE_UPDATE, (json.dumps([*touched]),)):
        copies, remarks = facts_of(file.execute, id)
        shown = authority.shown(copies, remarks)
        for copy in copies:
            state = authority.state(copy, remarks) if copy == shown else "shadowed"
            pinned = authority.is_marked(copy, remarks, "pinned")
            done = authority.is_marked(copy, remarks, "done")
            archived = authority.is_marked(copy, remarks, "archived")
            rows.append((state, pinned, done, copy.own, archived, id, copy.event))
    file.execute_many(
        """UPDATE memories SET state = ?1, pinned = ?2, done = ?3, own = ?4, archived = ?5
           WHERE id = ?6 AND event = ?7
           AND (state, pinned, done, own, archived) != (?1, ?2, ?3, ?4, ?5)""",
        rows,
    )


def _touched_by(file: Database, event: Event) -> Iterable[str]:
    match body := event.body:
        case MemorySaved():
            return body.id, *body.supersedes
        case MemoryRetracted() | MemoryRestored() | MemoryMarked():
            return (body.memory,)
        case Carried():
            ids = json.dumps([carriage.event.hex() for carriage in body.events])
            sql = _MEMORIES_OF_EVENTS.format("SELECT unhex(value) FROM json_each(?1)")
            return [id for (id,) in file.execute(sql, (ids,))]
        case DeviceNamed():
            sql = _MEMORIES_OF_EVENTS.format("SELECT event FROM carried WHERE device = ?1")
            return [id for (id,) in file.execute(sql, (body.device,))]
    return ()

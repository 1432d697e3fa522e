"""Sessions, their captures, how far each has been distilled, and their text index.

The captures' text stays in the ledger alone. A session that worked in two projects has a row in
each, so that nothing of one is found from the other.

A capture that retention has emptied keeps its row, and so still counts. Its `removed` is the
position of its `Pruned` event, and its `spoken` is 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import CAPTURES, Capture, Distilled, Notice, Prompt, Pruned, Reply, ToolUse
from projections.event_table import EventTable
from projections.match import project_token
from projections.tokens import TOKENIZER, for_index

ROLES = {Prompt: "user", Reply: "assistant", Notice: "harness", ToolUse: "tool"}


@lru_cache(maxsize=1024)
def session_key(project: str, agent: str, session: str) -> int:
    """Hash a session's names to its key, which unlike a row number is the same on every replay."""
    name = f"{project}\0{agent}\0{session}".encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


def key_of(body: Any) -> int:
    """Return the session key of an event's body that has a `project`, `agent` and `session`."""
    return session_key(body.project, body.agent, body.session)


TABLES = (
    EventTable(
        "distillations",
        [Distilled],
        """session INTEGER, through INTEGER, summarised INTEGER, summary TEXT, by_a_model INTEGER,
           at INTEGER, after INTEGER""",
        session=key_of,
        by_a_model=lambda body: body.provider != "rules",
        indexed="session",
    ),
    EventTable(
        "prunings",
        [Pruned],
        "session INTEGER, count INTEGER, confided INTEGER",
        session=key_of,
        count=lambda body: len(body.remnants),
        indexed="session, count",
    ),
)
# FTS5 spends two more bytes on each word that is outside the first column, so the largest is first.
SCHEMA = f"""
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY, project TEXT, agent TEXT, id TEXT,
    started INTEGER, ended INTEGER, prompts INTEGER, captures INTEGER, last_position INTEGER
);
CREATE INDEX sessions_by_id ON sessions (id);
CREATE INDEX sessions_by_agent ON sessions (agent, ended);
CREATE INDEX sessions_by_end ON sessions (ended);
CREATE TABLE captures (
    position INTEGER PRIMARY KEY, session INTEGER, at INTEGER, typed INTEGER,
    spoken INTEGER, speaker TEXT, role TEXT, removed INTEGER
);
CREATE INDEX captures_by_session ON captures (session);
CREATE INDEX prompts_by_time ON captures (at) WHERE typed;
CREATE INDEX distillations_out_of_turn ON distillations (session) WHERE after NOTNULL;
CREATE VIRTUAL TABLE capture_text USING fts5(
    tool, reply, prompt, project, content = '', tokenize = '{TOKENIZER}'
);
INSERT INTO capture_text (capture_text, rank) VALUES ('secure-delete', 1);
INSERT INTO capture_text (capture_text, rank) VALUES ('hashsize', 4000000)
"""
_PAGES_IN_A_MERGE = 64
_TALLY = "min(at), max(at), sum(typed), count(*), max(position) FROM captures"


def apply(file: Database, events: Sequence[Event]) -> None:
    rows = []
    sessions: dict[int, Capture] = {}
    for event in events:
        if isinstance(body := event.body, Capture):
            key = session_key(body.project, body.agent, body.session)
            sessions[key] = body
            typed, at = isinstance(body, Prompt), event.header.at
            spoken = len(body.text) if typed or isinstance(body, Reply) else 0
            rows.append((event.position, key, at, typed, spoken, body.speaker, ROLES[type(body)]))
    file.execute_many("INSERT INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, 0)", rows)
    file.execute_many(
        f"""INSERT INTO sessions SELECT ?1, ?2, ?3, ?4, {_TALLY}
            WHERE session = ?1 AND position >= ?5
            ON CONFLICT DO UPDATE SET
                started = min(started, excluded.started), ended = max(ended, excluded.ended),
                prompts = prompts + excluded.prompts, captures = captures + excluded.captures,
                last_position = excluded.last_position""",
        [(key, s.project, s.agent, s.session, rows[0][0]) for key, s in sessions.items()],
    )
    file.execute_many(
        "INSERT INTO capture_text (rowid, prompt, reply, tool, project) VALUES (?, ?, ?, ?, ?)",
        _texts(events),
    )
    notes = [(event.position, event.body) for event in events if isinstance(event.body, Pruned)]
    for position, note in notes:
        _keep_remnants(file, position, note)
    _recount(file, (note for _, note in notes))


def forget(file: Database, events: Sequence[Event]) -> None:
    file.execute_many(
        """INSERT INTO capture_text (capture_text, rowid, prompt, reply, tool, project)
           VALUES ('delete', ?, ?, ?, ?, ?)""",
        _texts(events),
    )
    bodies = [event.body for event in events if isinstance(event.body, Capture | Pruned)]
    remnants = (r for body in bodies if isinstance(body, Pruned) for r in body.remnants)
    positions = [(event.position,) for event in events] + [(r.position,) for r in remnants]
    file.execute_many("DELETE FROM captures WHERE position = ?", positions)
    _recount(file, bodies)
    file.execute("DELETE FROM sessions WHERE captures = 0")


def merge_text(file: Database, *, begin: bool) -> bool:
    """Take one step of merging the text index into one segment. False once nothing is left."""
    before = file.value("SELECT total_changes()")
    sql = "INSERT INTO capture_text (capture_text, rank) VALUES ('merge', ?)"
    file.execute(sql, (-_PAGES_IN_A_MERGE if begin else _PAGES_IN_A_MERGE,))
    return bool(file.value("SELECT total_changes()") > before + 1)


def full_text(capture: Capture) -> str:
    """Return the text of a capture that a search looks through."""
    if isinstance(capture, ToolUse):
        return f"{capture.command or capture.arguments}\n{capture.text}"
    if isinstance(capture, Prompt) and capture.about:
        return f"{capture.about}\n{capture.text}"
    return f"{capture.speaker}: {capture.text}" if capture.speaker else capture.text


def _keep_remnants(file: Database, position: int, note: Pruned) -> None:
    key = key_of(note)
    kinds = ((remnant, CAPTURES.get(remnant.kind, Notice)) for remnant in note.remnants)
    file.execute_many(
        "INSERT OR REPLACE INTO captures VALUES (?, ?, ?, ?, 0, ?, ?, ?)",
        [
            (r.position, key, r.at, kind is Prompt, r.speaker, ROLES[kind], position)
            for r, kind in kinds
        ],
    )


def _recount(file: Database, bodies: Iterable[Capture | Pruned]) -> None:
    names = {(body.project, body.agent, body.session) for body in bodies}
    file.execute_many(
        f"INSERT OR REPLACE INTO sessions SELECT ?1, ?2, ?3, ?4, {_TALLY} WHERE session = ?1",
        [(session_key(*name), *name) for name in names],
    )


def _texts(
    events: Sequence[Event],
) -> Iterator[tuple[int, str | None, str | None, str | None, str]]:
    for event in events:
        if isinstance(body := event.body, Capture):
            text, project = for_index(full_text(body)), project_token(body.project)
            if isinstance(body, Prompt):
                yield event.position, text, None, None, project
            elif isinstance(body, ToolUse):
                yield event.position, None, None, text, project
            else:
                yield event.position, None, text, None, project

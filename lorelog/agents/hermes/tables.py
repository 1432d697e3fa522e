"""Reads the tables in Hermes's `state.db`. Its migrations add columns, so some may be absent."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import apsw
import msgspec

from lorelog.agents.sqlite_storage import (
    MessageRow,
    SessionHeader,
    SqliteStorage,
    columns_of,
    nanoseconds,
)

_INTERACTIVE_SOURCES = frozenset({"acp", "cli", "desktop", "local", "tui"})
"""The sources whose prompts are the user's. A chat gateway's or a schedule's may be anyone's."""
_SAME_WRITE_SECONDS = 1e-4  # The rows of one write are dated a microsecond apart.


class _Message(NamedTuple):
    id: int
    at: float
    compacted: bool
    content: int
    """A hash of its role, text and tool calls."""
    is_summary: bool


class HermesTables(SqliteStorage):
    owner = "Hermes"

    def headers(self, file: apsw.Connection, session: str | None) -> list[SessionHeader]:
        """Return session headers. A session without a directory gets Hermes's own folder."""
        rows = file.execute(
            f"""{_sessions(file)}
                SELECT id, coalesce(cwd, (SELECT cwd FROM known WHERE id = this.parent), ''),
                       coalesce(branch, ''), source, coalesce(created_source, source),
                       iif(is_delegated, parent, ''),
                       (SELECT max(timestamp) FROM messages WHERE session_id = this.id)
                FROM known AS this WHERE {"id = ?" if session else "? IS NULL"}""",
            (session or None,),
        )
        home, ours = os.path.dirname(file.filename), _INTERACTIVE_SOURCES.issuperset
        return [
            SessionHeader(id, cwd or home, nanoseconds(at), 0, parent or "", branch, ours(sources))
            for id, cwd, branch, *sources, parent, at in rows
        ]

    def children(self, file: apsw.Connection, session: str) -> list[str]:
        query = f"{_sessions(file)} SELECT id FROM known WHERE parent = ? AND is_delegated"
        return [id for (id,) in file.execute(query, (session,))]

    def outline(self, file: apsw.Connection, session: str) -> list[MessageRow]:
        """List a session's messages, with the compacted ones, but no undone ones and no copies."""
        kept = " OR ".join({"active", "compacted"} & columns_of(file, "messages")) or "1"
        rows = file.execute(
            f"""SELECT id, ifnull(octet_length(content), 0) + ifnull(octet_length(tool_calls), 0)
                FROM messages WHERE session_id = ? AND ({kept}) ORDER BY id""",
            (session,),
        )
        copies = _copies_in(file, session)
        return [MessageRow("messages", id, size) for id, size in rows if id not in copies]

    def message(self, file: apsw.Connection, entry: MessageRow) -> bytes:
        at, *texts = file.execute(
            """SELECT timestamp + 0.0, CAST(role AS BLOB), CAST(content AS BLOB),
                      CAST(tool_calls AS BLOB), CAST(tool_call_id AS BLOB)
               FROM messages WHERE id = ?""",
            (entry.id,),
        ).get
        role, content, calls, call_id = ((text or b"").decode(errors="replace") for text in texts)
        line = {"id": entry.id, "role": role, "content": content, "at": at}
        return msgspec.json.encode(line | {"calls": calls, "call_id": call_id})


def _sessions(file: apsw.Connection) -> str:
    """Return a WITH clause for `known`: the sessions, alike in every version of the table.

    An editor's session has its directory in `model_config`, which marks branches and subagents.
    """
    present = columns_of(file, "sessions")
    cwd, branch, created, config = (
        name if name in present else "NULL"
        for name in ("cwd", "git_branch", "created_source", "model_config")
    )
    config = f"iif(json_valid({config}), {config}, NULL)"
    return f"""WITH known AS NOT MATERIALIZED (
        SELECT id, source, {created} AS created_source, parent_session_id AS parent,
               coalesce({cwd}, CAST({config} ->> 'cwd' AS TEXT)) AS cwd, {branch} AS branch,
               {config} ->> '_delegate_from' IS NOT NULL
               OR {config} ->> '_branched_from' IS NULL AND EXISTS (
                   SELECT 1 FROM sessions AS parent WHERE parent.id = sessions.parent_session_id
                   AND parent.end_reason IS NOT 'compression'
                   AND (parent.ended_at IS NULL OR parent.ended_at > sessions.started_at)
               ) AS is_delegated
        FROM sessions)"""


def _copies_in(file: apsw.Connection, session: str) -> set[int]:
    """Return the IDs of the messages that Hermes stored again when it compacted or branched."""
    compacted = "compacted" if "compacted" in columns_of(file, "messages") else "0"
    parent = file.execute("SELECT parent_session_id FROM sessions WHERE id = ?", (session,)).get
    query = f"SELECT 1 FROM messages WHERE session_id = ? AND {compacted} LIMIT 1"
    if not (parent or file.execute(query, (session,)).get):
        return set()
    messages, inherited = (_messages(file, id, compacted) for id in (session, parent))
    return {*_inherited(messages, inherited), *_kept_by_compaction(messages)}


def _inherited(messages: list[_Message], parents: list[_Message]) -> Iterator[int]:
    """Yield the parent's messages that a session starts with."""
    left = Counter(message.content for message in parents)
    for message in messages:
        if left[message.content]:
            left[message.content] -= 1
            yield message.id
        elif not message.is_summary:
            return


def _kept_by_compaction(messages: list[_Message]) -> Iterator[int]:
    """Yield the repeats that keep their time or came in one write, as a typed one does not."""
    together = set[int]()
    for one, other in pairwise(messages):
        if abs(other.at - one.at) < _SAME_WRITE_SECONDS:
            together |= {one.id, other.id}
    earlier: dict[int, set[float]] = {}
    for message in messages:
        if (dates := earlier.get(message.content)) and (
            message.id in together or message.at in dates
        ):
            yield message.id
        if message.compacted:
            earlier.setdefault(message.content, set()).add(message.at)


def _messages(file: apsw.Connection, session: str | None, compacted: str) -> list[_Message]:
    rows = file.execute(
        f"""SELECT id, ifnull(timestamp + 0.0, 0), {compacted}, content GLOB '[[]*CONTEXT *',
                   CAST(role AS BLOB), CAST(trim(ifnull(content, ''), char(9, 10, 32)) AS BLOB),
                   CAST(tool_calls AS BLOB), CAST(tool_call_id AS BLOB)
            FROM messages WHERE session_id = ? ORDER BY id""",
        (session,),
    )
    return [
        _Message(id, at, bool(is_compacted), hash(tuple(content)), bool(is_summary))
        for id, at, is_compacted, is_summary, *content in rows
    ]

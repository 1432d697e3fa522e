"""Finds the messages that Hermes stores again when it compacts or branches a session."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import apsw

from lorelog.agents.sqlite_storage import columns_of

_SAME_WRITE_SECONDS = 1e-4  # The rows of one write are dated a microsecond apart.


class _Message(NamedTuple):
    id: int
    at: float
    compacted: bool
    content: int
    """A hash of its role, text and tool calls."""
    is_summary: bool


def copies_in(file: apsw.Connection, session: str) -> set[int]:
    """Return the IDs of a session's messages that repeat its parent's or its compacted ones."""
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

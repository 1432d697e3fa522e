"""Which memories each context was given, so that none is given twice."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ledger.event import now
from lorelog.store.state import State
from lorelog.text.times import DAY

KEPT_DAYS = 90
FRAME = ""
"""Stands in for a memory's ID, to record that a context has had its frame."""
SUGGESTION = "suggestion"
"""The `via` of a habit that an agent was asked to save as a rule."""

_CONTEXT = "session = ? AND agent = ? AND subagent = ?"


class Recipient(NamedTuple):
    session: str
    agent: str
    subagent: str


class ServedRow(NamedTuple):
    at: int
    agent: str
    session: str
    subagent: str
    memory: str
    via: str


def as_fix(memory: str) -> str:
    """Return the mark which records that a context got a memory in answer to an error."""
    return f"fix:{memory}"


def marks_of(memories: Collection[str], via: str) -> set[str]:
    return {*memories, *(map(as_fix, memories) if via == "fix" else ())}


def in_context(state: State, recipient: Recipient) -> set[str]:
    sql = f"SELECT memory, via FROM served WHERE {_CONTEXT} AND in_context"
    return {mark for id, via in state.execute(sql, recipient) for mark in marks_of([id], via)}


def history(
    state: State, session: str, memory: str, since: int | None = None, until: int | None = None
) -> list[ServedRow]:
    """List deliveries, newest first, by session ID prefix and memory. An empty filter is any."""
    conditions = ["memory != ?1 AND at >= ifnull(?4, at) AND at < ifnull(?5, at + 1)"]
    conditions += ["session >= ?2 AND session < ?2 || char(1114111)"] if session else []
    conditions += ["memory = ?3"] if memory else []
    rows = state.execute(
        f"""SELECT at, agent, session, subagent, memory, via FROM served
            WHERE {" AND ".join(conditions)} ORDER BY at DESC, rowid""",
        (FRAME, session, memory, since, until),
    )
    return [ServedRow(*row) for row in rows]


def count_since(state: State, since: int) -> dict[str, int]:
    """Count the memories given since a time, by how they were delivered."""
    sql = "SELECT via, count(*) FROM served WHERE at >= ? AND memory != ? GROUP BY 1"
    return dict(state.execute(sql, (since, FRAME)))


def sessions_since(state: State, since: int) -> tuple[int, Counter[str]]:
    """Count the sessions that got memories since a time, in all and by memory.

    A suggestion to save a rule does not count.
    """
    given = "FROM served WHERE at >= ? AND memory != ? AND via != ?"
    values = (since, FRAME, SUGGESTION)
    ((total,),) = state.execute(f"SELECT count(DISTINCT session) {given}", values)
    each = state.execute(f"SELECT memory, count(DISTINCT session) {given} GROUP BY 1", values)
    return total, Counter(dict(each))


def last_times(state: State) -> list[tuple[str, int]]:
    """Return each memory's ID with the time at which it was last given."""
    return [(id, at) for id, at in state.execute("SELECT memory, max(at) FROM served GROUP BY 1")]


def record(state: State, recipient: Recipient, memories: Iterable[str], via: str) -> None:
    at = now()
    state.execute_many(
        """INSERT INTO served (session, agent, subagent, memory, via, at, in_context)
           VALUES (?, ?, ?, ?, ?, ?, 1)""",
        [(*recipient, memory, via, at) for memory in memories],
    )


def reset(state: State, recipient: Recipient) -> None:
    """Let a context be given its memories again, after it was cleared or compacted."""
    state.execute(f"UPDATE served SET in_context = 0 WHERE {_CONTEXT} AND in_context", recipient)


def forget_old(state: State) -> None:
    state.execute("DELETE FROM served WHERE at < ?", (now() - KEPT_DAYS * DAY,))


def forget_sessions(state: State, sessions: Iterable[str]) -> None:
    state.execute_many("DELETE FROM served WHERE session = ?", [(id,) for id in sessions])

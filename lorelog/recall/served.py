"""Which memories each context was given, so that none is given twice."""

from collections.abc import Iterable
from typing import NamedTuple

from ledger.event import now
from lorelog.state import State
from lorelog.times import DAY

KEPT_DAYS = 90
FRAME = ""
"""Stands in for a memory's ID, to record that a context has had its frame."""

_CONTEXT = "session = ? AND agent = ? AND subagent = ?"


class Recipient(NamedTuple):
    session: str
    agent: str
    subagent: str


def in_context(state: State, recipient: Recipient) -> set[str]:
    rows = state.execute(f"SELECT memory FROM served WHERE {_CONTEXT} AND in_context", recipient)
    return {memory for (memory,) in rows}


def record(state: State, recipient: Recipient, memories: Iterable[str], via: str) -> None:
    state.execute_many(
        """INSERT INTO served (session, agent, subagent, memory, via, at, in_context)
           VALUES (?, ?, ?, ?, ?, ?, 1)""",
        [(*recipient, memory, via, now()) for memory in memories],
    )


def reset(state: State, recipient: Recipient) -> None:
    """The context was cleared or compacted, so what it held may be given again."""
    state.execute(f"UPDATE served SET in_context = 0 WHERE {_CONTEXT} AND in_context", recipient)


def forget_old(state: State) -> None:
    state.execute("DELETE FROM served WHERE at < ?", (now() - KEPT_DAYS * DAY,))


def forget_sessions(state: State, sessions: Iterable[str]) -> None:
    state.execute_many("DELETE FROM served WHERE session = ?", [(id,) for id in sessions])

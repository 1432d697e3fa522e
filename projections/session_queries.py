"""Queries about sessions. They give captures as ledger positions."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from ledger.database import marks
from projections import match
from projections.backlog import PASSES
from projections.index import Index
from projections.turn_search import TurnSearch

QUIET_SECONDS = 600
"""A session that is silent this long counts as ended, since not every agent reports an end."""

_WEIGHTS = "0.4, 1, 1.2, 0"  # tool, reply, prompt, project
_CAPTURES = "sessions CROSS JOIN captures ON key = session"
_JOINS = "CROSS JOIN captures ON position = found CROSS JOIN sessions ON key = session"
_TURN = "position, session, at, spoken, speaker"
# Prompts and replies get vectors, except short remarks before a tool call, like "Now the tests".
# Those are most replies, and a search by meaning gains little from them.
_EMBEDDED = """spoken AND (typed OR spoken >= 400 OR NOT EXISTS (
    SELECT 1 FROM captures AS next WHERE next.position = captures.position + 1
    AND next.session = captures.session AND next.role = 'tool'))"""


class Session(msgspec.Struct, frozen=True):
    key: int
    project: str
    agent: str
    id: str
    started: int
    ended: int
    prompts: int
    captures: int
    last_position: int
    is_card: bool = False
    """Whether another device recorded it. `last_position` is then that of the card it sent."""


class Turn(msgspec.Struct, frozen=True, gc=False):
    """A capture, without its text."""

    position: int
    session: int
    at: int
    spoken: int
    """The length of a prompt or a reply; 0 for anything else."""
    speaker: str


class DistilProgress(msgspec.Struct, frozen=True):
    """How far a session has been distilled and summarised, as ledger positions."""

    distilled: int
    summarised: int
    summary: str


class SessionFilter(msgspec.Struct, frozen=True, kw_only=True):
    projects: tuple[str, ...] | None = None
    agent: str | None = None
    since: int | None = None
    until: int | None = None
    id: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    """The hints and tags that a session must have. An empty value stands for any."""
    role: str | None = None
    """The role of the captures to select. Only queries about captures may set it."""

    def sql(self, first_time: str, last_time: str) -> tuple[str, list[Any]]:
        conditions, values = ["1"], list[Any]()
        if self.projects is not None:
            conditions.append(f"sessions.project IN ({marks(self.projects)})")
            values += self.projects
        for condition, value in (
            ("agent = ?", self.agent),
            ("sessions.id = ?", self.id),
            ("role = ?", self.role),
            ("ended >= ?", self.since),  # Spares a look at the captures of older sessions.
            (f"{last_time} >= ?", self.since),
            (f"{first_time} < ?", self.until),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        for name, wanted in self.labels:
            conditions.append(
                "key IN (SELECT session FROM labels WHERE name = ? AND ? IN ('', folded))"
            )
            values += (name, wanted.casefold())
        return " AND ".join(conditions), values


def _select(index: Index, rest: str, values: Sequence[Any]) -> list[Session]:
    return [Session(*row) for row in index.rows(f"SELECT * FROM sessions {rest}", values)]


def get(index: Index, key: int) -> Session | None:
    return next(iter(_select(index, "WHERE key = ?", (key,))), None)


def starting_with(index: Index, prefix: str) -> list[Session]:
    rest = "WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id, started"
    return _select(index, rest, (prefix,))


def number_of(index: Index, key: int) -> int | None:
    """Return a session's number, which is the position of its first capture. A card has none."""
    number: int | None = index.value("SELECT min(position) FROM captures WHERE session = ?", (key,))
    return number


def with_capture(index: Index, position: int) -> Session | None:
    rest = "WHERE key = (SELECT session FROM captures WHERE position = ?)"
    return next(iter(_select(index, rest, (position,))), None)


def newest(index: Index, only: SessionFilter, limit: int) -> list[Session]:
    where, values = only.sql("started", "ended")
    return _select(index, f"WHERE {where} ORDER BY ended DESC, id LIMIT ?", [*values, limit])


def count(index: Index, only: SessionFilter) -> int:
    where, values = only.sql("started", "ended")
    return int(index.value(f"SELECT count(*) FROM sessions WHERE {where}", values))


def agents(index: Index) -> list[str]:
    """Return the agents that have a session. The query steps from name to name in an SQL index."""
    sql = """WITH RECURSIVE named (agent) AS (
                 SELECT min(agent) FROM sessions
                 UNION ALL
                 SELECT (SELECT min(agent) FROM sessions WHERE agent > named.agent)
                 FROM named WHERE agent NOTNULL
             ) SELECT agent FROM named WHERE agent NOTNULL"""
    return [agent for (agent,) in index.rows(sql)]


def count_embedded(index: Index, through: int = 1 << 62) -> int:
    """Count the turns that should have a vector."""
    sql = f"SELECT count(*) FROM captures WHERE position <= ? AND {_EMBEDDED}"
    return int(index.value(sql, (through,)))


def unfinished(index: Index, *, summarised: bool) -> list[Session]:
    """Sessions with captures that are not yet distilled, or not yet summarised; oldest first."""
    return _select(
        index,
        f"""WHERE last_position > (SELECT coalesce(max(through), 0) {PASSES.format("key")}
                                   AND summarised >= ?) ORDER BY started""",
        (summarised,),
    )


def count_undistilled(index: Index) -> int:
    return int(index.value("SELECT count(*) FROM backlog"))


def latest_undistilled(index: Index, limit: int, also: Sequence[int] = ()) -> list[Session]:
    """Return the latest sessions that await distilling, and any in `also` that do."""
    rest = f"""WHERE key IN (SELECT session FROM backlog WHERE session IN ({marks(also)}) UNION
                   SELECT * FROM (SELECT session FROM backlog ORDER BY ended DESC LIMIT ?))"""
    return _select(index, rest, (*also, limit))


def progress(index: Index, key: int) -> DistilProgress:
    (row,) = index.rows(
        f"""SELECT coalesce(max(through), 0), coalesce(max(through * summarised), 0),
                  coalesce((SELECT summary FROM distillations WHERE session = ?1 AND summary != ''
                            ORDER BY position DESC LIMIT 1), '')
            {PASSES.format("?1")}""",
        (key,),
    )
    return DistilProgress(*row)


def captures_after(index: Index, key: int, position: int, limit: int) -> list[int]:
    sql = "SELECT position FROM captures WHERE session = ? AND position > ? ORDER BY 1 LIMIT ?"
    return [row[0] for row in index.rows(sql, (key, position, limit))]


def captures_up_to(index: Index, key: int, position: int, limit: int) -> list[int]:
    sql = (
        "SELECT position FROM captures WHERE session = ? AND position <= ? ORDER BY 1 DESC LIMIT ?"
    )
    return [row[0] for row in reversed(index.rows(sql, (key, position, limit)))]


def captures_by_time(index: Index, keys: Sequence[int], limit: int, offset: int) -> list[int]:
    sql = f"SELECT position FROM captures WHERE session IN ({marks(keys)}) ORDER BY at, position"
    return [row[0] for row in index.rows(f"{sql} LIMIT ? OFFSET ?", [*keys, limit, offset])]


def newest_notices(index: Index, keys: Sequence[int]) -> list[int]:
    sql = f"""SELECT position FROM captures WHERE session IN ({marks(keys)}) AND role = 'harness'
              ORDER BY at DESC, position DESC"""
    return [position for (position,) in index.rows(sql, keys)]


class Step(NamedTuple):
    position: int
    at: int
    role: str


def steps(index: Index, keys: Sequence[int]) -> list[Step]:
    """List all the captures of sessions, in order of time."""
    sql = f"SELECT position, at, role FROM captures WHERE session IN ({marks(keys)})"
    return [Step(*row) for row in index.rows(f"{sql} ORDER BY at, position", keys)]


def newest_prompts(index: Index, only: SessionFilter, limit: int) -> list[int]:
    where, values = only.sql("at", "at")
    sql = f"""SELECT position FROM captures JOIN sessions ON key = session
              WHERE typed AND {where} ORDER BY at DESC, position DESC LIMIT ?"""
    return [position for (position,) in index.rows(sql, [*values, limit])]


def newest_matching(index: Index, expression: str, only: SessionFilter, limit: int) -> list[int]:
    """The positions of the last captures whose text matches."""
    where, values = only.sql("at", "at")
    rows = index.rows(
        f"""SELECT position FROM capture_text CROSS JOIN captures ON position = capture_text.rowid
            CROSS JOIN sessions ON key = session
            WHERE capture_text MATCH ? AND {where} ORDER BY capture_text.rowid DESC LIMIT ?""",
        [match.within(expression, only.projects), *values, limit],
    )
    return [position for (position,) in rows]


def last_prompt(index: Index) -> int | None:
    """The time of the latest prompt in any project."""
    at: int | None = index.value("SELECT max(at) FROM captures WHERE typed")
    return at


def prompt_before(index: Index, position: int) -> int | None:
    """The position of the prompt that opened a capture's turn. A prompt opens its own."""
    found: int | None = index.value(
        """SELECT max(position) FROM captures WHERE typed AND position <= ?1
           AND session = (SELECT session FROM captures WHERE position = ?1)""",
        (position,),
    )
    return found


def first_incoming(index: Index, key: int, limit: int) -> list[int]:
    """The positions of a session's earliest prompts and plans."""
    sql = """SELECT position FROM captures WHERE session = ? AND (typed OR speaker = 'plan')
             ORDER BY at, position LIMIT ?"""
    return [position for (position,) in index.rows(sql, (key, limit))]


def prompts_of(index: Index, agent: str, id: str) -> list[int]:
    """The positions of what a person typed in a session, in whichever projects it ran."""
    sql = """SELECT position FROM sessions JOIN captures ON session = key
             WHERE id = ? AND agent = ? AND typed"""
    return [position for (position,) in index.rows(sql, (id, agent))]


def times_between(index: Index, after: int, through: int) -> list[tuple[int, int]]:
    """The time and position of each turn in this stretch that should have a vector."""
    sql = f"SELECT at, position FROM captures WHERE position > ? AND position <= ? AND {_EMBEDDED}"
    return index.rows(sql, (after, through))


def listed_positions(index: Index, only: SessionFilter, after: int = 0) -> str | None:
    """Return the positions of the filter's turns that should have a vector, comma-separated."""
    where, values = only.sql("at", "at")
    sql = f"""SELECT group_concat(position) FROM {_CAPTURES}
              WHERE last_position > ?1 AND position > ?1 AND {_EMBEDDED} AND {where}"""
    listed: str | None = index.value(sql, [after, *values])
    return listed


def turns_at(index: Index, positions: Collection[int]) -> list[Turn]:
    sql = f"SELECT {_TURN} FROM captures WHERE position IN (SELECT value FROM json_each(?))"
    return [Turn(*row) for row in index.rows(sql, (json.dumps([*positions]),))]


def talk_around(index: Index, turn: Turn, only: SessionFilter, reach: int) -> list[Turn]:
    """The prompts and replies on either side of a turn, and the turn, in order."""
    where, values = only.sql("at", "at")
    side = f"""SELECT * FROM (SELECT {_TURN} FROM {_CAPTURES}
               WHERE key = ? AND spoken AND position {{}} ? AND {where}
               ORDER BY position {{}} LIMIT ?)"""
    sql = f"{side.format('<', 'DESC')} UNION ALL {side.format('>', 'ASC')}"
    rows = index.rows(sql, 2 * [turn.session, turn.position, *values, reach])
    return sorted([turn, *(Turn(*row) for row in rows)], key=lambda turn: turn.position)


def text_search(index: Index, only: SessionFilter) -> TurnSearch:
    where, values = only.sql("at", "at")
    return TurnSearch(
        index=index,
        table="capture_text",
        weights=_WEIGHTS,
        joins=_JOINS,
        where=where,
        values=values,
    )

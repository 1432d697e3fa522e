"""Questions about memories."""

import json
from collections.abc import Collection, Sequence
from typing import Any, Literal, get_args

import msgspec

from ledger.database import marks
from ledger.kinds import Flag
from projections import match
from projections.index import Index
from projections.memories import STANDING_RETRACTIONS

State = Literal["current", "superseded", "retracted"]
EVERY_STATE: tuple[State, ...] = get_args(State)

_TITLE_WEIGHT = 3.0


class Memory(msgspec.Struct, frozen=True, gc=False):
    """A row of `memories`. The rest of what was saved is in the event at `position`."""

    position: int
    id: str
    scope: bytes
    project: str
    kind: str
    at: int
    state: State
    pinned: bool
    done: bool
    origin: str
    inferred: bool
    source_id: str
    agent: str
    session: str
    title: str
    body: str
    event: bytes


class Filter(msgspec.Struct, frozen=True, kw_only=True):
    projects: tuple[str, ...] | None = None
    """None for every project. Global memories are included only if `match.GLOBAL` is."""
    states: tuple[State, ...] = ("current",)
    kinds: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    agent: str | None = None
    session: str | None = None
    pinned: bool = False
    unfinished: bool = False

    def sql(self) -> tuple[str, list[Any]]:
        conditions, values = ["pinned"] if self.pinned else ["1"], list[Any]()
        if self.unfinished:
            conditions.append("done = 0")
        lists = {"project": self.projects, "state": self.states, "kind": self.kinds or None}
        for column, allowed in lists.items():
            if allowed is not None:
                conditions.append(f"memories.{column} IN ({marks(allowed)})")
                values += allowed
        for condition, value in (
            ("at >= ?", self.since),
            ("at < ?", self.until),
            ("agent = ?", self.agent),
            ("session = ? AND session != ''", self.session),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        return " AND ".join(conditions), values


class Retraction(msgspec.Struct, frozen=True):
    event: bytes
    at: int
    reason: str


def _select(index: Index, rest: str, values: Sequence[Any]) -> list[Memory]:
    return [Memory(*row) for row in index.rows(f"SELECT * FROM memories {rest}", values)]


def starting_with(index: Index, prefix: str, limit: int) -> list[Memory]:
    rest = "WHERE id >= ?1 AND id < ?1 || '~' AND state != 'shadowed' ORDER BY id LIMIT ?2"
    return _select(index, rest, (prefix, limit))


def get(index: Index, id: str) -> Memory | None:
    return next(iter(_select(index, "WHERE id = ? AND state != 'shadowed'", (id,))), None)


def at_positions(index: Index, positions: Collection[int]) -> list[Memory]:
    return _select(index, f"WHERE position IN ({marks([*positions])})", [*positions])


def newest(index: Index, only: Filter, limit: int, offset: int = 0) -> list[Memory]:
    """A `limit` of -1 gives all."""
    where, values = only.sql()
    order = "ORDER BY at DESC, position DESC LIMIT ? OFFSET ?"
    return _select(index, f"WHERE {where} {order}", [*values, limit, offset])


def around(index: Index, anchor: Memory, only: Filter, before: int, after: int) -> list[Memory]:
    """The anchor and its neighbours in time, oldest first."""
    where, values = only.sql()
    values += [anchor.at, anchor.position]
    side = "WHERE {0} AND (at, position) {1} (?, ?) ORDER BY at {2}, position {2} LIMIT ?"
    earlier = _select(index, side.format(where, "<", "DESC"), [*values, before])
    later = _select(index, side.format(where, ">", "ASC"), [*values, after])
    return [*reversed(earlier), anchor, *later]


def count_by_kind(index: Index, only: Filter) -> dict[str, int]:
    where, values = only.sql()
    return dict(index.rows(f"SELECT kind, count(*) FROM memories WHERE {where} GROUP BY 1", values))


def count_by_place(index: Index) -> list[tuple[str, bytes, int]]:
    """How many current memories each project has in each scope."""
    sql = "SELECT project, scope, count(*) FROM memories WHERE state = 'current' GROUP BY 1, 2"
    return [(project, scope, count) for project, scope, count in index.rows(sql)]


def search(
    index: Index, expression: str, only: Filter, limit: int, offset: int = 0
) -> list[tuple[Memory, float]]:
    """The best matches and their BM25 scores, where higher is better."""
    where, values = only.sql()
    ranked = index.rows(
        f"""SELECT position, -bm25(memory_text, {_TITLE_WEIGHT}, 1, 0) AS score
            FROM memory_text CROSS JOIN memories ON position = memory_text.rowid
            WHERE memory_text MATCH ? AND {where}
            ORDER BY score DESC, at DESC, position DESC LIMIT ? OFFSET ?""",
        [match.within(expression, only.projects), *values, limit, offset],
    )
    found = {memory.position: memory for memory in at_positions(index, dict(ranked))}
    return [(found[position], score) for position, score in ranked if position in found]


def containing(index: Index, text: str, only: Filter, limit: int, offset: int) -> list[Memory]:
    """For text without a word in it, such as `=>`, which the text index cannot hold."""
    where, values = only.sql()
    rest = f"WHERE {where} AND instr(title || ' ' || body, ?) ORDER BY at DESC LIMIT ? OFFSET ?"
    return _select(index, rest, [*values, text, limit, offset])


def positions(index: Index, only: Filter) -> frozenset[int]:
    where, values = only.sql()
    return _set(index, f"SELECT json_group_array(position) FROM memories WHERE {where}", values)


def positions_matching(index: Index, expression: str, *, title_only: bool) -> frozenset[int]:
    columns = f"title: {expression}" if title_only else match.within(expression, None)
    sql = "SELECT json_group_array(rowid) FROM memory_text WHERE memory_text MATCH ?"
    return _set(index, sql, [columns])


def _set(index: Index, sql: str, values: Sequence[Any]) -> frozenset[int]:
    # One array is far cheaper to fetch than a tuple for each row.
    return frozenset(json.loads(index.value(sql, values)))


def retractions(index: Index, id: str) -> list[Retraction]:
    """Those that no restoration has cancelled."""
    sql = f"SELECT event, at, reason FROM {STANDING_RETRACTIONS} ORDER BY at"
    return [Retraction(*row) for row in index.rows(sql, (id,))]


def successors(index: Index, id: str) -> list[str]:
    sql = "SELECT successor FROM supersessions WHERE memory = ? ORDER BY successor"
    return [successor for (successor,) in index.rows(sql, (id,))]


def mark_revision(index: Index, id: str, flag: Flag) -> int:
    sql = "SELECT max(revision) FROM marks WHERE memory = ? AND flag = ?"
    return index.value(sql, (id, flag)) or 0

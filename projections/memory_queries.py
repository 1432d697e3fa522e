"""Queries about memories."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, get_args

import msgspec

from ledger.database import Row, marks, pages
from ledger.event import is_team
from ledger.kinds import Flag
from projections import authority, match, memory_counts, ratings, sightings
from projections.authority import Author, MemoryChange, State
from projections.index import Index
from projections.memories import Circumstances, facts_of
from projections.text_search import TextSearch

EVERY_STATE: tuple[State, ...] = get_args(State)

_TITLE_WEIGHT = 3.0
_FEW_TO_SORT = 5_000
_PAGE = 500
_COPIES = "memories AS copy WHERE copy.id = memories.id AND copy.in_team"
_IS_A_REWORDING = "EXISTS (SELECT 1 FROM remarks WHERE remarks.event = memories.event)"
_MEMORY = f"""
SELECT position, id, scope, project, kind, at, state, pinned, done, origin, inferred, source_id,
    agent, session, title, body, event, own,
    ifnull((SELECT group_concat(DISTINCT lower(hex(copy.scope))) FROM {_COPIES}), ''),
    CASE WHEN own THEN '' ELSE (
        SELECT ifnull((
            SELECT name FROM member_names JOIN carried AS namer USING (event)
            WHERE member_names.scope = memories.scope AND invite = x''
            AND namer.seat = carrier.seat
            ORDER BY namer.seq DESC LIMIT 1
        ), lower(hex(substr(carrier.member, 1, 6))))
        FROM carried AS carrier WHERE carrier.event = memories.event
    ) END,
    circumstances,
    ifnull((SELECT group_concat(verdict) FROM {ratings.STANDING.format("memories.id")}), ''),
    archived, stated, tentative AND NOT {sightings.IS_CONFIRMED}, general
FROM memories
"""
_CIRCUMSTANCES = msgspec.msgpack.Decoder(Circumstances)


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
    own: bool = True
    """False for a teammate's."""
    pool_list: str = ""
    teammate: str = ""
    """The name of whoever shared it, or the start of their ID."""
    packed_circumstances: bytes = msgspec.msgpack.encode(Circumstances())
    verdicts: str = ""
    """The memory's ratings, with commas between them."""
    archived: bool = False
    stated: bool = False
    tentative: bool = False
    """Whether it was saved as tentative, and has been neither seen again nor confirmed."""
    general: bool = False

    @property
    def is_instruction(self) -> bool:
        """Whether the memory is a rule that its owner gave, and no inference or other's claim."""
        return bool(self.kind == "preference" and self.own and self.stated and not self.tentative)

    @property
    def is_quotation(self) -> bool:
        """Whether the memory is a person's remark, which the rules quote and take for no rule."""
        return bool(
            self.kind == "preference" and self.origin == "rules" and self.own and not self.stated
        )

    @property
    def circumstances(self) -> Circumstances:
        return _CIRCUMSTANCES.decode(self.packed_circumstances)

    @property
    def pools(self) -> list[bytes]:
        """The teams' pools that hold the memory, or will after a sync. This row's own is first."""
        pools = (bytes.fromhex(pool) for pool in self.pool_list.split(",") if pool)
        return sorted(pools, key=lambda pool: (pool != self.scope, pool))


class MemoryFilter(msgspec.Struct, frozen=True, kw_only=True):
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
    """Leaves out todos that are done and, unless `archived_too`, what is archived."""
    archived_too: bool = False
    pool: bytes | None = None
    unshared: bool = False
    learned_here: bool = False
    """Leaves out imported memories, and new wordings of earlier ones."""
    unreviewed: bool = False
    """Leaves out what the owner has written, imported, pinned or confirmed."""
    trusted: tuple[str, ...] | None = None
    """Leaves out teammates' memories, unless their pool's ID starts with one of these."""
    let_in: tuple[int, ...] = ()
    kept_out: tuple[int, ...] = ()
    """Positions to include and to exclude, whatever `states`, `pinned` and `unfinished` say."""

    def sql(self) -> tuple[str, list[Any]]:
        standing, values = self._standing()
        conditions = [standing]
        if self.unshared:
            conditions.append(f"NOT EXISTS (SELECT 1 FROM {_COPIES})")
        if self.learned_here:
            conditions.append(f"origin != 'import' AND NOT {_IS_A_REWORDING}")
        if self.unreviewed:
            conditions.append(
                f"origin NOT IN ('person', 'import') AND NOT pinned AND NOT {sightings.IS_REVIEWED}"
            )
        if self.trusted is not None:
            # The row that is shown may be another pool's copy of the same words.
            listed = (
                " OR ".join(["instr(hex(copy.scope), upper(?)) = 1"] * len(self.trusted)) or "0"
            )
            conditions.append(
                f"""(own OR EXISTS (SELECT 1 FROM {_COPIES} AND ({listed})
                    AND (copy.title, copy.body) = (memories.title, memories.body)))"""
            )
            values += self.trusted
        lists = {"project": self.projects, "kind": self.kinds or None}
        # A session's own index is far narrower than the planner takes it to be.
        unindexed = "+" if self.session else ""
        for column, allowed in lists.items():
            if allowed is not None:
                conditions.append(f"{unindexed}memories.{column} IN ({marks(allowed)})")
                values += allowed
        for condition, value in (
            ("at >= ?", self.since),
            ("at < ?", self.until),
            ("agent = ?", self.agent),
            (f"EXISTS (SELECT 1 FROM {_COPIES} AND copy.scope = ?)", self.pool),
            ("session = ? AND session != ''", self.session),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        return " AND ".join(conditions), values

    def _standing(self) -> tuple[str, list[Any]]:
        sql = f"memories.state IN ({marks(self.states)})"
        if self.pinned:
            sql += " AND pinned"
        if self.unfinished:
            sql += " AND done = 0" if self.archived_too else " AND done = 0 AND archived = 0"
        if not (self.let_in or self.kept_out):
            return sql, [*self.states]
        listed = "memories.position IN (SELECT value FROM json_each(?))"
        exceptions = [json.dumps(self.kept_out), json.dumps(self.let_in)]
        return f"({sql} AND NOT {listed} OR {listed})", [*self.states, *exceptions]


class Retraction(msgspec.Struct, frozen=True):
    event: bytes
    at: int
    reason: str


class MemoryRecord(msgspec.Struct, frozen=True):
    """Every copy of one memory, and every change that was made to it."""

    copies: list[Author]
    remarks: list[MemoryChange]

    @property
    def shown(self) -> Author | None:
        return authority.shown(self.copies, self.remarks) if self.copies else None

    def copy_in(self, pool: bytes) -> Author | None:
        return authority.firsts(self.copies).get(pool)

    def said_in(self, pool: bytes) -> list[MemoryChange]:
        """Return the changes made in this pool, which its other members see."""
        return [remark for remark in self.remarks if remark.author.scope == pool]


def select(index: Index, rest: str, values: Sequence[Any]) -> list[Memory]:
    return [Memory(*row) for row in index.rows(f"{_MEMORY} {rest}", values)]


def starting_with(
    index: Index, prefix: str, projects: Sequence[str] | None, limit: int
) -> list[Memory]:
    where = "1" if projects is None else f"+project IN ({marks(projects)})"
    rest = f"WHERE id >= ?1 AND id < ?1 || '~' AND state != 'shadowed' AND {where}"
    return select(index, f"{rest} ORDER BY id LIMIT ?", (prefix, *(projects or ()), limit))


def short_id(index: Index, id: str) -> str:
    """The shortest start of an ID, of four letters or more, that no other ID has."""
    (neighbours,) = index.rows(
        """SELECT (SELECT max(id) FROM memories WHERE id < ?1),
                  (SELECT min(id) FROM memories WHERE id > ?1)""",
        (id,),
    )
    starts = (id[:length] for length in range(len("mem_") + 4, len(id)))
    others = [other for other in neighbours if other]
    return next((start for start in starts if not any(o.startswith(start) for o in others)), id)


def get(index: Index, id: str) -> Memory | None:
    return next(iter(select(index, "WHERE id = ? AND state != 'shadowed'", (id,))), None)


def lacking(index: Index, ids: Collection[str]) -> set[str]:
    """Return those of the IDs that no memory has."""
    sql = """SELECT value FROM json_each(?) WHERE NOT EXISTS (
                 SELECT 1 FROM memories WHERE memories.id = value AND state != 'shadowed')"""
    return {id for (id,) in index.rows(sql, (json.dumps([*ids]),))}


def at_positions(index: Index, positions: Collection[int]) -> list[Memory]:
    rest = "WHERE position IN (SELECT value FROM json_each(?))"
    return select(index, rest, (json.dumps([*positions]),))


def _in_order(index: Index, rows: Sequence[Row]) -> list[Memory]:
    """Return the memories at the rows' positions, in the rows' order, less any erased since."""
    found = {memory.position: memory for memory in at_positions(index, [p for (p,) in rows])}
    return [found[position] for (position,) in rows if position in found]


def newest(index: Index, only: MemoryFilter, limit: int, offset: int = 0) -> list[Memory]:
    """Return the memories that pass the filter, newest first. A `limit` of -1 gives all."""
    where, values = only.sql()
    order = "ORDER BY at DESC, position DESC LIMIT ? OFFSET ?"
    return select(index, f"WHERE {where} {order}", [*values, limit, offset])


def each(index: Index, only: MemoryFilter, *, oldest_first: bool = False) -> Iterator[Memory]:
    """Yield what `newest` returns, a page at a time, so that memory stays flat in a large store."""
    where, values = only.sql()
    order = "at, position" if oldest_first else "at DESC, position DESC"
    rows = index.rows(f"SELECT position FROM memories WHERE {where} ORDER BY {order}", values)
    for page in pages(rows, _PAGE):
        yield from _in_order(index, page)


def latest(index: Index, only: MemoryFilter, limit: int, offset: int = 0) -> list[Memory]:
    """Return a short page of the newest memories, reading only the end of each project's list."""
    if only.projects is None:
        only = msgspec.structs.replace(only, projects=tuple(memory_counts.projects(index)))
    where, values = only.sql()
    counts = memory_counts.by_kind(index, only.projects, only.states)
    are_few = sum(counts[kind] for kind in only.kinds or counts) < _FEW_TO_SORT
    way = "pinned" if only.pinned else "by_kind" if are_few else "by_time"
    rows = index.rows(
        f"""SELECT position FROM memories INDEXED BY memories_{way}
            WHERE {where} ORDER BY at DESC, position DESC LIMIT ? OFFSET ?""",
        [*values, limit, offset],
    )
    return _in_order(index, rows)


def most_seen(index: Index, only: MemoryFilter, limit: int) -> list[Memory]:
    """The memories that sessions have shown again most often."""
    where, values = only.sql()
    rows = index.rows(
        f"""SELECT position
            FROM (SELECT memory, count(*) AS times FROM sightings GROUP BY memory)
            CROSS JOIN memories INDEXED BY memories_by_id ON id = memory
            WHERE {where} ORDER BY times DESC, position DESC LIMIT ?""",
        [*values, limit],
    )
    return at_positions(index, [position for (position,) in rows])


def newest_general(index: Index, only: MemoryFilter, limit: int) -> list[Memory]:
    where, values = only.sql()
    rest = f"INDEXED BY memories_general WHERE general AND {where} ORDER BY at DESC LIMIT ?"
    return select(index, rest, [*values, limit])


def stored_after(index: Index, position: int, only: MemoryFilter, limit: int) -> list[Memory]:
    """The last memories that the ledger gained after this position, whatever their dates."""
    where, values = only.sql()
    rest = f"NOT INDEXED WHERE position > ? AND {where} ORDER BY position DESC LIMIT ?"
    return select(index, rest, [position, *values, limit])


def around(
    index: Index, anchor: Memory, only: MemoryFilter, before: int, after: int
) -> list[Memory]:
    """The anchor and its neighbours in time, oldest first."""
    where, values = only.sql()
    values += [anchor.at, anchor.position]
    side = "WHERE {0} AND (at, position) {1} (?, ?) ORDER BY at {2}, position {2} LIMIT ?"
    earlier = select(index, side.format(where, "<", "DESC"), [*values, before])
    later = select(index, side.format(where, ">", "ASC"), [*values, after])
    return [*reversed(earlier), anchor, *later]


def count_by_kind(index: Index, only: MemoryFilter) -> dict[str, int]:
    where, values = only.sql()
    return dict(index.rows(f"SELECT kind, count(*) FROM memories WHERE {where} GROUP BY 1", values))


def count_rows(index: Index, through: int = 1 << 62) -> int:
    """Count the rows of `memories` up to a position, in every state and project."""
    sql = "SELECT count(*) FROM memories INDEXED BY memories_by_time WHERE position <= ?"
    return int(index.value(sql, (through,)))


def search(
    index: Index, expression: str, only: MemoryFilter, limit: int, offset: int = 0
) -> list[tuple[Memory, float]]:
    """Return the memories that match best, with their BM25 scores, where higher is better."""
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


def some_matching(index: Index, expression: str, only: MemoryFilter, limit: int) -> list[Memory]:
    """Return some matching memories, unranked, so that a common word costs no more than a rare."""
    where, values = only.sql()
    rows = index.rows(
        f"""SELECT position FROM memory_text CROSS JOIN memories ON position = memory_text.rowid
            WHERE memory_text MATCH ? AND {where} LIMIT ?""",
        [match.within(expression, only.projects), *values, limit],
    )
    return at_positions(index, [position for (position,) in rows])


def containing(
    index: Index, text: str, only: MemoryFilter, limit: int, offset: int
) -> list[Memory]:
    """Return memories that contain a text such as `=>`, which the text index cannot hold."""
    where, values = only.sql()
    rest = f"WHERE {where} AND instr(title || ' ' || body, ?) ORDER BY at DESC LIMIT ? OFFSET ?"
    return select(index, rest, [*values, text, limit, offset])


def text_search(index: Index, only: MemoryFilter) -> TextSearch:
    where, values = only.sql()
    return TextSearch(
        index=index,
        table="memory_text",
        weights=f"{_TITLE_WEIGHT}, 1, 0",
        joins="CROSS JOIN memories ON position = found",
        where=where,
        values=values,
    )


def listed_positions(index: Index, only: MemoryFilter) -> str | None:
    """Return the positions of the memories that pass the filter, with commas between them."""
    where, values = only.sql()
    sql = f"SELECT group_concat(position) FROM memories WHERE {where}"
    listed: str | None = index.value(sql, values)
    return listed


def listed_matches(index: Index, expression: str, after: int) -> str | None:
    """Return the positions past `after` of matching memories, in order and comma-separated."""
    sql = "SELECT group_concat(rowid) FROM memory_text WHERE memory_text MATCH ? AND rowid > ?"
    listed: str | None = index.value(sql, (expression, after))
    return listed


def mean_length(index: Index, positions: Sequence[int], longest: int) -> float:
    sql = f"""SELECT avg(min(length(title) + length(body), ?)) FROM memories
              WHERE position IN ({marks(positions)})"""
    return float(index.value(sql, (longest, *positions)) or 0)


def times_between(index: Index, after: int, through: int) -> list[tuple[int, int]]:
    """The time and position of each memory in this stretch of the ledger, whatever its state."""
    sql = "SELECT at, position FROM memories WHERE position > ? AND position <= ?"
    return index.rows(sql, (after, through))


def rivals(index: Index, memory: Memory) -> list[Memory]:
    """Return other current corrections of the memory that this one corrects. Devices may race."""
    rest = """WHERE state = 'current' AND id != ?1 AND id IN (
                  SELECT theirs.detail
                  FROM remarks AS ours JOIN remarks AS theirs USING (memory, verb)
                  WHERE ours.event = ?2 AND verb = 'superseded'
              ) ORDER BY at DESC, id"""
    return select(index, rest, (memory.id, memory.event))


def corrections(index: Index, memory: Memory) -> list[Memory]:
    """Return the current corrections that stand beside a shared memory, newest first.

    A teammate's correction never replaces its owner's original, and a writer's replaces no copy.
    """
    if not (memory.pool_list and memory.state == "current"):
        return []
    rest = """WHERE state = 'current' AND id != ?1 AND id IN (
                  WITH RECURSIVE later(id) AS (
                      SELECT ?1 UNION SELECT detail FROM later JOIN remarks ON memory = later.id
                      WHERE verb = 'superseded'
                  ) SELECT id FROM later
              ) ORDER BY at DESC, id"""
    return select(index, rest, (memory.id,))


def record_of(index: Index, id: str) -> MemoryRecord:
    return MemoryRecord(*facts_of(index.rows, id))


def retractions(index: Index, id: str) -> list[Retraction]:
    """Return the retractions that hide a memory on this device."""
    record = record_of(index, id)
    standing = authority.retractions(record.shown, record.remarks) if record.shown else []
    return [Retraction(remark.author.event, remark.at, str(remark.detail)) for remark in standing]


def last_retracted(index: Index, only: MemoryFilter, reason: str, limit: int) -> list[Memory]:
    """Return the memories that were retracted for a reason, the latest first."""
    where, values = only.sql()
    rows = index.rows(
        f"""SELECT position FROM (
                SELECT memory, max(position) AS last FROM remarks
                WHERE verb = 'retracted' AND detail = ? GROUP BY memory
            ) CROSS JOIN memories INDEXED BY memories_by_id ON id = memory
            WHERE {where} ORDER BY last DESC LIMIT ?""",
        [reason, *values, limit],
    )
    return _in_order(index, rows)


def successors(index: Index, id: str) -> list[str]:
    record = record_of(index, id)
    return authority.successors(record.shown, record.remarks) if record.shown else []


def objections(index: Index, id: str) -> list[str]:
    """Return the IDs of teammates' corrections that are shown beside a memory."""
    record = record_of(index, id)
    return authority.objections(record.shown, record.remarks) if record.shown else []


def mark_revision(index: Index, id: str, flag: Flag) -> int:
    own = (remark for remark in record_of(index, id).remarks if not is_team(remark.author.scope))
    return max((remark.revision for remark in own if remark.verb == flag), default=0)

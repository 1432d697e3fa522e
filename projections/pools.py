"""Teams as events tell of them: memberships, bindings, names, and who carried each event."""

from collections.abc import Sequence

import msgspec

from ledger.database import Database, marks
from ledger.event import Event, is_team
from ledger.kinds import (
    Carried,
    DeviceNamed,
    MemberNamed,
    MemoryOffered,
    PoolBound,
    PoolJoined,
    PoolNamed,
)
from projections.reader import IndexReader

LONGEST_NAME = 64

# An event is carried again after a fork, and then its later place holds.
SCHEMA = """
CREATE TABLE carried (
    event BLOB PRIMARY KEY, seq INTEGER, member BLOB, seat BLOB, device BLOB, admin INTEGER
) WITHOUT ROWID;
CREATE INDEX carried_by_device ON carried (device);
CREATE TABLE own_devices (position INTEGER PRIMARY KEY, device BLOB);
CREATE TABLE memberships (
    position INTEGER PRIMARY KEY, event BLOB, pool BLOB, relay TEXT, pin BLOB, since INTEGER,
    member_name TEXT, has_left INTEGER, revision INTEGER
);
CREATE TABLE bindings (
    position INTEGER PRIMARY KEY, event BLOB, project TEXT, pool BLOB, kinds TEXT, review INTEGER,
    at INTEGER, revision INTEGER
);
CREATE TABLE pool_names (
    position INTEGER PRIMARY KEY, event BLOB, pool BLOB, name TEXT
);
CREATE TABLE member_names (
    position INTEGER PRIMARY KEY, event BLOB, pool BLOB, name TEXT, invite BLOB
);
CREATE TABLE offers (position INTEGER PRIMARY KEY, memory TEXT, pool BLOB, decided INTEGER);
CREATE INDEX offers_by_memory ON offers (memory)
"""
_KINDS = frozenset(
    body.KIND
    for body in (Carried, DeviceNamed, MemberNamed, MemoryOffered, PoolBound, PoolJoined, PoolNamed)
)


class Membership(msgspec.Struct, frozen=True):
    pool: bytes
    relay: str
    pin: bytes | None
    since: int
    member_name: str
    has_left: bool
    revision: int


class Binding(msgspec.Struct, frozen=True):
    project: str
    pool: bytes
    kinds: tuple[str, ...]
    """Empty if the project was unbound."""
    review: bool
    at: int
    revision: int


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if event.header.kind in _KINDS:
            _insert(file, event)


def forget(file: Database, events: Sequence[Event]) -> None:
    positions = [(event.position,) for event in events if event.header.kind in _KINDS]
    for table in ("own_devices", "bindings", "pool_names", "member_names", "offers"):
        file.execute_many(f"DELETE FROM {table} WHERE position = ?", positions)


def _insert(file: Database, event: Event) -> None:
    def add(table: str, *values: object) -> None:
        file.execute(f"INSERT INTO {table} VALUES (?, {marks(values)})", (event.position, *values))

    scope = event.header.scope
    match body := event.body:
        case Carried():
            rows = map(msgspec.structs.astuple, body.events)
            file.execute_many("INSERT OR REPLACE INTO carried VALUES (?, ?, ?, ?, ?, ?)", rows)
        case DeviceNamed():
            add("own_devices", body.device)
        case PoolJoined() if len(body.pool) == len(scope) and is_team(body.pool):
            add("memberships", event.id, *msgspec.structs.astuple(body))
        case PoolBound():
            terms = (" ".join(body.kinds), body.review, event.header.at, body.revision)
            add("bindings", event.id, body.project, body.pool, *terms)
        case PoolNamed() if is_name(body.name):
            add("pool_names", event.id, scope, body.name)
        case MemberNamed() if is_name(body.name):
            add("member_names", event.id, scope, body.name, body.invite)
        case MemoryOffered():
            add("offers", body.memory, body.pool, body.decided)


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def memberships(index: IndexReader) -> list[Membership]:
    """The latest word of each team that was ever joined. Of two at once, leaving loses."""
    rows = index.rows(
        """SELECT pool, relay, pin, since, member_name, has_left, revision FROM memberships
           ORDER BY revision, has_left DESC, since, event"""
    )
    latest = {row[0]: Membership(*row) for row in rows}
    return [latest[pool] for pool in sorted(latest)]


def binding(index: IndexReader, projects: Sequence[str]) -> Binding | None:
    """The latest word for any of these records of one project. Of two at once, the warier holds."""
    for project, pool, kinds, review, at, revision in index.rows(
        f"""SELECT project, pool, kinds, review, at, revision FROM bindings
            WHERE project IN ({marks(projects)})
            ORDER BY revision DESC, kinds != '', review DESC, event LIMIT 1""",
        projects,
    ):
        return Binding(project, pool, tuple(kinds.split()), bool(review), at, revision)
    return None


def bound_projects(index: IndexReader) -> list[str]:
    """Those that were ever bound. `binding` says which still are."""
    return [project for (project,) in index.rows("SELECT DISTINCT project FROM bindings")]


def name_of(index: IndexReader, pool: bytes) -> str:
    """An admin's latest. One that has no place in the chain yet is our own."""
    sql = """SELECT name FROM pool_names LEFT JOIN carried USING (event)
             WHERE pool = ? AND admin IS NOT 0 ORDER BY seq DESC NULLS FIRST LIMIT 1"""
    return index.value(sql, (pool,)) or ""


def member_names(index: IndexReader, pool: bytes) -> dict[bytes | None, str]:
    """What members call themselves, by seat. None is our own name, before it is sent."""
    sql = """SELECT seat, name FROM member_names LEFT JOIN carried USING (event)
             WHERE pool = ? AND invite = x'' ORDER BY seq"""
    return dict(index.rows(sql, (pool,)))


def invitee_names(index: IndexReader, pool: bytes) -> dict[bytes, str]:
    """What admins called those whom they invited, by the invite's key."""
    sql = """SELECT invite, name FROM member_names JOIN carried USING (event)
             WHERE pool = ? AND invite != x'' AND admin ORDER BY seq"""
    return dict(index.rows(sql, (pool,)))


def is_ours(index: IndexReader, event: bytes) -> bool:
    """Whether one of our devices carried it. A matching member ID would not show that."""
    sql = "SELECT 1 FROM carried JOIN own_devices USING (device) WHERE event = ?"
    return bool(index.value(sql, (event,)))


def offered(index: IndexReader, pool: bytes) -> list[str]:
    """The IDs of the memories that were held for approval and not decided on, oldest first."""
    sql = """SELECT memory FROM offers WHERE pool = ?
             GROUP BY memory HAVING NOT max(decided) ORDER BY min(position)"""
    return [memory for (memory,) in index.rows(sql, (pool,))]


def offered_to(index: IndexReader, memory: str) -> list[bytes]:
    sql = "SELECT pool FROM offers WHERE memory = ? GROUP BY pool HAVING NOT max(decided)"
    return [pool for (pool,) in index.rows(sql, (memory,))]

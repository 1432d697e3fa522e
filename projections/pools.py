"""What events say of teams: memberships, bindings, names, and who carried each event."""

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
    PoolInjected,
    PoolJoined,
    PoolNamed,
)
from projections.event_table import EventTable
from projections.reader import IndexReader, RefreshableIndex

LONGEST_NAME = 64

# An event is carried again after a fork, and then its later place holds.
SCHEMA = """
CREATE TABLE carried (
    event BLOB PRIMARY KEY, seq INTEGER, member BLOB, seat BLOB, device BLOB, admin INTEGER
) WITHOUT ROWID;
CREATE INDEX carried_by_device ON carried (device)
"""
_OWN_DEVICES = EventTable("own_devices", [DeviceNamed], "device BLOB, name TEXT")
_INJECTION_CHOICES = EventTable(
    "injection_choices", [PoolInjected], "event BLOB, pool BLOB, injected INTEGER, revision INTEGER"
)
TABLES = (
    _OWN_DEVICES,
    _INJECTION_CHOICES,
    EventTable(
        "memberships",
        [PoolJoined],
        """event BLOB, pool BLOB, relay TEXT, pin BLOB, since INTEGER, member_name TEXT,
           has_left INTEGER, revision INTEGER""",
        has_left=lambda body: body.left,
        only=lambda event, body: len(body.pool) == len(event.header.scope) and is_team(body.pool),
    ),
    EventTable(
        "bindings",
        [PoolBound],
        """event BLOB, at INTEGER, project TEXT, pool BLOB, kinds TEXT, review INTEGER,
           revision INTEGER""",
        kinds=lambda body: " ".join(body.kinds),
    ),
    EventTable(
        "pool_names",
        [PoolNamed],
        "event BLOB, scope BLOB, name TEXT",
        only=lambda _, body: is_name(body.name),
    ),
    EventTable(
        "member_names",
        [MemberNamed],
        "event BLOB, scope BLOB, name TEXT, invite BLOB",
        only=lambda _, body: is_name(body.name),
    ),
    EventTable(
        "offers", [MemoryOffered], "memory TEXT, pool BLOB, decided INTEGER", indexed="memory"
    ),
)


class Membership(msgspec.Struct, frozen=True):
    pool: bytes
    relay: str
    pin: bytes | None
    since: int
    member_name: str
    has_left: bool
    revision: int

    @property
    def by_token(self) -> bool:
        """Whether the pool was only pulled with a token. Joining it later outranks that."""
        return self.revision == 0


class Binding(msgspec.Struct, frozen=True):
    project: str
    pool: bytes
    kinds: tuple[str, ...]
    """Empty if the project was unbound."""
    review: bool
    at: int
    revision: int


class InjectionChoice(msgspec.Struct, frozen=True):
    event: bytes
    injected: bool
    revision: int


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(event.body, Carried):
            rows = map(msgspec.structs.astuple, event.body.events)
            file.execute_many("INSERT OR REPLACE INTO carried VALUES (?, ?, ?, ?, ?, ?)", rows)


def forget(file: Database, events: Sequence[Event]) -> None:
    """Do nothing, since a `Carried` event is never erased."""


def device_names(index: RefreshableIndex) -> dict[bytes, str]:
    """Return the names of the person's own devices, by their keys."""
    rows = _OWN_DEVICES.select(index, "device, name")
    named = sorted((device, name[:LONGEST_NAME]) for device, name in rows)
    return {device: name for device, name in named if name.isprintable()}


def is_name(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and name.isprintable()


def memberships(index: IndexReader) -> list[Membership]:
    """Return the latest membership of each team ever joined. Of two made at once, leaving loses."""
    rows = index.rows(
        """SELECT pool, relay, pin, since, member_name, has_left, revision FROM memberships
           ORDER BY revision, has_left DESC, since, event"""
    )
    latest = {row[0]: Membership(*row) for row in rows}
    return [latest[pool] for pool in sorted(latest)]


def binding(index: IndexReader, projects: Sequence[str]) -> Binding | None:
    """Return a project's latest binding to a pool. Of two made at once, the stricter holds."""
    for project, pool, kinds, review, at, revision in index.rows(
        f"""SELECT project, pool, kinds, review, at, revision FROM bindings
            WHERE project IN ({marks(projects)})
            ORDER BY revision DESC, kinds != '', review DESC, event LIMIT 1""",
        projects,
    ):
        return Binding(project, pool, tuple(kinds.split()), bool(review), at, revision)
    return None


def injection_choices(index: RefreshableIndex) -> dict[bytes, InjectionChoice]:
    """Return the latest choice for each team's pool. Of two made at once, injecting loses."""
    rows = _INJECTION_CHOICES.select(index, "revision, NOT injected, event, pool")
    return {
        pool: InjectionChoice(event, not is_off, revision)
        for revision, is_off, event, pool in sorted(rows)
    }


def bound_projects(index: IndexReader) -> list[str]:
    """Return the projects that were ever bound to a pool. `binding` says which still are."""
    return [project for (project,) in index.rows("SELECT DISTINCT project FROM bindings")]


def name_of(index: IndexReader, pool: bytes) -> str:
    """Return the latest name that an admin gave a pool, or our own if that is not yet sent."""
    sql = """SELECT name FROM pool_names LEFT JOIN carried USING (event)
             WHERE scope = ? AND admin IS NOT 0 ORDER BY seq DESC NULLS FIRST LIMIT 1"""
    return index.value(sql, (pool,)) or ""


def member_names(index: IndexReader, pool: bytes) -> dict[bytes | None, str]:
    """Return members' own names by seat. The key None has our name, before it is sent."""
    sql = """SELECT seat, name FROM member_names LEFT JOIN carried USING (event)
             WHERE scope = ? AND invite = x'' ORDER BY seq"""
    return dict(index.rows(sql, (pool,)))


def invitee_names(index: IndexReader, pool: bytes) -> dict[bytes, str]:
    """Return the names that admins gave to the people they invited, by the invite's key."""
    sql = """SELECT invite, name FROM member_names JOIN carried USING (event)
             WHERE scope = ? AND invite != x'' AND admin ORDER BY seq"""
    return dict(index.rows(sql, (pool,)))


def is_ours(index: IndexReader, event: bytes) -> bool:
    """Whether one of our devices carried the event. A matching member ID would not show that."""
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

"""What a model may read: which sessions are history, what was agreed to, and what is barred."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.database import marks
from ledger.kinds import ExtractionAgreed, ProvidersForbidden, SessionImported, SessionServed
from projections.backlog import PASSES
from projections.event_table import EventTable
from projections.reader import IndexReader
from projections.sessions import key_of

TABLES = (
    EventTable("imports", [SessionImported], "session INTEGER", session=key_of, indexed="session"),
    EventTable(
        "parties", [SessionServed], "session INTEGER, party TEXT", session=key_of, indexed="session"
    ),
    EventTable(
        "agreements",
        [ExtractionAgreed],
        "session INTEGER, through INTEGER, destination TEXT, again INTEGER",
        session=key_of,
        indexed="session",
    ),
    EventTable(
        "forbidden",
        [ProvidersForbidden],
        "project TEXT, kinds TEXT, revision INTEGER",
        kinds=lambda body: " ".join(body.kinds),
    ),
)
_IN_STRETCH = "FROM captures WHERE session = ? AND position > ? AND position <= ?"

OPEN_END = 1 << 62


class Stretch(NamedTuple):
    """The part of a session between two ledger positions."""

    after: int
    through: int = OPEN_END


def unread(index: IndexReader, session: int, as_of: int = OPEN_END) -> list[Stretch]:
    """Return the stretches of a session that were not distilled by `as_of`. The last is open."""
    sql = f"SELECT after, through {PASSES.format('?1')} AND at <= ?2 ORDER BY position"
    left = [Stretch(0)]
    for after, through in index.rows(sql, (session, as_of)):
        start = left[-1].after if after is None else after
        sides = ((Stretch(a, min(b, start)), Stretch(max(a, through), b)) for a, b in left)
        if start < through:
            left = [side for pair in sides for side in pair if side.after < side.through]
    return left


def with_gaps(index: IndexReader) -> list[int]:
    """Return the sessions of which a model has read a later part, and not yet an earlier one."""
    keys = index.rows("SELECT DISTINCT session FROM distillations WHERE after NOTNULL")
    return [
        key for (key,) in keys if any(count_in(index, key, gap) for gap in unread(index, key)[:-1])
    ]


def last_held(index: IndexReader, session: int, stretch: Stretch, destination: str) -> int | None:
    """Return the position of the stretch's last capture that still needs the user's agreement.

    A capture needs it before going to `destination` if it was imported, or is to be read again.
    """
    position: int | None = index.value(
        """SELECT max(position) FROM captures WHERE session = ?1
           AND position > max(?2, (SELECT ifnull(max(through), 0) FROM agreements
                                   WHERE session = ?1 AND destination = ?4))
           AND position <= min(?3, max(
               (SELECT ifnull(max(position), 0) FROM imports WHERE session = ?1),
               (SELECT ifnull(max(through), 0) FROM agreements WHERE session = ?1 AND again)))""",
        (session, *stretch, destination),
    )
    return position


def parties_of(index: IndexReader, session: int) -> set[str]:
    """The parties whose models answered in the session, as far as its transcript told."""
    rows = index.rows("SELECT party FROM parties WHERE session = ?", (session,))
    return {party for (party,) in rows}


def agreed_through(index: IndexReader, session: int) -> int:
    """Return the last position of a session that the user has let a provider read as history."""
    return index.value("SELECT max(through) FROM agreements WHERE session = ?", (session,)) or 0


def is_being_reread(index: IndexReader, session: int) -> bool:
    """Whether the session waits to be read again by a model."""
    through = index.value(
        """SELECT max(through) FROM agreements
           WHERE session = ? AND again AND destination != 'rules'""",
        (session,),
    )
    return bool(through) and unread(index, session)[0].after < through


def was_read_by_a_model(index: IndexReader, session: int) -> bool:
    return bool(index.value(f"SELECT max(by_a_model) {PASSES.format('?1')}", (session,)))


def count_in(index: IndexReader, session: int, stretch: Stretch) -> int:
    return int(index.value(f"SELECT count(*) {_IN_STRETCH}", (session, *stretch)))


def captures_in(index: IndexReader, session: int, stretch: Stretch, limit: int = -1) -> list[int]:
    sql = f"SELECT position {_IN_STRETCH} ORDER BY 1 LIMIT ?"
    return [position for (position,) in index.rows(sql, (session, *stretch, limit))]


def last_spoken(index: IndexReader, session: int, after: int, limit: int) -> list[int]:
    """Return the positions of a session's last prompts and replies past `after`, in order."""
    sql = """SELECT position FROM captures WHERE session = ? AND position > ? AND spoken
             ORDER BY position DESC LIMIT ?"""
    return sorted(position for (position,) in index.rows(sql, (session, after, limit)))


def latest_passes(index: IndexReader, limit: int) -> list[int]:
    """Return the positions of the latest `Distilled` events by a model, newest first."""
    sql = "SELECT position FROM distillations WHERE by_a_model ORDER BY position DESC LIMIT ?"
    return [position for (position,) in index.rows(sql, (limit,))]


def forbidden_in(index: IndexReader, projects: Sequence[str]) -> set[str]:
    """Return the kinds of provider that are forbidden for a project, given all of its IDs.

    The highest revision holds. Of two made at once, both do.
    """
    rows = index.rows(
        f"SELECT revision, kinds FROM forbidden WHERE project IN ({marks(projects)})", projects
    )
    latest = max((revision for revision, _ in rows), default=0)
    return {kind for revision, kinds in rows if revision == latest for kind in kinds.split()}


def forbidding_revision(index: IndexReader) -> int:
    return index.value("SELECT max(revision) FROM forbidden") or 0


def forbidding_projects(index: IndexReader) -> list[str]:
    """Return the IDs of the projects that have ever forbidden a provider."""
    return [project for (project,) in index.rows("SELECT DISTINCT project FROM forbidden")]

"""Accounts of sessions that wait for another session's next prompt."""

from collections.abc import Sequence

from ledger.database import marks
from ledger.kinds import SessionHanded
from projections.event_table import EventTable
from projections.reader import IndexReader

TABLE = EventTable(
    "handoffs",
    [SessionHanded],
    "event BLOB, at INTEGER, to_project TEXT, to_session TEXT, text TEXT",
    indexed="at",
)


def addressed_to(
    index: IndexReader, session: str, projects: Sequence[str], since: int
) -> list[tuple[bytes, str]]:
    """Return the event ID and text of each handoff for this session, oldest first.

    A handoff that names no session is for any that began later in one of these projects.
    """
    return index.rows(
        f"""SELECT event, text FROM handoffs WHERE at >= ?1
            AND (to_session = ?2 OR to_session = '' AND to_project IN ({marks(projects)})
                 AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?2 AND started < at))
            ORDER BY position""",
        (since, session, *projects),
    )

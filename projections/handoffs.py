"""Accounts of sessions that wait for another session's next prompt."""

from collections.abc import Sequence

from ledger.database import Database, marks
from ledger.event import Event
from ledger.kinds import SessionHanded
from projections.reader import IndexReader

SCHEMA = """
CREATE TABLE handoffs (
    position INTEGER PRIMARY KEY, event BLOB, at INTEGER, project TEXT, session TEXT, text TEXT
);
CREATE INDEX handoffs_by_time ON handoffs (at)
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(body := event.body, SessionHanded):
            row = (event.position, event.id, event.header.at, body.to_project, body.to_session)
            file.execute("INSERT INTO handoffs VALUES (?, ?, ?, ?, ?, ?)", (*row, body.text))


def forget(file: Database, events: Sequence[Event]) -> None:
    file.execute_many("DELETE FROM handoffs WHERE position = ?", [(e.position,) for e in events])


def addressed_to(
    index: IndexReader, session: str, projects: Sequence[str], since: int
) -> list[tuple[bytes, str]]:
    """Events' IDs and texts, oldest first: for this session, or for any that is new here."""
    rows = index.rows(
        f"""SELECT event, text FROM handoffs WHERE at >= ?1
            AND (session = ?2 OR session = '' AND project IN ({marks(projects)})
                 AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?2 AND started < at))
            ORDER BY position""",
        (since, session, *projects),
    )
    return [(event, text) for event, text in rows]

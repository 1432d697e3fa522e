"""The sessions in which each memory was seen."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import MemorySeen
from projections.reader import IndexReader

SCHEMA = """
CREATE TABLE sightings (
    position INTEGER PRIMARY KEY, memory TEXT, agent TEXT, session TEXT, at INTEGER
);
CREATE INDEX sightings_by_memory ON sightings (memory, at)
"""

IS_CONFIRMED = """EXISTS (
    SELECT 1 FROM sightings WHERE memory = memories.id
    AND (sightings.session = '' OR sightings.session != memories.session))"""
"""Whether another session, or its owner, has confirmed the row of `memories`."""

# UNION, and not UNION ALL, so that imported corrections which form a circle come to an end.
_WITH_EARLIER_WORDINGS = """
WITH RECURSIVE wordings (latest, id) AS (
    SELECT value, value FROM json_each(?)
    UNION
    SELECT latest, remarks.memory FROM wordings CROSS JOIN memories USING (id)
    CROSS JOIN remarks ON remarks.event = memories.event AND verb = 'superseded'
)
SELECT latest, max(at), agent, session FROM (
    SELECT latest, at, agent, session FROM wordings CROSS JOIN memories USING (id)
    UNION ALL
    SELECT latest, at, agent, session FROM wordings CROSS JOIN sightings ON memory = id
) WHERE session != '' GROUP BY latest, agent, session ORDER BY 2, session
"""


class Sighting(NamedTuple):
    at: int
    agent: str
    session: str


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(body := event.body, MemorySeen):
            row = (event.position, body.memory, body.agent, body.session, event.header.at)
            file.execute("INSERT INTO sightings VALUES (?, ?, ?, ?, ?)", row)


def forget(file: Database, events: Sequence[Event]) -> None:
    positions = [(event.position,) for event in events if isinstance(event.body, MemorySeen)]
    file.execute_many("DELETE FROM sightings WHERE position = ?", positions)


def of(index: IndexReader, ids: Collection[str]) -> dict[str, list[Sighting]]:
    """One sighting for each session that showed a memory or an earlier wording, oldest first."""
    found: dict[str, list[Sighting]] = {}
    for id, *sighting in index.rows(_WITH_EARLIER_WORDINGS, (json.dumps([*ids]),)):
        found.setdefault(id, []).append(Sighting(*sighting))
    return found


def last(index: IndexReader) -> list[tuple[str, int]]:
    """When each memory was last seen again."""
    sql = "SELECT memory, max(at) FROM sightings GROUP BY memory"
    return [(memory, at) for memory, at in index.rows(sql)]


def positions_of(index: IndexReader, memory: str) -> list[int]:
    sql = "SELECT position FROM sightings WHERE memory = ? ORDER BY at"
    return [position for (position,) in index.rows(sql, (memory,))]

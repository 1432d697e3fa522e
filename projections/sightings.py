"""The sessions in which each memory was seen."""

import json
from collections.abc import Collection
from typing import NamedTuple

from ledger.kinds import MemorySeen
from projections.event_table import EventTable
from projections.reader import IndexReader

TABLE = EventTable(
    "sightings",
    [MemorySeen],
    "memory TEXT, agent TEXT, session TEXT, at INTEGER",
    indexed="memory, at",
)

IS_CONFIRMED = """EXISTS (
    SELECT 1 FROM sightings WHERE memory = memories.id
    AND (sightings.session = '' OR sightings.session != memories.session))"""
"""SQL for whether another session, or the owner, has confirmed a row of `memories`."""
IS_REVIEWED = (
    "EXISTS (SELECT 1 FROM sightings WHERE memory = memories.id AND sightings.session = '')"
)
"""SQL for whether the owner has."""

# UNION, and not UNION ALL, so that imported corrections which form a circle come to an end.
_WORDINGS = """
WITH RECURSIVE wordings (latest, id) AS (
    SELECT value, value FROM json_each(?)
    UNION
    SELECT latest, remarks.memory FROM wordings CROSS JOIN memories USING (id)
    CROSS JOIN remarks ON remarks.event = memories.event AND verb = 'superseded'
)"""
_WITH_EARLIER_WORDINGS = f"""{_WORDINGS}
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


def of(index: IndexReader, ids: Collection[str]) -> dict[str, list[Sighting]]:
    """Return the sessions that showed each memory or an earlier wording of it, oldest first."""
    found: dict[str, list[Sighting]] = {}
    for id, *sighting in index.rows(_WITH_EARLIER_WORDINGS, (json.dumps([*ids]),)):
        found.setdefault(id, []).append(Sighting(*sighting))
    return found


def wordings_of(index: IndexReader, id: str) -> list[str]:
    """Return a memory's ID, and those of its earlier wordings."""
    return [id for (id,) in index.rows(f"{_WORDINGS} SELECT id FROM wordings", (json.dumps([id]),))]


def confirmations(index: IndexReader, ids: Collection[str]) -> dict[str, int]:
    """Return the latest time at which the owner confirmed each memory, if they have."""
    sql = """SELECT memory, max(at) FROM sightings
             WHERE memory IN (SELECT value FROM json_each(?)) AND session = '' GROUP BY memory"""
    return dict(index.rows(sql, (json.dumps([*ids]),)))


def last(index: IndexReader) -> list[tuple[str, int]]:
    """Return each memory that was seen again, with the latest time that it was."""
    return index.rows("SELECT memory, max(at) FROM sightings GROUP BY memory")


def positions_of(index: IndexReader, memory: str) -> list[int]:
    sql = "SELECT position FROM sightings WHERE memory = ? ORDER BY at"
    return [position for (position,) in index.rows(sql, (memory,))]

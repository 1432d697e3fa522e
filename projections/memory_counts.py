"""Running counts of memories, so that a total or a chart costs the same in a store of any size.

Triggers on `memories` keep them, whatever changes that table.
"""

from collections import Counter
from collections.abc import Sequence

from ledger.database import Database
from ledger.event import Event
from projections.reader import IndexReader

_DAY = 86_400_000_000


def _adding(row: str, change: int) -> str:
    """A day counts each memory once, though teams hold copies of it."""
    return f"""
    INSERT INTO totals VALUES ({row}.project, {row}.kind, {row}.state, {change})
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;
    INSERT INTO places SELECT {row}.project, {row}.scope, {change}
    WHERE {row}.state = 'current' AND NOT {row}.in_team
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;
    INSERT INTO days SELECT {row}.at / {_DAY}, {row}.kind, {change} WHERE {row}.state != 'shadowed'
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;"""


_TIDY = f"""
    DELETE FROM totals WHERE project = old.project AND memories = 0;
    DELETE FROM places WHERE project = old.project AND memories = 0;
    DELETE FROM days WHERE day = old.at / {_DAY} AND memories = 0;"""

SCHEMA = f"""
CREATE TABLE totals (
    project TEXT, kind TEXT, state TEXT, memories INTEGER, PRIMARY KEY (project, kind, state)
) WITHOUT ROWID;
CREATE TABLE places (
    project TEXT, scope BLOB, memories INTEGER, PRIMARY KEY (project, scope)
) WITHOUT ROWID;
CREATE TABLE days (day INTEGER, kind TEXT, memories INTEGER, PRIMARY KEY (day, kind)) WITHOUT ROWID;
CREATE TRIGGER tally_saved AFTER INSERT ON memories BEGIN {_adding("new", 1)} END;
CREATE TRIGGER tally_erased AFTER DELETE ON memories BEGIN {_adding("old", -1)} {_TIDY} END;
CREATE TRIGGER tally_settled AFTER UPDATE OF state ON memories WHEN old.state != new.state
BEGIN {_adding("new", 1)} {_adding("old", -1)} {_TIDY} END
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    """The triggers have done it."""


def forget(file: Database, events: Sequence[Event]) -> None:
    """The triggers have done it."""


def projects(index: IndexReader) -> list[str]:
    """All that have a memory, in any state."""
    return [project for (project,) in index.rows("SELECT DISTINCT project FROM totals")]


def by_kind(
    index: IndexReader, projects: Sequence[str] | None, states: Sequence[str]
) -> Counter[str]:
    found = Counter[str]()
    for project, kind, state, count in index.rows("SELECT * FROM totals"):
        if state in states and (projects is None or project in projects):
            found[kind] += count
    return found


def by_place(index: IndexReader) -> list[tuple[str, bytes, int]]:
    """How many current memories of our own each project has in each scope."""
    return [(project, scope, count) for project, scope, count in index.rows("SELECT * FROM places")]


def by_day(index: IndexReader, first_day: int) -> list[tuple[int, str, int]]:
    """The day, in UTC and counted from 1970, the kind, and how many were made."""
    rows = index.rows("SELECT * FROM days WHERE day >= ?", (first_day,))
    return [(day, kind, count) for day, kind, count in rows]

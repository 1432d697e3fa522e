"""Running counts of memories, so that a total or a chart costs the same in a store of any size.

Triggers on `memories` keep them, whatever changes that table.
"""

from collections import Counter
from collections.abc import Sequence

from projections.reader import IndexReader

_DAY = 86_400_000_000


def _adding(row: str, change: int) -> str:
    """Return SQL that adds `change` to a row's counts. A day leaves out copies and rewrites."""
    return f"""
    INSERT INTO totals VALUES ({row}.project, {row}.kind, {row}.state, {change})
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;
    INSERT INTO places SELECT {row}.project, {row}.scope, {change}
    WHERE {row}.state = 'current' AND NOT {row}.in_team
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;
    INSERT INTO days SELECT {row}.at / {_DAY}, {row}.kind, {change}
    WHERE {row}.state != 'shadowed' AND NOT {row}.rewrite
    ON CONFLICT DO UPDATE SET memories = memories + excluded.memories;"""


_DROP_ZEROS = f"""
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
CREATE TRIGGER tally_erased AFTER DELETE ON memories
BEGIN {_adding("old", -1)} {_DROP_ZEROS} END;
CREATE TRIGGER tally_settled AFTER UPDATE OF state ON memories WHEN old.state != new.state
BEGIN {_adding("new", 1)} {_adding("old", -1)} {_DROP_ZEROS} END
"""


def projects(index: IndexReader) -> list[str]:
    """Return the IDs of the projects that have a memory, in any state."""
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
    """Count our own current memories by project and scope."""
    return index.rows("SELECT * FROM places")


def by_day(index: IndexReader, first_day: int) -> list[tuple[int, str, int]]:
    """Count the memories made by day, in UTC and numbered from 1970, and by kind.

    A memory that supersedes another, as a correction or a merge does, is not a new one.
    """
    return index.rows("SELECT * FROM days WHERE day >= ?", (first_day,))

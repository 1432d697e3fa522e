"""What agents and people said of the memories that they were given."""

from collections.abc import Sequence

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import MemoryRated, Verdict
from projections.reader import IndexReader

SCHEMA = """
CREATE TABLE ratings (
    position INTEGER PRIMARY KEY, memory TEXT, verdict TEXT, revision INTEGER, at INTEGER
);
CREATE INDEX ratings_by_memory ON ratings (memory, revision)
"""

STANDING = """ratings WHERE memory = {0}
    AND revision = (SELECT max(revision) FROM ratings WHERE memory = {0})"""
"""The ratings that count, of the memory whose ID is filled in."""


def apply(file: Database, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(body := event.body, MemoryRated):
            row = (event.position, body.memory, body.verdict, body.revision, event.header.at)
            file.execute("INSERT INTO ratings VALUES (?, ?, ?, ?, ?)", row)


def forget(file: Database, events: Sequence[Event]) -> None:
    file.execute_many("DELETE FROM ratings WHERE position = ?", [(e.position,) for e in events])


def revision(index: IndexReader, memory: str) -> int:
    return index.value("SELECT max(revision) FROM ratings WHERE memory = ?", (memory,)) or 0


def last_praise(index: IndexReader) -> list[tuple[str, int]]:
    """When each memory was last called useful."""
    sql = "SELECT memory, max(at) FROM ratings WHERE verdict = 'useful' GROUP BY memory"
    return [(memory, at) for memory, at in index.rows(sql)]


def by_day(index: IndexReader, since: int) -> list[tuple[int, str, int]]:
    """The day, in UTC and counted from 1970, the verdict, and how often it was given."""
    sql = """SELECT at / 86400000000, verdict, count(*) FROM ratings
             WHERE at >= ? AND verdict NOTNULL GROUP BY 1, 2"""
    return [(day, verdict, count) for day, verdict, count in index.rows(sql, (since,))]


def latest(index: IndexReader, memory: str) -> tuple[Verdict | None, int]:
    """The last verdict that counts, and its time."""
    sql = f"SELECT verdict, at FROM {STANDING.format('?1')} AND verdict NOTNULL ORDER BY at DESC"
    rows = index.rows(f"{sql} LIMIT 1", (memory,))
    return (rows[0][0], rows[0][1]) if rows else (None, 0)

"""The ratings that agents and people gave to memories."""

from ledger.kinds import MemoryRated, Verdict
from projections.event_table import EventTable
from projections.reader import IndexReader

TABLE = EventTable(
    "ratings",
    [MemoryRated],
    "memory TEXT, verdict TEXT, revision INTEGER, at INTEGER",
    indexed="memory, revision",
)

STANDING = """ratings WHERE memory = {0}
    AND revision = (SELECT max(revision) FROM ratings WHERE memory = {0})"""
"""SQL for the ratings that count of one memory, whose ID is to be filled in."""


def revision(index: IndexReader, memory: str) -> int:
    return index.value("SELECT max(revision) FROM ratings WHERE memory = ?", (memory,)) or 0


def last_useful(index: IndexReader) -> list[tuple[str, int]]:
    """Return each memory that was rated useful, with the latest time that it was."""
    sql = "SELECT memory, max(at) FROM ratings WHERE verdict = 'useful' GROUP BY memory"
    return index.rows(sql)


def by_day(index: IndexReader, since: int) -> list[tuple[int, str, int]]:
    """Count the ratings by day, in UTC and numbered from 1970, and by verdict."""
    sql = """SELECT at / 86400000000, verdict, count(*) FROM ratings
             WHERE at >= ? AND verdict NOTNULL GROUP BY 1, 2"""
    return index.rows(sql, (since,))


def latest(index: IndexReader, memory: str) -> tuple[Verdict | None, int]:
    """Return a memory's latest verdict that counts, and its time."""
    sql = f"SELECT verdict, at FROM {STANDING.format('?1')} AND verdict NOTNULL ORDER BY at DESC"
    rows = index.rows(f"{sql} LIMIT 1", (memory,))
    return rows[0] if rows else (None, 0)

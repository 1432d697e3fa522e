"""Queries about which captures retention may remove, and which it has removed."""

import json
from collections.abc import Collection, Sequence

from ledger.database import marks
from projections.backlog import PASSES
from projections.extraction import unread
from projections.index import Index

# A pass of the rules that wrote no summary is not the last: the summary reads those turns again.
_COVERED = f"(SELECT ifnull(max(through), 0) {PASSES} AND summarised AND at <= ?1)"


def expired_sessions(index: Index, cutoff: int) -> list[int]:
    """Return the sessions with captures that keep their text and were distilled by `cutoff`."""
    sql = f"""SELECT key FROM sessions
              WHERE captures > (SELECT total(count) FROM prunings WHERE session = key)
              AND EXISTS (SELECT 1 FROM captures WHERE session = key AND NOT removed
                          AND position <= {_COVERED.format("key")})
              ORDER BY last_position"""
    return [key for (key,) in index.rows(sql, (cutoff,))]


def expired_captures(index: Index, key: int, cutoff: int, after: int, limit: int) -> list[int]:
    sql = f"""SELECT position FROM captures WHERE session = ?2 AND NOT removed
              AND position > ?3 AND position <= {_COVERED.format("?2")}
              AND NOT EXISTS (SELECT 1 FROM json_each(?5)
                              WHERE position > value ->> 0 AND position <= value ->> 1)
              ORDER BY 1 LIMIT ?4"""
    gaps = json.dumps(unread(index, key, cutoff)[:-1])
    return [position for (position,) in index.rows(sql, (cutoff, key, after, limit, gaps))]


def removed_among(index: Index, positions: Collection[int]) -> dict[int, int]:
    """Map each of these captures that retention removed to the position of its `Pruned` event."""
    sql = """SELECT position, removed FROM captures
             WHERE removed AND position IN (SELECT value FROM json_each(?))"""
    return dict(index.rows(sql, (json.dumps([*positions]),)))


def count_removed(index: Index, keys: Sequence[int] | None = None) -> int:
    """Count the captures that retention has removed from these sessions, or from all."""
    only = "" if keys is None else f"WHERE session IN ({marks(keys)})"
    return int(index.value(f"SELECT total(count) FROM prunings {only}", keys or ()))


def latest_note(index: Index, key: int | None = None) -> int:
    """Return the position of the latest `Pruned` event of this session or of any, or 0."""
    only, values = ("", ()) if key is None else ("WHERE session = ?", (key,))
    return index.value(f"SELECT max(position) FROM prunings {only}", values) or 0


def was_confided(index: Index, agent: str, id: str) -> bool:
    """Whether a removed prompt of this session asked for privacy."""
    sql = """SELECT 1 FROM sessions JOIN prunings ON session = key
             WHERE id = ? AND agent = ? AND confided"""
    return bool(index.value(sql, (id, agent)))

"""Queries about the copies of memories that are in teams' pools."""

from ledger.database import marks
from projections.index import Index
from projections.memory_queries import Memory, select


def carrier_of(index: Index, event: bytes) -> bytes | None:
    """The member who put the event into a team's pool."""
    member: bytes | None = index.value("SELECT member FROM carried WHERE event = ?", (event,))
    return member


def own_copies(index: Index, pool: bytes, projects: tuple[str, ...] | None) -> list[Memory]:
    """Return the memories that we shared with a pool, in every state, oldest first."""
    where = "1" if projects is None else f"project IN ({marks(projects)})"
    rest = f"WHERE in_team AND own AND scope = ? AND {where} ORDER BY at, position"
    return select(index, rest, (pool, *(projects or ())))


def copies_with_unshared_changes(index: Index, pool: bytes) -> list[str]:
    """Return the IDs of our copies in a pool that lack a private restore or `done` mark."""
    sql = """SELECT DISTINCT id FROM memories JOIN remarks ON memory = id
             WHERE in_team AND own AND memories.scope = ?1
             AND remarks.scope != ?1 AND verb IN ('restored', 'done')
             AND (verb, detail, revision) NOT IN (
                SELECT verb, detail, revision FROM remarks WHERE memory = id AND scope = ?1)
             ORDER BY id"""
    return [id for (id,) in index.rows(sql, (pool,))]


def outdated_copies(index: Index, pool: bytes) -> set[str]:
    """The IDs of our copies whose originals are hidden, and which we have not since taken back."""
    sql = """SELECT copy.id FROM memories AS copy JOIN memories AS original USING (id)
             WHERE copy.in_team AND copy.own AND copy.scope = ?1
             AND NOT original.in_team AND original.state IN ('retracted', 'superseded')
             AND NOT EXISTS (
                SELECT 1 FROM remarks LEFT JOIN carried USING (event)
                WHERE memory = copy.id AND scope = ?1 AND verb IN ('retracted', 'superseded')
                AND (NOT foreign_born OR device IN (SELECT device FROM own_devices))
                AND (verb = 'superseded' OR at > (
                    SELECT ifnull(max(at), 0) FROM remarks
                    WHERE memory = copy.id AND scope = original.scope AND verb = 'restored'))
             )"""
    return {id for (id,) in index.rows(sql, (pool,))}

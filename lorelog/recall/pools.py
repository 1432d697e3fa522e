"""Finding a team's pool by what a person or an agent typed."""

from ledger.errors import LorelogError
from lorelog.text.jsonl import well_formed
from projections import pools
from projections.index import Index
from projections.pools import Membership

_SHORTEST_ID = 4


def pool_named(index: Index, name: str) -> Membership:
    """Find a team's pool by its ID, a prefix of that, or its name, even after leaving it.

    An admin can name a pool after another's ID, so a match of both kinds is ambiguous.
    """
    typed, known = well_formed(name).strip().casefold(), pools.memberships(index)
    start = typed.removeprefix("pool_")
    found = [
        team
        for team in known
        if is_id_prefix(start, team.pool.hex())
        or (typed and typed == pools.name_of(index, team.pool).casefold())
    ]
    exact = [team for team in found if team.pool.hex() == start]
    found = exact or [team for team in found if not team.has_left] or found
    if len(found) > 1:
        some = " or ".join(team.pool.hex()[:16] for team in found[:5])
        raise LorelogError("ambiguous", f"`{typed}` could be {some}.", "Give the whole ID.")
    if not found:
        message = f"There is no team pool `{typed[:80]}`."
        raise LorelogError("not_found", message, "`lorelog pool list` shows yours.")
    return found[0]


def is_id_prefix(typed: str, id: str) -> bool:
    """Whether typed text is a prefix of an ID, and too long to be part of a name by chance."""
    return len(typed) >= _SHORTEST_ID and id.startswith(typed)


def label_of(index: Index, pool: bytes) -> str:
    name = pools.name_of(index, pool)
    return f"`{name}` ({pool.hex()[:12]})" if name else pool.hex()[:12]


def name_or_id(index: Index, pool: bytes) -> str:
    return pools.name_of(index, pool) or pool.hex()[:12]

"""Records how useful a memory was to whoever was given it. Ratings never go to a team."""

from ledger.event import Draft, now
from ledger.kinds import MemoryRated, Verdict
from lorelog.memory.sharing import private_scope
from lorelog.store import Store
from lorelog.text.times import SECOND
from projections import ratings
from projections.memory_queries import Memory

_ONE_OCCASION = 600 * SECOND


def rate(store: Store, memory: Memory, verdict: Verdict | None) -> bool:
    """Rate a memory, or clear its ratings with None. A quick repeat is ignored and gives False."""
    with store.writing():
        last, at = ratings.latest(store.index, memory.id)
        if verdict == last and (verdict is None or now() - at < _ONE_OCCASION):
            return False
        revision = ratings.revision(store.index, memory.id)
        if verdict is None:
            revision += 1
        rated = MemoryRated(memory=memory.id, verdict=verdict, revision=revision)
        store.append([Draft(rated, private_scope(memory))])
    return True

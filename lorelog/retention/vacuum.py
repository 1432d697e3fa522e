"""Gives the disk back the space that retention has freed, a little at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing

from ledger.database import Database
from lorelog.recall import vector_files
from lorelog.store import Store
from projections import retention_queries, session_queries, sessions

Step = Callable[[], object]
"""It is to be taken with the ledger's lock, and before the next is asked for."""

_MERGED = "removed at the last merge"
_MOST_WASTE = 0.1


def steps(store: Store) -> Iterator[Step]:
    """They depend on the files alone, and so finish what an earlier pass left."""
    yield from _merging(store)
    yield from _cutting(store.ledger.database)
    yield from _cutting(store.index.database)
    for file in vector_files.of_turns(store.paths):
        with closing(file):
            yield from _cutting(file.database) if file.database else ()


def _merging(store: Store) -> Iterator[Step]:
    """Words leave holes in the text index. A merge rewrites all of it, so it waits for enough."""
    removed = retention_queries.count_removed(store.index)
    left = session_queries.text_search(store.index, session_queries.SessionFilter()).size()
    if abs(removed - (store.state.milestone(_MERGED) or 0)) <= _MOST_WASTE * left:
        return
    worked: list[bool] = []
    while not worked or worked[-1]:
        yield lambda: worked.append(sessions.merge_text(store.index.database, begin=not worked))
    if worked[0]:  # Otherwise it is in one piece, which SQLite rewrites only once there is another.
        store.state.set_milestone(_MERGED, removed)


def _cutting(database: Database) -> Iterator[Step]:
    if count := database.steps_to_shrink():
        yield from [database.shrink] * count
        database.shrink_log()

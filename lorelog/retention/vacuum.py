"""Gives the disk back the space that retention has freed, a little at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing

from ledger.database import Database
from lorelog.recall import vector_files
from lorelog.store import Store
from projections import retention_queries, session_queries, sessions

Step = Callable[[], object]
"""A short piece of work, to be run under the ledger's lock before the next is asked for."""

_MERGED = "removed at the last merge"
_MOST_WASTE = 0.1


def steps(store: Store) -> Iterator[Step]:
    """Yield the steps that shrink the files, including any that an earlier pass left undone."""
    yield from _merge_steps(store)
    yield from _shrink_steps(store.ledger.database)
    yield from _shrink_steps(store.index.database)
    for file in vector_files.of_turns(store.paths):
        with closing(file):
            yield from _shrink_steps(file.database) if file.database else ()


def _merge_steps(store: Store) -> Iterator[Step]:
    """Yield steps that rewrite the text index, once removed words have left enough holes in it."""
    removed = retention_queries.count_removed(store.index)
    left = session_queries.text_search(store.index, session_queries.SessionFilter()).size()
    if abs(removed - (store.state.milestone(_MERGED) or 0)) <= _MOST_WASTE * left:
        return
    worked: list[bool] = []
    while not worked or worked[-1]:
        yield lambda: worked.append(sessions.merge_text(store.index.database, begin=not worked))
    if worked[0]:  # Otherwise it is in one piece, which SQLite rewrites only once there is another.
        store.state.set_milestone(_MERGED, removed)


def _shrink_steps(database: Database) -> Iterator[Step]:
    if count := database.steps_to_shrink():
        yield from [database.shrink] * count
        database.shrink_log()

"""Finds the memories that have gone unused, and records the use of the others.

Use is noted as a mark that says "not archived", at most once a month for each memory. Unlike the
record of what was served, a mark reaches the person's other devices and outlives `state.db`.
"""

from collections.abc import Iterable, Iterator

from ledger.event import now
from lorelog.memory import status
from lorelog.memory.consolidation.groups import is_by_person
from lorelog.recall import served
from lorelog.store import Store
from lorelog.text.times import DAY
from projections import memory_queries, ratings, sightings
from projections.memory_queries import Memory

NOTED_EVERY_DAYS = 30


def unused(store: Store, memories: Iterable[Memory]) -> Iterator[Memory]:
    """Yield the memories to archive as unused. Preferences, promoted and people's own never are."""
    days = store.settings.consolidation.archive_after_days
    if not days:
        return
    horizon, last_used = now() - days * DAY, _last_uses(store)
    for memory in memories:
        if memory.at >= horizon or last_used.get(memory.id, 0) >= horizon:
            continue
        if memory.kind == "preference" or is_by_person(memory):
            continue
        if _last_mark(store, memory) < horizon and not is_promoted(store, memory):
            yield memory


def is_promoted(store: Store, memory: Memory) -> bool:
    return "promoted" in status.flags_of(store, memory)


def note_uses(store: Store) -> None:
    """Mark recently used memories as not archived, which also restores archived ones."""
    with store.writing():
        drafts = []
        for id, used in _last_uses(store).items():
            memory = memory_queries.get(store.index, id)
            if memory is None or not memory.own or memory.state != "current":
                continue
            pause = 0 if memory.archived else NOTED_EVERY_DAYS * DAY
            if used > max(memory.at, _last_mark(store, memory)) + pause:
                drafts += status.marking(store, memory, "archived", False)
        store.append(drafts)


def _last_uses(store: Store) -> dict[str, int]:
    index = store.index
    uses = [*served.last_times(store.state), *ratings.last_useful(index), *sightings.last(index)]
    return dict(sorted(uses, key=lambda use: use[1]))


def _last_mark(store: Store, memory: Memory) -> int:
    """The time when the user last marked, archived, restored or otherwise changed a memory."""
    remarks = memory_queries.record_of(store.index, memory.id).remarks
    return max((remark.at for remark in remarks if remark.author.own), default=0)

"""Plans the consolidation that needs no model: duplicates, finished todos and unused memories."""

from collections.abc import Iterator

from msgspec.structs import replace

from lorelog.memory.consolidation import unused_memories
from lorelog.memory.consolidation.changes import ConsolidationChange
from lorelog.memory.consolidation.finished_todos import is_finished
from lorelog.memory.consolidation.groups import audience_of, is_by_person
from lorelog.store import Store
from lorelog.text.similarity import Relation, relation, wording
from projections import memory_counts, memory_queries, projects
from projections.memory_queries import Memory, MemoryFilter


def plan(
    store: Store, within: tuple[str, ...] | None, settled: int | None = None, compared: int = 0
) -> list[ConsolidationChange]:
    """Plan to fold duplicates, close finished todos and archive unused memories.

    No memory is in two changes. Only memories up to the ledger position `settled` are archived. A
    project that has gained nothing since the position `compared` is not searched for duplicates.
    """
    only = MemoryFilter(projects=within, unfinished=True, trusted=())
    planned: list[ConsolidationChange] = []
    for members in _projects(store, within):
        here = replace(only, projects=members)
        has_grown = memory_queries.stored_after(store.index, compared, here, 1)
        folds = list(_folds(store, here)) if has_grown else []
        taken = {memory.id for fold in folds for memory in (*fold.memories, fold.kept) if memory}
        todos = _changeable(store, replace(here, kinds=("todo",)), taken)
        closed = {todo.id: todo for todo in todos if is_finished(store, todo)}
        rest = _changeable(store, here, taken)
        arrived = (memory for memory in rest if settled is None or memory.position <= settled)
        still_open = (memory for memory in arrived if memory.id not in closed)
        unused = unused_memories.unused(store, still_open)
        planned += [*folds, *(ConsolidationChange("close", (todo,)) for todo in closed.values())]
        planned += (ConsolidationChange("archive", (memory,)) for memory in unused)
    return planned


def _projects(store: Store, within: tuple[str, ...] | None) -> list[tuple[str, ...]]:
    """The projects to consolidate, each as the tuple of all its IDs."""
    if within is None:
        within = tuple(id for id, _, _ in memory_counts.by_place(store.index))
    return sorted({tuple(sorted(projects.members_of(store.index, id))) for id in within})


def _changeable(store: Store, only: MemoryFilter, taken: set[str]) -> Iterator[Memory]:
    every = memory_queries.each(store.index, only)
    return (memory for memory in every if memory.id not in taken and not memory.pinned)


def _worded_alike(store: Store, only: MemoryFilter) -> Iterator[list[Memory]]:
    """Yield the sets of memories of one kind and wording. Of the others only a hash is kept."""
    positions: dict[int, list[int]] = {}
    for memory in memory_queries.each(store.index, only):
        if memory.kind != "summary":
            positions.setdefault(hash((memory.kind, wording(memory))), []).append(memory.position)
    several = (found for found in positions.values() if len(found) > 1)
    return (memory_queries.at_positions(store.index, found) for found in several)


def _folds(store: Store, only: MemoryFilter) -> Iterator[ConsolidationChange]:
    for alike in _worded_alike(store, only):
        alike.sort(key=_keep_order)
        while alike:
            kept = alike.pop()
            duplicates = {m.id: m for m in reversed(alike) if _may_fold_into(store, m, kept)}
            if duplicates:
                alike[:] = [memory for memory in alike if memory.id not in duplicates]
                yield ConsolidationChange("fold", tuple(duplicates.values()), kept)


def _keep_order(memory: Memory) -> tuple[object, ...]:
    """The sort key for which duplicate to keep. Every device computes the same order."""
    return memory.pinned, is_by_person(memory), memory.at, memory.id


def _may_fold_into(store: Store, memory: Memory, kept: Memory) -> bool:
    if memory.pinned or relation(memory, kept) is not Relation.REPEATS:
        return False
    if unused_memories.is_promoted(store, memory):
        return False
    here, there = memory.circumstances, kept.circumstances
    if here.subdirectory != there.subdirectory or not set(here.files) <= set(there.files):
        return False
    remarks = memory_queries.record_of(store.index, memory.id).remarks
    audience = audience_of(store, memory)
    was_restored = any(remark.verb == "restored" for remark in remarks)
    return not was_restored and audience is not None and audience == audience_of(store, kept)

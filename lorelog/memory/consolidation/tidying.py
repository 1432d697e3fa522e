"""What needs no model: folding duplicates, closing finished todos, archiving the unused."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lorelog.memory.consolidation import ageing
from lorelog.memory.consolidation.changes import Change
from lorelog.memory.consolidation.finished import is_finished
from lorelog.memory.consolidation.groups import audience_of, is_a_persons
from lorelog.memory.likeness import gist_of, likeness, neighbours, repeats
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Filter, Memory

_NEARLY_THE_SAME = 0.8
_MOST_COMPARED = 1_000
"""Each of the newest is searched for. Among the rest, only the same words are found."""


def plan(store: Store, within: tuple[str, ...] | None, settled: int | None = None) -> list[Change]:
    """No memory is in two changes. Only those up to the ledger position `settled` are archived."""
    only = Filter(projects=within, unfinished=True, trusted=())
    memories = memory_queries.newest(store.index, only, -1)
    folds = list(_folds(store, memories, only))
    taken = {memory.id for fold in folds for memory in (*fold.memories, fold.kept) if memory}
    rest = [memory for memory in memories if memory.id not in taken and not memory.pinned]
    closed = [memory for memory in rest if memory.kind == "todo" and is_finished(store, memory)]
    arrived = (m for m in rest if m not in closed and (settled is None or m.position <= settled))
    return [
        *folds,
        *(Change("close", (todo,)) for todo in closed),
        *(Change("archive", (memory,)) for memory in ageing.unused(store, arrived)),
    ]


def _folds(store: Store, memories: Sequence[Memory], only: Filter) -> Iterator[Change]:
    claims = [memory for memory in memories if memory.kind != "summary"]
    alike: dict[object, list[Memory]] = {}
    for memory in claims:
        alike.setdefault((memory.kind, gist_of(memory)), []).append(memory)
    candidates = {m.id: alike[m.kind, gist_of(m)] for m in claims}
    for memory in claims[:_MOST_COMPARED]:
        for other in neighbours(store.index, memory, replace(only, kinds=(memory.kind,))):
            if other.id in candidates and other not in candidates[memory.id]:
                candidates[memory.id] = [*candidates[memory.id], other]
                candidates[other.id] = [*candidates[other.id], memory]
    taken: set[str] = set()
    for kept in sorted(claims, key=_worth, reverse=True):
        if kept.id in taken:
            continue
        others = {m.id: m for m in candidates[kept.id] if m.id not in taken and m.id != kept.id}
        if lesser := tuple(m for m in others.values() if _gives_way(store, m, kept)):
            taken.update(memory.id for memory in (kept, *lesser))
            yield Change("fold", lesser, kept)


def _worth(memory: Memory) -> tuple[object, ...]:
    """The same on every device, so that two which fold at once keep the same one."""
    return memory.pinned, is_a_persons(memory), len(gist_of(memory)), memory.at, memory.id


def _gives_way(store: Store, memory: Memory, kept: Memory) -> bool:
    if memory.pinned or _worth(memory) > _worth(kept) or not repeats(memory, kept):
        return False
    if not repeats(kept, memory) and (
        is_a_persons(memory) or likeness(memory, kept) < _NEARLY_THE_SAME
    ):
        return False
    here, there = memory.circumstances, kept.circumstances
    if here.subdirectory != there.subdirectory or not set(here.files) <= set(there.files):
        return False
    remarks = memory_queries.record_of(store.index, memory.id).remarks
    audience = audience_of(store, memory)
    was_restored = any(remark.verb == "restored" for remark in remarks)
    return not was_restored and audience is not None and audience == audience_of(store, kept)

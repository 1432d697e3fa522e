"""What needs no model: folding duplicates, closing finished todos, archiving the unused."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from lorelog.memory.consolidation import ageing
from lorelog.memory.consolidation.changes import Change
from lorelog.memory.consolidation.finished import is_finished
from lorelog.memory.consolidation.groups import audience_of, is_a_persons
from lorelog.memory.likeness import gist_of, likeness, neighbours, repeats, small_words
from lorelog.store import Store
from projections import memory_queries, projects, tallies
from projections.memory_queries import Filter, Memory

_NEARLY_THE_SAME = 0.8
_MOST_COMPARED = 1_000
"""Each of the newest is searched for. Among the rest, only the same words are found."""


def plan(
    store: Store, within: tuple[str, ...] | None, settled: int | None = None, compared: int = 0
) -> list[Change]:
    """No memory is in two changes. Only those up to the ledger position `settled` are archived.

    Duplicates are not looked for where nothing has arrived since the position `compared`.
    """
    only = Filter(projects=within, unfinished=True, trusted=())
    newest = memory_queries.newest(store.index, only, _MOST_COMPARED)
    searched = {memory.id for memory in newest if memory.position > compared}
    planned: list[Change] = []
    for members in _projects(store, within):
        own = replace(only, projects=members)
        memories = memory_queries.newest(store.index, own, -1)
        has_grown = any(memory.position > compared for memory in memories)
        folds = list(_folds(store, memories, own, searched)) if has_grown else []
        taken = {memory.id for fold in folds for memory in (*fold.memories, fold.kept) if memory}
        rest = [memory for memory in memories if memory.id not in taken and not memory.pinned]
        closed = {m.id: m for m in rest if m.kind == "todo" and is_finished(store, m)}
        arrived = (memory for memory in rest if settled is None or memory.position <= settled)
        unused = ageing.unused(store, (memory for memory in arrived if memory.id not in closed))
        planned += [*folds, *(Change("close", (todo,)) for todo in closed.values())]
        planned += (Change("archive", (memory,)) for memory in unused)
    return planned


def _projects(store: Store, within: tuple[str, ...] | None) -> list[tuple[str, ...]]:
    """The IDs that each goes by."""
    if within is None:
        within = tuple(id for id, _, _ in tallies.by_place(store.index))
    return sorted({tuple(sorted(projects.members_of(store.index, id))) for id in within})


def _folds(
    store: Store, memories: Sequence[Memory], only: Filter, searched: Collection[str]
) -> Iterator[Change]:
    claims = [memory for memory in memories if memory.kind != "summary"]
    alike: dict[object, list[Memory]] = {}
    candidates: dict[str, list[Memory]] = {}
    for memory in claims:
        candidates[memory.id] = alike.setdefault((memory.kind, gist_of(memory)), [])
        candidates[memory.id].append(memory)
    for memory in (memory for memory in claims if memory.id in searched):
        for other in neighbours(store.index, memory, replace(only, kinds=(memory.kind,))):
            is_near = other.id in candidates and likeness(memory, other) >= _NEARLY_THE_SAME
            if is_near and other not in candidates[memory.id]:
                candidates[memory.id] = [*candidates[memory.id], other]
                candidates[other.id] = [*candidates[other.id], memory]
    taken: set[str] = set()
    for kept in sorted((m for m in claims if len(candidates[m.id]) > 1), key=_worth, reverse=True):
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
    if small_words(memory) != small_words(kept) or ageing.is_promoted(store, memory):
        return False
    # A word that the other adds may turn it round, so only a later one may stand for it.
    if not repeats(kept, memory) and (is_a_persons(memory) or kept.at < memory.at):
        return False
    here, there = memory.circumstances, kept.circumstances
    if here.subdirectory != there.subdirectory or not set(here.files) <= set(there.files):
        return False
    remarks = memory_queries.record_of(store.index, memory.id).remarks
    audience = audience_of(store, memory)
    was_restored = any(remark.verb == "restored" for remark in remarks)
    return not was_restored and audience is not None and audience == audience_of(store, kept)

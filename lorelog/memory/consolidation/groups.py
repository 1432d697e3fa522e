"""Groups related memories for consolidation. A model never chooses the groups."""

from collections.abc import Callable, Collection, Iterator, Sequence

import msgspec

from ledger.event import DEVICE
from lorelog.memory import pool_bindings, sharing
from lorelog.policy import gate, permits
from lorelog.recall.memory_search import as_saved, similar_memories
from lorelog.recall.note_ranking import KINDS
from lorelog.store import Store
from lorelog.text.similarity import Relation, keyword_overlap, relation
from projections import memory_queries, pools, projects
from projections.memory_queries import Memory, MemoryFilter

_MOST_GROUP_BYTES = 24_000
_LONGEST_MEMBER = 6_000


class Audience(msgspec.Struct, frozen=True):
    """Everyone who can read a memory. Memories are only combined if their audiences are equal."""

    project: str
    scope: bytes
    private: bool
    pools: tuple[bytes, ...]


class MemoryGroup(msgspec.Struct, frozen=True):
    audience: Audience
    members: tuple[Memory, ...]
    """The related memories, oldest first."""


def audience_of(store: Store, memory: Memory) -> Audience | None:
    """The memory's audience, or None if this user cannot change it for all of its readers."""
    if not memory.own or memory.scope in memory.pools or pools.offered_to(store.index, memory.id):
        return None
    if not all(sharing.may_write(store, pool) for pool in memory.pools):
        return None
    project = projects.get(store.index, memory.project)
    private = as_saved(store, memory).private
    project_id = project.id if project else memory.project
    return Audience(project_id, memory.scope, private, tuple(memory.pools))


def mergeable_audience(store: Store, memory: Memory) -> Audience | None:
    """The memory's audience, or None if the memory may not be replaced with new wording.

    A pinned memory is final, nothing may reach a team unseen while its pool is under review, and
    nothing may leave a project that has become local.
    """
    binding = pool_bindings.binding_of(store, memory.project) if memory.pool_list else None
    if memory.pinned or (binding and binding.review) or _size(memory) > _LONGEST_MEMBER:
        return None
    if memory.scope != DEVICE and not permits.allows(store, memory.project, gate.DEVICES):
        return None
    return audience_of(store, memory)


def is_by_person(memory: Memory) -> bool:
    """Whether a person wrote the memory, or asked for it to be saved."""
    return memory.origin not in ("agent", "import") and not memory.inferred


def related_groups(
    store: Store,
    within: tuple[str, ...] | None,
    reviewed: Collection[str],
    excluded: Collection[str] = (),
    on_alone: Callable[[str], None] = lambda _: None,
) -> Iterator[MemoryGroup]:
    """Yield disjoint groups of related memories, each around an unreviewed one, newest first.

    `on_alone` is called with the ID of each memory for which no related one was found.
    """
    only = MemoryFilter(projects=within, kinds=KINDS, unfinished=True, trusted=())
    taken = set(excluded)
    for seed in memory_queries.each(store.index, only):
        is_passed = seed.id in reviewed or seed.id in taken
        if is_passed or not (audience := mergeable_audience(store, seed)):
            continue
        same_project = projects.members_of(store.index, seed.project)
        nearby = msgspec.structs.replace(only, projects=same_project)
        most = store.settings.consolidation.group_max
        others = [
            other
            for other in similar_memories(store.index, seed, nearby, 3 * most)
            if other.id != seed.id
            and other.id not in taken
            and _are_related(seed, other)
            and mergeable_audience(store, other) == audience
        ]
        others.sort(key=lambda other: -keyword_overlap(seed, other))
        members = _fitting([seed, *others][:most])
        if len(members) > 1:
            taken.update(member.id for member in members)
            members.sort(key=lambda member: (member.at, member.id))
            yield MemoryGroup(audience, tuple(members))
        else:
            on_alone(seed.id)


def _are_related(one: Memory, other: Memory) -> bool:
    share_a_file = not set(one.circumstances.files).isdisjoint(other.circumstances.files)
    return share_a_file or relation(one, other) >= Relation.RELATED


def _fitting(candidates: Sequence[Memory]) -> list[Memory]:
    members, room = [], _MOST_GROUP_BYTES
    for memory in candidates:
        if (room := room - _size(memory)) >= 0:
            members.append(memory)
    return members


def _size(memory: Memory) -> int:
    return len(f"{memory.title}{memory.body}".encode())

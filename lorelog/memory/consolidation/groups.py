"""Which memories may be considered together. Code chooses them, and never a model."""

from collections.abc import Callable, Collection, Iterator, Sequence

import msgspec

from ledger.event import DEVICE
from lorelog.llm.reply_schema import KINDS
from lorelog.memory import pool_bindings, sharing
from lorelog.policy.project_context import stays_on_device
from lorelog.recall.memory_search import as_saved, similar_memories
from lorelog.store import Store
from lorelog.text.similarity import Relation, likeness, relation
from projections import memory_queries, pools, projects
from projections.memory_queries import Memory, MemoryFilter

_MOST_GROUP_BYTES = 24_000
_LONGEST_MEMBER = 6_000


class Audience(msgspec.Struct, frozen=True):
    """All who can read a memory. Only memories with the same one are ever put together."""

    project: str
    scope: bytes
    private: bool
    pools: tuple[bytes, ...]


class MemoryGroup(msgspec.Struct, frozen=True):
    audience: Audience
    members: tuple[Memory, ...]
    """Oldest first."""


def audience_of(store: Store, memory: Memory) -> Audience | None:
    """None for one that is not ours to change, for everyone who has it."""
    if not memory.own or memory.scope in memory.pools or pools.offered_to(store.index, memory.id):
        return None
    if not all(sharing.may_write(store, pool) for pool in memory.pools):
        return None
    project = projects.get(store.index, memory.project)
    private = as_saved(store, memory)[1].private
    return Audience(
        project.id if project else memory.project, memory.scope, private, tuple(memory.pools)
    )


def open_audience(store: Store, memory: Memory) -> Audience | None:
    """None too for one that no new words may stand in for.

    A pin is a person's last word, under review nothing may reach a team unseen, and nothing may
    leave a project that has become local.
    """
    binding = pool_bindings.binding_of(store, memory.project) if memory.pool_list else None
    if memory.pinned or (binding and binding.review) or _size(memory) > _LONGEST_MEMBER:
        return None
    if memory.scope != DEVICE and stays_on_device(store.index, store.settings, memory.project):
        return None
    return audience_of(store, memory)


def is_a_persons(memory: Memory) -> bool:
    """They wrote it, or asked for it."""
    return memory.origin not in ("agent", "import") and not memory.inferred


def related_groups(
    store: Store,
    within: tuple[str, ...] | None,
    reviewed: Collection[str],
    spoken_for: Collection[str] = (),
    on_alone: Callable[[str], None] = lambda _: None,
) -> Iterator[MemoryGroup]:
    """Each has a memory that was never reviewed, the newest first. None shares a member.

    `on_alone` is told of each memory that was searched for in vain.
    """
    only, taken = (
        MemoryFilter(projects=within, kinds=KINDS, unfinished=True, trusted=()),
        set(spoken_for),
    )
    for seed in memory_queries.newest(store.index, only, -1):
        if seed.id in reviewed or seed.id in taken or not (audience := open_audience(store, seed)):
            continue
        nearby = msgspec.structs.replace(
            only, projects=projects.members_of(store.index, seed.project)
        )
        most = store.settings.consolidation.group_max
        others = [
            other
            for other in similar_memories(store.index, seed, nearby, 3 * most)
            if other.id != seed.id
            and other.id not in taken
            and _are_related(seed, other)
            and open_audience(store, other) == audience
        ]
        members = _fitting([seed, *sorted(others, key=lambda other: -likeness(seed, other))], most)
        if len(members) > 1:
            taken.update(member.id for member in members)
            yield MemoryGroup(
                audience, tuple(sorted(members, key=lambda member: (member.at, member.id)))
            )
        else:
            on_alone(seed.id)


def _are_related(one: Memory, other: Memory) -> bool:
    share_a_file = not set(one.circumstances.files).isdisjoint(other.circumstances.files)
    return share_a_file or relation(one, other) >= Relation.RELATED


def _fitting(candidates: Sequence[Memory], most: int) -> list[Memory]:
    members, room = [], _MOST_GROUP_BYTES
    for memory in candidates[:most]:
        if (room := room - _size(memory)) >= 0:
            members.append(memory)
    return members


def _size(memory: Memory) -> int:
    return len(f"{memory.title}{memory.body}".encode())

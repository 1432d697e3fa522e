"""Chooses the memories that may be published to a pool, and takes published ones back."""

from collections.abc import Callable, Sequence

import msgspec

from ledger.kinds import MEMORY_KINDS, MemorySaved
from lorelog.app.erase_records import Unlock
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.memory import memberships, publishing
from lorelog.memory.memberships import Team
from lorelog.policy import gate
from lorelog.recall.memory_search import find
from lorelog.store import Store
from lorelog.sync.erasure_status import ErasureStatus, sentences
from lorelog.sync.erasure_sync import ErasureSync
from projections import team_copy_queries
from projections.match import GLOBAL
from projections.memory_queries import Memory, MemoryFilter

_USUAL_KINDS = tuple(kind for kind in MEMORY_KINDS if kind not in ("summary", "todo"))

ProjectIds = tuple[str, ...] | None


class Unpublished(msgspec.Struct, frozen=True):
    copies: int
    memories: int
    """How many memories were erased from the pool, earlier versions included."""
    pools: list[ErasureStatus]
    notes: list[str]


def publishable(store: Store, ids: Sequence[str]) -> list[Memory]:
    """Find the memories with these IDs, and raise if one of them may not leave this device."""
    named = [find(store.index, id) for id in ids]
    for memory in named:
        publishing.require_publishable(store, memory, gate.DEVICES)
    return named


def for_devices(
    store: Store, named: list[Memory] | None, projects: ProjectIds, kinds: tuple[str, ...]
) -> list[Memory]:
    """Choose unpublished memories for the user's other devices: those `named`, or all if None."""
    waiting = publishing.unpublished(store, projects)
    wanted = (memory for memory in waiting if named is None or memory in named)
    return [memory for memory in wanted if not kinds or memory.kind in kinds]


def for_team(
    store: Store,
    team: Team,
    named: list[Memory] | None,
    projects: ProjectIds,
    kinds: tuple[str, ...],
) -> list[MemorySaved]:
    """Make a team's copies of the memories `named`, or if None of all it lacks."""
    pool = team.membership.pool
    memberships.require_writer(store, team)
    for memory in named or ():
        publishing.require_publishable(store, memory, gate.TEAM)
    if named is None:
        only = MemoryFilter(projects=projects, kinds=kinds or _USUAL_KINDS)
        found = publishing.unshared(store, pool, only)
        named = [m for m in found if m.project != GLOBAL and not _is_said_to_an_agent(m)]
    lacking = dict.fromkeys(memory for memory in named if pool not in memory.pools)
    return publishing.preview(store, lacking, pool)


def _is_said_to_an_agent(memory: Memory) -> bool:
    """Whether the rules quoted the memory from a prompt unasked. Such words are often a rebuke."""
    return memory.kind == "preference" and memory.origin == "rules" and bool(memory.inferred)


def unpublish(
    store: Store,
    pool: bytes,
    ids: Sequence[str] | None,
    projects: ProjectIds,
    unlock: Unlock | None,
    approve: Callable[[Sequence[Memory], int], None],
) -> Unpublished:
    """Erase a team's copies of the memories with these IDs, or if None of all ours in `projects`.

    `approve` is given the copies and the number of memories to be erased, and raises to stop.
    """
    with ErasureSync(store, unlock, only=[pool]) as erasure_sync:
        erasure_sync.pull()
        if ids is None:
            projects = projects and tuple(id for id in projects if id != GLOBAL)
            copies = team_copy_queries.own_copies(store.index, pool, projects)
        else:
            named = [find(store.index, id) for id in ids]
            for memory in named:
                publishing.require_own(memory, "take it back")
            copies = publishing.copies_of(store, named, pool)
        target = ErasureTarget(events=frozenset(copy.event for copy in copies))
        plan = erasing.preview(store, target)
        if copies:
            approve(copies, len(plan.memories))
            erasing.erase(store, target).require_complete()
        reach = erasure_sync.send(plan)
    notes = [*erasure_sync.unsearched, *sentences(reach)]
    return Unpublished(len(copies), len(plan.memories), reach, notes)

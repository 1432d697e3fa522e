"""Drafts the events that tell teams of a new memory, or of a change to a shared one.

A memory is always its owner's first. A team gets a copy with the same ID, and then hears of its
corrections, retractions and completion. It never hears a reason, or of a pin.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft, is_team, now
from ledger.kinds import MemoryMarked, MemoryOffered, MemoryRestored, MemoryRetracted, MemorySaved
from lorelog.memory.pool_bindings import binding_of
from lorelog.memory.share_review import may_be_private
from lorelog.memory.team_copy import copy_for, versions_in_pool
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.store import Store
from projections import authority, memory_queries, pools
from projections.memory_queries import Memory
from projections.pools import Binding

if TYPE_CHECKING:
    from lorelog.memory.memberships import Team


class SharingIntent(msgspec.Struct, frozen=True):
    change: Literal["new", "edit", "move"]
    pool: bytes | None = None
    """The pool that the caller named, if any."""


class RoutedDrafts(msgspec.Struct, frozen=True):
    drafts: list[Draft]
    """The memory itself, and all that must be committed with it."""
    pools: tuple[bytes, ...] = ()
    held_for: tuple[bytes, ...] = ()


def route(store: Store, draft: Draft, intent: SharingIntent) -> RoutedDrafts:
    """Draft a new memory and its teams' copies. A doubtful copy is held for approval."""
    memory, teams = draft.body, _teams(store)
    assert isinstance(memory, MemorySaved)
    if not teams or memory.tentative:
        return RoutedDrafts([draft])
    origin = Origin(private=memory.private, device_only=draft.scope == DEVICE)
    permit = Permit(store, origin, gate.TEAM)
    stays = permit.denial() or intent.change == "move"
    if intent.pool:
        from lorelog.memory.memberships import require_writer

        require_writer(store, teams[intent.pool])
        permit.check("Nothing was saved")
    inherited = {pool: versions_in_pool(store, memory.supersedes, pool) for pool in teams}
    binding = binding_of(store, memory.project.id) if memory.project else None
    verdicts = {
        pool: _verdict(store, draft, intent, team, binding, bool(inherited[pool]))
        for pool, team in teams.items()
        if not (stays or team.is_over)
    }
    sent = tuple(pool for pool in verdicts if verdicts[pool] == "send")
    held = tuple(pool for pool in verdicts if verdicts[pool] == "hold")
    own = msgspec.structs.replace(memory, written_for=sent)
    drafts = [msgspec.structs.replace(draft, body=own)]
    at = draft.at or now()
    drafts += [Draft(copy_for(store, memory, pool, at), pool, draft.at) for pool in sent]
    drafts += [Draft(MemoryOffered(memory=memory.id, pool=pool), PERSONAL) for pool in held]
    if stays:
        for pool, ids in inherited.items():
            drafts += withdrawing(store, ids, pool)
    return RoutedDrafts(drafts, sent, held)


def private_scope(memory: Memory) -> bytes:
    """The scope for events about a memory that no team may see."""
    return PERSONAL if is_team(memory.scope) else memory.scope


def withdrawing(store: Store, ids: Iterable[str], pool: bytes) -> list[Draft]:
    """Draft retractions in a pool of the user's own memories, whose successors it won't get."""
    ours = (id for id in ids if (memory := memory_queries.get(store.index, id)) and memory.own)
    return [draft for id in ours for draft in retracting(store, id, [pool])]


def retracting(store: Store, id: str, to_pools: Sequence[bytes]) -> list[Draft]:
    record = memory_queries.record_of(store.index, id)
    return [
        Draft(MemoryRetracted(memory=id), pool)
        for pool in to_pools
        if (copy := record.copy_in(pool)) and not authority.retractions(copy, record.said_in(pool))
    ]


def restoring(store: Store, id: str, to_pools: Sequence[bytes]) -> list[Draft]:
    """Draft the cancellation of a memory's retractions in pools. Only admins cancel others'."""
    record, drafts = memory_queries.record_of(store.index, id), []
    for pool in to_pools:
        copy, is_admin = record.copy_in(pool), _is_admin(store, pool)
        standing = authority.retractions(copy, record.said_in(pool)) if copy else []
        if ours := tuple(r.author.event for r in standing if r.author.own or is_admin):
            drafts.append(Draft(MemoryRestored(memory=id, retractions=ours), pool))
    return drafts


def marking_done(
    id: str, to_pools: Sequence[bytes], *, revision: int, value: bool = True
) -> list[Draft]:
    mark = MemoryMarked(memory=id, flag="done", value=value, revision=revision)
    return [Draft(mark, pool) for pool in to_pools]


def keeping_hidden(store: Store, uncovered: Iterable[tuple[str, bytes]]) -> list[Draft]:
    """Draft retractions that keep memories hidden once the events that hid them are erased."""
    drafts = []
    for id, pool in uncovered:
        record = memory_queries.record_of(store.index, id)
        copy = record.copy_in(pool)
        # The user's own events always count locally, so ask which ones count for the others.
        remarks = record.said_in(pool)
        said = [r for r in remarks if copy and _counts_for_others(store, r.author, copy)]
        if copy and authority.state(copy, said) != "current":
            may_say_so = copy.own or _is_admin(store, pool)
            drafts.append(Draft(MemoryRetracted(memory=id), pool if may_say_so else PERSONAL))
    return drafts


def may_write(store: Store, pool: bytes) -> bool:
    team = _teams(store).get(pool)
    return team is not None and team.role in ("writer", "admin")


def require_author_or_admin(store: Store, memory: Memory, action: str) -> None:
    team = None if memory.own else _teams(store).get(memory.scope)
    if team and not team.is_over and team.role != "admin":
        raise LorelogError(
            "not_allowed",
            f"Only {memory.teammate} or an admin of its pool can {action} {memory.id}.",
            f"`lorelog recall retract {memory.id}` hides it for you.",
        )


def _verdict(
    store: Store,
    draft: Draft,
    intent: SharingIntent,
    team: "Team",
    binding: Binding | None,
    corrects: bool,
) -> Literal["send", "hold", "keep"]:
    memory, pool = draft.body, team.membership.pool
    assert isinstance(memory, MemorySaved)
    binding = binding if binding and binding.pool == pool else None
    by_person, reviewed = memory.origin == "person", bool(binding and binding.review)
    if intent.pool == pool:
        return "send" if by_person or not (reviewed or may_be_private(store, memory)) else "hold"
    # A session that is imported after the binding may have happened long before it.
    # What is saved now comes after it, whatever the clocks say.
    is_covered = bool(
        binding and memory.kind in binding.kinds and (draft.at is None or draft.at >= binding.at)
    )
    was_held = any(pool in pools.offered_to(store.index, old) for old in memory.supersedes)
    if not (is_covered or corrects or was_held):
        return "keep"
    # An edit carries old words along, and an agent's correction of a shared memory may add any.
    is_correction = corrects and (by_person or bool(binding))
    is_meant = is_correction or (is_covered and intent.change == "new")
    if not is_meant or reviewed or team.role == "reader":
        return "hold"
    return "send" if by_person or not may_be_private(store, memory) else "hold"


def _counts_for_others(store: Store, speaker: authority.Author, copy: authority.Author) -> bool:
    if not speaker.own:
        return True
    return copy.own or speaker.admin or (speaker.seq is None and _is_admin(store, copy.scope))


def _is_admin(store: Store, pool: bytes) -> bool:
    team = _teams(store).get(pool)
    return team is not None and team.role == "admin"


def _teams(store: Store) -> "dict[bytes, Team]":
    if not pools.memberships(store.index):  # Without a team, the relay client is never loaded.
        return {}
    from lorelog.memory.memberships import teams_of

    return teams_of(store)

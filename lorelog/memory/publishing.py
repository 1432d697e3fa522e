"""Publishes existing memories to the user's other devices or to a team, and withdraws them."""

from collections.abc import Iterable, Sequence

from ledger.database import pages
from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import MemoryMarked, MemoryOffered, MemoryRestored, MemorySaved, MemorySeen
from lorelog.memory import sharing, status
from lorelog.memory.team_copy import copy_for, versions_in_pool
from lorelog.memory.validation import validated
from lorelog.policy import gate, permits
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from projections import memory_queries, pools, team_copy_queries
from projections.memory_queries import Memory, MemoryFilter

_BATCH = 2_000


def unpublished(store: Store, projects: tuple[str, ...] | None) -> list[Memory]:
    found = memory_queries.newest(store.index, MemoryFilter(projects=projects), -1)
    held = permits.withheld_projects(store, gate.DEVICES)
    return [m for m in reversed(found) if m.scope == DEVICE and m.project not in held]


def require_own(memory: Memory, action: str) -> None:
    if not memory.own:
        message = f"{memory.id} is {memory.teammate}'s, and only they can {action}."
        raise LorelogError("not_allowed", message, "Nothing was changed.")


def require_publishable(store: Store, memory: Memory, sink: gate.Sink) -> None:
    require_own(memory, "publish it")
    if why := _permit(store, memory, sink).denial():
        why = why._replace(code="project_local") if why.code == "project_off" else why
        raise why.error(f"{memory.id} was not published")
    if memory.state != "current":
        raise LorelogError("hidden", f"{memory.id} is {memory.state}.", "Nothing was published.")


def publish(store: Store, memories: Sequence[Memory]) -> None:
    """Save memories again, newly redacted and under the same IDs, for the user's other devices."""
    for page in pages(memories, _BATCH):
        with store.writing():
            drafts = []
            for chosen in page:
                memory = memory_queries.get(store.index, chosen.id)
                if memory and memory.scope == DEVICE and memory.state == "current":
                    drafts += _personal_drafts(store, memory)
            store.append(drafts)


def unshared(store: Store, pool: bytes, only: MemoryFilter) -> list[Memory]:
    """The user's own memories that the pool lacks and may have, oldest first. None is tentative."""
    found = reversed(memory_queries.newest(store.index, only, -1))
    ours = (m for m in found if m.own and pool not in m.pools and not m.tentative)
    return [memory for memory in ours if may_go(store, memory, gate.TEAM)]


def may_go(store: Store, memory: Memory, sink: gate.Sink) -> bool:
    return not _permit(store, memory, sink).denial()


def preview(store: Store, memories: Iterable[Memory], pool: bytes) -> list[MemorySaved]:
    return [copy_for(store, as_saved(store, each), pool, each.at) for each in memories]


def share(store: Store, copies: Sequence[MemorySaved], pool: bytes) -> None:
    """Send a pool the copies that `preview` made, less any that were hidden or shared since."""
    for page in pages(copies, _BATCH):
        with store.writing():
            drafts = []
            for copy in page:
                memory = memory_queries.get(store.index, copy.id)
                if memory and memory.state == "current" and pool not in memory.pools:
                    drafts += _team_drafts(store, memory, copy, pool)
            store.append(drafts)


def awaiting_review(store: Store, pool: bytes) -> list[Memory]:
    found = (memory_queries.get(store.index, id) for id in pools.offered(store.index, pool))
    return [m for m in found if m and m.state == "current" and pool not in m.pools]


def decline(store: Store, memories: Sequence[Memory], pool: bytes) -> None:
    with store.writing():
        drafts = []
        for memory in memories:
            replaced = versions_in_pool(store, as_saved(store, memory).supersedes, pool)
            drafts += [_decided(memory, pool), *sharing.withdrawing(store, replaced, pool)]
        store.append(drafts)


def copies_of(store: Store, memories: Iterable[Memory], pool: bytes) -> list[Memory]:
    """The user's own copies in the pool of these memories and of their earlier versions."""
    ours: dict[str, list[Memory]] = {}
    for copy in team_copy_queries.own_copies(store.index, pool, None):
        ours.setdefault(copy.id, []).append(copy)
    found, waiting = [], [memory.id for memory in memories]
    while waiting:
        for id in versions_in_pool(store, [waiting.pop()], pool, past_moves=True):
            for copy in ours.pop(id, ()):
                found.append(copy)
                waiting += as_saved(store, copy).supersedes
    return found


def _team_drafts(store: Store, memory: Memory, copy: MemorySaved, pool: bytes) -> list[Draft]:
    drafts = _personal_drafts(store, memory) if memory.scope == DEVICE else []
    drafts.append(Draft(copy, pool, memory.at))
    if memory.tentative:  # Publishing it by name confirms it.
        drafts.append(Draft(MemorySeen(memory=memory.id), PERSONAL))
    if pool in pools.offered_to(store.index, memory.id):
        drafts.append(_decided(memory, pool))
    # The user's retraction of an earlier copy outlives that copy, and would hide this one.
    remarks = memory_queries.record_of(store.index, memory.id).said_in(pool)
    own = (remark for remark in remarks if remark.author.own)
    if retractions := tuple(r.author.event for r in own if r.verb == "retracted"):
        drafts.append(Draft(MemoryRestored(memory=memory.id, retractions=retractions), pool))
    if revision := memory_queries.mark_revision(store.index, memory.id, "done"):
        is_done = bool(memory.done)
        drafts += sharing.marking_done(memory.id, [pool], revision=revision, value=is_done)
    return drafts


def _permit(store: Store, memory: Memory, sink: gate.Sink) -> Permit:
    origin = Origin(projects=(memory.project,), private=as_saved(store, memory).private)
    return Permit(store, origin, sink)


def _decided(memory: Memory, pool: bytes) -> Draft:
    return Draft(MemoryOffered(memory=memory.id, pool=pool, decided=True), PERSONAL)


def _personal_drafts(store: Store, memory: Memory) -> list[Draft]:
    saved = validated(as_saved(store, memory), store.redactor_at(memory.at))
    drafts = [Draft(saved, PERSONAL, memory.at)]
    for flag in status.flags_of(store, memory):
        revision = memory_queries.mark_revision(store.index, memory.id, flag)
        mark = MemoryMarked(memory=memory.id, flag=flag, value=True, revision=revision)
        drafts.append(Draft(mark, PERSONAL))
    return drafts

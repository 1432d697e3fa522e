"""Publishes existing memories to the user's other devices or to a team, and withdraws them."""

from collections.abc import Iterable, Sequence

from ledger.database import pages
from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import MemoryMarked, MemoryOffered, MemoryRestored, MemorySaved, MemorySeen
from lorelog.memory import sharing
from lorelog.memory.team_copy import copy_for, versions_in_pool
from lorelog.memory.validation import validated
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from projections import memory_queries, pools
from projections.memory_queries import Memory, MemoryFilter

_BATCH = 2_000


def unpublished(store: Store, projects: tuple[str, ...] | None, held: set[str]) -> list[Memory]:
    found = memory_queries.newest(store.index, MemoryFilter(projects=projects), -1)
    return [m for m in reversed(found) if m.scope == DEVICE and m.project not in held]


def require_own(memory: Memory, action: str) -> None:
    if not memory.own:
        message = f"{memory.id} is {memory.teammate}'s, and only they can {action}."
        raise LorelogError("not_allowed", message, "Nothing was changed.")


def require_publishable(memory: Memory, held: set[str]) -> None:
    require_own(memory, "publish it")
    if memory.project in held:
        message = f"{memory.id} is in a project that never leaves this device."
        raise LorelogError("project_local", message, "`lorelog project set normal` changes that.")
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


def unshared(store: Store, pool: bytes, only: MemoryFilter, held: set[str]) -> list[Memory]:
    """The user's own memories that the pool lacks and may have, oldest first. None is tentative."""
    found = reversed(memory_queries.newest(store.index, only, -1))
    ours = (m for m in found if m.own and pool not in m.pools and m.project not in held)
    return [
        memory for memory in ours if not (memory.tentative or as_saved(store, memory)[1].private)
    ]


def require_not_private(store: Store, memory: Memory) -> None:
    if as_saved(store, memory)[1].private:
        message = f"{memory.id} is private, so it never goes to a team."
        raise LorelogError("private", message, "Nothing was published. Save a new one to share.")


def preview(store: Store, memories: Iterable[Memory], pool: bytes) -> list[MemorySaved]:
    return [copy_for(store, as_saved(store, memory)[1], pool) for memory in memories]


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
            replaced = versions_in_pool(store, as_saved(store, memory)[1].supersedes, pool)
            drafts += [_decided(memory, pool), *sharing.withdrawing(store, replaced, pool)]
        store.append(drafts)


def copies_of(store: Store, memories: Iterable[Memory], pool: bytes) -> list[Memory]:
    """The user's own copies in the pool of these memories and of their earlier versions."""
    ours: dict[str, list[Memory]] = {}
    for copy in memory_queries.own_copies(store.index, pool, None):
        ours.setdefault(copy.id, []).append(copy)
    found, waiting = [], [memory.id for memory in memories]
    while waiting:
        for id in versions_in_pool(store, [waiting.pop()], pool):
            for copy in ours.pop(id, ()):
                found.append(copy)
                waiting += as_saved(store, copy)[1].supersedes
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


def _decided(memory: Memory, pool: bytes) -> Draft:
    return Draft(MemoryOffered(memory=memory.id, pool=pool, decided=True), PERSONAL)


def _personal_drafts(store: Store, memory: Memory) -> list[Draft]:
    drafts = [Draft(validated(as_saved(store, memory)[1], store.redactor), PERSONAL, memory.at)]
    for flag in ("pinned", "done"):
        if getattr(memory, flag):
            revision = memory_queries.mark_revision(store.index, memory.id, flag)
            mark = MemoryMarked(memory=memory.id, flag=flag, value=True, revision=revision)
            drafts.append(Draft(mark, PERSONAL))
    return drafts

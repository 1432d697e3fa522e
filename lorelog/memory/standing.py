"""Hiding memories, bringing them back, and marking them. Each returns whether anything changed."""

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft
from ledger.kinds import Flag, MemoryMarked, MemoryRestored, MemoryRetracted
from lorelog.capture.cleaning import clean
from lorelog.capture.sites import site_of
from lorelog.jsonl import well_formed
from lorelog.store import Store
from projections import memory_queries, projects
from projections.memory_queries import Memory

LONGEST_REASON = 2_000


def retract(store: Store, memory: Memory, reason: str = "") -> bool:
    with store.writing():
        if memory_queries.retractions(store.index, memory.id):
            return False
        reason = clean(well_formed(reason), store.redactor, LONGEST_REASON)
        drafts = [Draft(MemoryRetracted(memory=memory.id, reason=reason), memory.scope)]
        project = projects.get(store.index, memory.project)
        if (
            reason
            and project
            and site_of(store.index, store.settings, project).scope != memory.scope
        ):
            # The memory has gone to other devices, but words from its project no longer may.
            drafts = [Draft(drafts[0].body), Draft(MemoryRetracted(memory=memory.id), memory.scope)]
        store.append(drafts[:1] if memory.scope == DEVICE else drafts)
    return True


def restore(store: Store, memory: Memory) -> bool:
    with store.writing():
        standing = tuple(r.event for r in memory_queries.retractions(store.index, memory.id))
        if not standing:
            require_latest(store, memory)
            return False
        store.append([Draft(MemoryRestored(memory=memory.id, retractions=standing), memory.scope)])
    return True


def mark(store: Store, memory: Memory, flag: Flag, value: bool) -> bool:
    if flag == "done" and memory.kind != "todo":
        raise LorelogError(
            "not_a_todo",
            f"{memory.id} is a {memory.kind}, and only a todo can be done.",
            f"`lorelog recall retract {memory.id}` hides it.",
        )
    with store.writing():
        if value:
            require_latest(store, memory)
        if bool(getattr(memory_queries.get(store.index, memory.id), flag, value)) == value:
            return False
        revision = memory_queries.mark_revision(store.index, memory.id, flag) + 1
        marked = MemoryMarked(memory=memory.id, flag=flag, value=value, revision=revision)
        store.append([Draft(marked, memory.scope)])
    return True


def require_latest(store: Store, memory: Memory) -> None:
    if successors := memory_queries.successors(store.index, memory.id):
        raise LorelogError(
            "superseded",
            f"{memory.id} has been replaced by {', '.join(successors)}.",
            "Use that one instead.",
        )

"""Retracts, restores and marks memories. Those three return whether anything changed."""

from collections.abc import Collection

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft
from ledger.kinds import Flag, MemoryMarked, MemoryRestored, MemoryRetracted
from lorelog.capture.text_cleaning import clean
from lorelog.memory import sharing
from lorelog.policy import gate, permits
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import authority, memory_queries
from projections.memory_queries import Memory

LONGEST_REASON = 2_000


def retract(store: Store, memory: Memory, reason: str = "", *, for_all: bool = False) -> bool:
    """Hide a memory, in its pools too. A teammate's is hidden for the team only with `for_all`."""
    with store.writing():
        drafts = sharing.retracting(store, memory.id, _pools_to_tell(store, memory, for_all))
        if not memory_queries.retractions(store.index, memory.id):
            drafts += _retracting(store, memory, reason)
        store.append(drafts)
    return bool(drafts)


def restore(store: Store, memory: Memory, *, for_all: bool = False) -> bool:
    with store.writing():
        drafts = sharing.restoring(store, memory.id, _pools_to_tell(store, memory, for_all))
        if standing := tuple(r.event for r in memory_queries.retractions(store.index, memory.id)):
            restored = MemoryRestored(memory=memory.id, retractions=standing)
            drafts.append(Draft(restored, sharing.private_scope(memory)))
        if memory.archived:
            drafts += marking(store, memory, "archived", False)
        if not drafts:
            require_latest(store, memory)
        store.append(drafts)
    return bool(drafts)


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
        present = memory_queries.get(store.index, memory.id)
        if present is None or bool(getattr(present, flag)) == value:
            return False
        drafts = marking(store, memory, flag, value)
        if flag == "pinned" and value and memory.archived:
            drafts += marking(store, memory, "archived", False)
        store.append(drafts)
    return True


def marking(store: Store, memory: Memory, flag: Flag, value: bool) -> list[Draft]:
    revision = memory_queries.mark_revision(store.index, memory.id, flag) + 1
    marked = MemoryMarked(memory=memory.id, flag=flag, value=value, revision=revision)
    to_pools = memory.pools if memory.own and flag == "done" else []
    shared = sharing.marking_done(memory.id, to_pools, revision=revision, value=value)
    return [Draft(marked, sharing.private_scope(memory)), *shared]


def flags_of(store: Store, memory: Memory) -> list[Flag]:
    """The marks that a memory has now, which its copies and corrections take over."""
    record = memory_queries.record_of(store.index, memory.id)
    is_promoted = record.shown and authority.is_marked(record.shown, record.remarks, "promoted")
    marks: dict[Flag, object] = {
        "pinned": memory.pinned,
        "done": memory.done,
        "promoted": is_promoted,
    }
    return [flag for flag in marks if marks[flag]]


def hiding(store: Store, memory: Memory, retraction: MemoryRetracted) -> list[Draft]:
    """Draft the retraction of one of the user's memories. Its pools are not told the reason."""
    shared = sharing.retracting(store, memory.id, memory.pools)
    return [Draft(retraction, sharing.private_scope(memory)), *shared]


def cancelling(store: Store, memory: Memory, retractions: Collection[bytes]) -> list[Draft]:
    """Draft the cancellation of these retractions, and tell the pools if no other is left."""
    standing = {one.event for one in memory_queries.retractions(store.index, memory.id)}
    if not (chosen := standing.intersection(retractions)):
        return []
    restored = MemoryRestored(memory=memory.id, retractions=tuple(sorted(chosen)))
    shared = sharing.restoring(store, memory.id, memory.pools) if chosen == standing else []
    return [Draft(restored, sharing.private_scope(memory)), *shared]


def require_latest(store: Store, memory: Memory) -> None:
    if successors := memory_queries.successors(store.index, memory.id):
        raise LorelogError(
            "superseded",
            f"{memory.id} has been replaced by {', '.join(successors)}.",
            "Use that one instead.",
        )


def _retracting(store: Store, memory: Memory, reason: str) -> list[Draft]:
    scope = sharing.private_scope(memory)
    reason = clean(well_formed(reason), store.redactor, LONGEST_REASON)
    retraction = MemoryRetracted(memory=memory.id, reason=reason)
    if reason and scope != DEVICE and not permits.allows(store, memory.project, gate.DEVICES):
        # The memory has gone to other devices, but words from its project no longer may.
        return [Draft(retraction), Draft(MemoryRetracted(memory=memory.id), scope)]
    return [Draft(retraction, scope)]


def _pools_to_tell(store: Store, memory: Memory, for_all: bool) -> list[bytes]:
    if memory.own:
        return memory.pools
    if not for_all:
        return []
    sharing.require_author_or_admin(store, memory, "change what the team sees of")
    return [memory.scope]

"""Brings a team's copies of memories up to date just before a push, since they may have waited."""

from collections.abc import Iterable

from ledger.event import Draft, Event, is_team
from ledger.kinds import MemoryRestored, MemoryRetracted, MemorySaved
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.memory import publishing, sharing
from lorelog.memory.team_copy import redacted, versions_in_pool
from lorelog.store import Store
from projections import authority, memory_queries, team_copy_queries


def withdraw_outdated(store: Store, pool: bytes) -> None:
    """Retract our copies whose originals are hidden, unless a correction awaits approval.

    The device that hid one may not have had its copy, or the correction may have been dropped.
    """
    if outdated := team_copy_queries.outdated_copies(store.index, pool):
        with store.writing():
            corrections = (memory.id for memory in publishing.awaiting_review(store, pool))
            outdated -= set(versions_in_pool(store, corrections, pool))
            store.append(sharing.withdrawing(store, sorted(outdated), pool))


def repeat_private_changes(store: Store, pool: bytes) -> None:
    """Repeat for the team each restore or done mark made on a device that lacked the copy."""
    ids = team_copy_queries.copies_with_unshared_changes(store.index, pool)
    if changed := [id for id in ids if _unsent_changes(store, id, pool)]:
        with store.writing():
            store.append([draft for id in changed for draft in _unsent_changes(store, id, pool)])


def drop_withdrawn(store: Store, unsent: Iterable[Event]) -> None:
    """Erase unsent copies that have been retracted, with their earlier versions."""
    waiting, withdrawn, to_erase = {}, [], set()
    for event in unsent:
        match event.body:
            case MemorySaved(id=id, supersedes=earlier):
                waiting[id] = event.id, earlier
            case MemoryRetracted(memory=id) if _is_retracted_unsent(store, id, event.header.scope):
                withdrawn.append(id)
    while withdrawn:
        if (id := withdrawn.pop()) in waiting:
            copy, earlier = waiting.pop(id)
            to_erase.add(copy)
            withdrawn += earlier
    if to_erase:
        erasing.erase(store, ErasureTarget(events=frozenset(to_erase)))


def redact_again(store: Store, unsent: Iterable[Event]) -> None:
    """Replace unsent copies that hold text which has since become a known secret."""
    outdated = {}
    store.forget_redactors()
    for event in unsent:
        if isinstance(event.body, MemorySaved):
            clean = redacted(event.body, store.redactor_at(event.header.at))
            if clean != event.body:
                outdated[event.id] = Draft(clean, event.header.scope, event.header.at)
    if outdated:
        target = ErasureTarget(events=frozenset(outdated))
        erasing.erase(store, target, keep_hidden=False, along_with=list(outdated.values()))


def _unsent_changes(store: Store, id: str, pool: bytes) -> list[Draft]:
    record = memory_queries.record_of(store.index, id)
    private = [change for change in record.remarks if not is_team(change.author.scope)]
    told = [change for change in record.said_in(pool) if change.author.own]
    revision, value = _last_mark(private)
    drafts = []
    if (revision, value) > _last_mark(told):
        drafts += sharing.marking_done(id, [pool], revision=revision, value=value)
    if record.shown and authority.state(record.shown, record.remarks) == "current":
        # Pools sync apart, so a later retraction may be here before its private twin is.
        restored = max((change.at for change in private if change.verb == "restored"), default=0)
        standing = authority.retractions(record.copy_in(pool) or record.shown, told)
        if undone := tuple(r.author.event for r in standing if r.at < restored):
            drafts.append(Draft(MemoryRestored(memory=id, retractions=undone), pool))
    return drafts


def _last_mark(remarks: Iterable[authority.MemoryChange]) -> tuple[int, bool]:
    marks = ((mark.revision, bool(mark.detail)) for mark in remarks if mark.verb == "done")
    return max(marks, default=(0, False))


def _is_retracted_unsent(store: Store, id: str, pool: bytes) -> bool:
    """Whether a copy is retracted and was never sent. A copy requeued by a fork counts as sent."""
    record = memory_queries.record_of(store.index, id)
    copy = record.copy_in(pool)
    return bool(copy and copy.seq is None and authority.retractions(copy, record.said_in(pool)))

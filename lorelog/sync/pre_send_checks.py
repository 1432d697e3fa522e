"""The last look at what a team is about to get, since it may have waited for long."""

from collections.abc import Iterable

from ledger.event import Draft, Event, is_team
from ledger.kinds import MemoryRestored, MemoryRetracted, MemorySaved
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.memory import publishing, sharing
from lorelog.memory.team_copy import forebears_in, redacted
from lorelog.store import Store
from projections import authority, memory_queries


def withdraw_outdated(store: Store, pool: bytes) -> None:
    """Retract our copies whose originals are hidden, unless a correction awaits approval.

    The device that hid one may not have had its copy, or the correction may have been dropped.
    """
    if outdated := memory_queries.outdated_copies(store.index, pool):
        with store.writing():
            corrections = (memory.id for memory in publishing.awaiting_review(store, pool))
            outdated -= set(forebears_in(store, corrections, pool))
            store.append(sharing.withdrawing(store, sorted(outdated), pool))


def pass_on_remarks(store: Store, pool: bytes) -> None:
    """Tell the pool what we restored, or marked done, on a device that did not have the copy."""
    ids = memory_queries.spoken_of_privately(store.index, pool)
    if untold := [id for id in ids if _untold(store, id, pool)]:
        with store.writing():
            store.append([draft for id in untold for draft in _untold(store, id, pool)])


def drop_withdrawn(store: Store, unsent: Iterable[Event]) -> None:
    """Destroy copies that were taken back while they waited, with their earlier versions."""
    waiting, withdrawn, doomed = {}, [], set()
    for event in unsent:
        match event.body:
            case MemorySaved(id=id, supersedes=earlier):
                waiting[id] = event.id, earlier
            case MemoryRetracted(memory=id) if _is_withdrawn_unseen(store, id, event.header.scope):
                withdrawn.append(id)
    while withdrawn:
        if (id := withdrawn.pop()) in waiting:
            copy, earlier = waiting.pop(id)
            doomed.add(copy)
            withdrawn += earlier
    if doomed:
        erasing.erase(store, ErasureTarget(events=frozenset(doomed)))


def redact_again(store: Store, unsent: Iterable[Event]) -> None:
    """Replace copies that hold something which has become a known secret while they waited."""
    redactor, outdated = store.fresh_redactor(), {}
    for event in unsent:
        if isinstance(event.body, MemorySaved):
            clean = redacted(event.body, redactor)
            if clean != event.body:
                outdated[event.id] = Draft(clean, event.header.scope, event.header.at)
    if outdated:
        target = ErasureTarget(events=frozenset(outdated))
        erasing.erase(store, target, keep_hidden=False, along_with=list(outdated.values()))


def _untold(store: Store, id: str, pool: bytes) -> list[Draft]:
    record = memory_queries.record_of(store.index, id)
    private = [remark for remark in record.remarks if not is_team(remark.author.scope)]
    told = [remark for remark in record.said_in(pool) if remark.author.own]
    revision, value = _last_mark(private)
    drafts = []
    if (revision, value) > _last_mark(told):
        drafts += sharing.marking_done(id, [pool], revision=revision, value=value)
    if record.shown and authority.state(record.shown, record.remarks) == "current":
        # Pools sync apart, so a later retraction may be here before its private twin is.
        restored = max((remark.at for remark in private if remark.verb == "restored"), default=0)
        standing = authority.retractions(record.copy_in(pool) or record.shown, told)
        if undone := tuple(r.author.event for r in standing if r.at < restored):
            drafts.append(Draft(MemoryRestored(memory=id, retractions=undone), pool))
    return drafts


def _last_mark(remarks: Iterable[authority.MemoryChange]) -> tuple[int, bool]:
    marks = ((mark.revision, bool(mark.detail)) for mark in remarks if mark.verb == "done")
    return max(marks, default=(0, False))


def _is_withdrawn_unseen(store: Store, id: str, pool: bytes) -> bool:
    """A copy that waits again after a fork has been seen, and its retraction must follow it."""
    record = memory_queries.record_of(store.index, id)
    copy = record.copy_in(pool)
    return bool(copy and copy.seq is None and authority.retractions(copy, record.said_in(pool)))

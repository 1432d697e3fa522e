"""Checks one consolidation change, and drafts the events that make it or undo it.

What is merged or folded is retracted, and not superseded, because a retraction can be cancelled.
"""

from collections.abc import Iterable, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import Flag, MemoryMarked, MemoryRetracted, MemorySaved, Tidying, Verb
from lorelog.memory import status
from lorelog.memory.consolidation import retraction_reasons
from lorelog.memory.consolidation.groups import (
    MemoryGroup,
    audience_of,
    is_by_person,
    mergeable_audience,
)
from lorelog.memory.consolidation.retraction_reasons import Reason
from lorelog.memory.consolidation.unused_memories import is_promoted
from lorelog.memory.share_review import echoes_private
from lorelog.memory.team_copy import copy_for
from lorelog.memory.validation import MOST_FILES, new_id, validated
from lorelog.recall.file_fingerprints import MOST_SKETCHES
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory

_FLAGS: dict[Verb, Flag] = {"close": "done", "archive": "archived", "promote": "promoted"}
_MOST_SOURCES = 200


class ConsolidationChange(msgspec.Struct, frozen=True):
    verb: Verb
    memories: tuple[Memory, ...]
    kept: Memory | None = None
    """The memory that a fold keeps."""
    kind: str = ""
    title: str = ""
    body: str = ""
    """`kind`, `title` and `body` are those of the memory that a merge makes."""


def within(
    store: Store,
    group: MemoryGroup,
    verb: Verb,
    ids: Sequence[str],
    kind: str = "",
    title: str = "",
    body: str = "",
) -> ConsolidationChange:
    """Build the change that a model or an agent asks for in a group, or raise if it is barred."""
    if outsiders := set(ids) - {member.id for member in group.members}:
        raise _refused("outside_group", f"{min(outsiders)[:60]} is not in the group that you hold.")
    chosen = tuple(member for member in group.members if member.id in ids)
    if len(chosen) < (2 if verb == "merge" else 1):
        raise _refused("invalid_arguments", f"Too few memories to {verb}.")
    if verb == "discard" and (theirs := next(filter(is_by_person, chosen), None)):
        raise _refused("not_allowed", f"{theirs.id} is a person's own, so it is never discarded.")
    change = ConsolidationChange(verb, chosen, None, kind or chosen[-1].kind, title, body)
    if verb == "merge":
        if any((part.kind == "preference") != (change.kind == "preference") for part in chosen):
            raise _refused("not_allowed", "Preferences make a preference, and nothing else does.")
        if group.audience.pools and echoes_private(store, change):
            raise _refused("not_allowed", "It repeats a private memory, and would go to a team.")
    return change


def is_current(store: Store, change: ConsolidationChange) -> bool:
    """Whether the change's memories, and their readers, are as they were when it was planned."""
    planned = (*change.memories, change.kept) if change.kept else change.memories
    if not are_unchanged(store, planned):
        return False
    return change.verb != "merge" or all(mergeable_audience(store, memory) for memory in planned)


def are_unchanged(store: Store, memories: Iterable[Memory]) -> bool:
    return all(memory_queries.get(store.index, memory.id) == memory for memory in memories)


def drafts_to_apply(
    store: Store, change: ConsolidationChange, run: str
) -> tuple[list[Draft], Tidying]:
    """Draft the events that make the change, and the record of it for the run."""
    verb, ids = change.verb, tuple(memory.id for memory in change.memories)
    if verb in ("close", "archive", "promote"):
        drafts = [d for m in change.memories for d in status.marking(store, m, _FLAGS[verb], True)]
        return drafts, Tidying(verb, ids)
    drafts, successor = [], ""
    if change.kept:  # Its duplicates may be the ones that were in use.
        drafts, successor = status.marking(store, change.kept, "archived", False), change.kept.id
    elif verb == "merge":
        drafts, successor = _merging(store, change)
    for memory in change.memories:
        drafts += _retracting(store, memory, Reason(verb, run, successor))
    return drafts, Tidying(verb, ids, successor)


def drafts_to_undo(store: Store, done: Tidying, run: str) -> list[Draft] | None:
    """Draft the events that undo a change. None if its result was corrected or merged since."""
    found = [memory for id in done.memories if (memory := memory_queries.get(store.index, id))]
    if flag := _FLAGS.get(done.verb):
        return [draft for memory in found for draft in status.marking(store, memory, flag, False)]
    drafts = []
    if done.verb == "merge" and (merged := memory_queries.get(store.index, done.result)):
        was_merged_again = "merge" in retraction_reasons.acts_on(store.index, merged.id)
        if merged.state == "superseded" or was_merged_again:
            return None
        if merged.state == "current":
            drafts += _retracting(store, merged, Reason("undo", run))
    for memory in found:
        hiding = memory_queries.retractions(store.index, memory.id)
        ours = [one.event for one in hiding if _is_for(one.reason, done, run)]
        drafts += status.cancelling(store, memory, ours)
    return drafts


def _is_for(text: str, done: Tidying, run: str) -> bool:
    """Whether a retraction came from this run, or from the same fold on another device."""
    if (reason := retraction_reasons.parsed(text)) is None:
        return False
    is_same_fold = reason.act == done.verb == "fold" and reason.successor == done.result
    return reason.run == run or is_same_fold


def _retracting(store: Store, memory: Memory, reason: Reason) -> list[Draft]:
    return status.hiding(store, memory, MemoryRetracted(memory=memory.id, reason=str(reason)))


def _merging(store: Store, change: ConsolidationChange) -> tuple[list[Draft], str]:
    """Draft the merged memory, and return its ID too. Only pools that had every part get it."""
    (audience, *others) = {audience_of(store, memory) for memory in change.memories}
    if audience is None or others:
        raise _refused("not_allowed", "These memories do not have the same readers.")
    parts = [as_saved(store, memory) for memory in change.memories]
    newest, at = parts[-1], change.memories[-1].at
    # Citing the parts lets an erasure of any of them reach the whole.
    sources = [*(m.event for m in change.memories), *(id for part in parts for id in part.sources)]
    sketches = {sketch.path: sketch for part in parts for sketch in part.sketches}
    are_in_one_folder = all(part.subdirectory == newest.subdirectory for part in parts)
    merged = MemorySaved(
        id=new_id(),
        kind=change.kind,
        title=change.title,
        body=change.body,
        project=newest.project,
        origin="consolidation",
        inferred=not any(map(is_by_person, change.memories)),
        private=audience.private,
        stated=all(memory.is_instruction for memory in change.memories),
        tentative=all(memory.tentative for memory in change.memories),
        general=any(part.general for part in parts),
        sources=tuple(dict.fromkeys(sources))[:_MOST_SOURCES],
        subdirectory=newest.subdirectory if are_in_one_folder else "",
        branch=newest.branch,
        commit=newest.commit,
        files=tuple(dict.fromkeys(file for part in parts for file in part.files))[:MOST_FILES],
        sketches=tuple(sketches.values())[:MOST_SKETCHES],
        written_for=tuple(
            p for p in audience.pools if all(p in part.written_for for part in parts)
        ),
    )
    merged = validated(merged, store.redactor)
    copies = [Draft(copy_for(store, merged, pool, at), pool, at) for pool in audience.pools]
    # It has its newest part's date, so without a mark it would look long unused.
    flags: dict[Flag, bool] = {"archived": False}
    if any(is_promoted(store, memory) for memory in change.memories):
        flags["promoted"] = True
    marks = (MemoryMarked(memory=merged.id, flag=f, value=flags[f], revision=1) for f in flags)
    own = [Draft(merged, audience.scope, at), *(Draft(mark, audience.scope) for mark in marks)]
    return [*own, *copies], merged.id


def _refused(code: str, message: str) -> LorelogError:
    return LorelogError(code, message, "Nothing was changed.")

"""One change that a run makes: whether it is allowed, its events, and the events that undo it.

What is merged or folded is retracted, and not superseded, because a retraction can be cancelled.
"""

from collections.abc import Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import Flag, MemoryRestored, MemoryRetracted, MemorySaved, Tidying, Verb
from lorelog.memory import sharing, standing
from lorelog.memory.consolidation.groups import Group, audience_of, is_a_persons
from lorelog.memory.copies import copy_for
from lorelog.memory.drafting import MOST_FILES, new_id, vetted
from lorelog.recall.memories import as_saved
from lorelog.recall.sketches import MOST_SKETCHES
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory

_FLAGS: dict[Verb, Flag] = {"close": "done", "archive": "archived", "promote": "promoted"}
_REASONS: dict[Verb, str] = {
    "fold": "a duplicate of",
    "merge": "merged into",
    "discard": "discarded",
}
_MOST_SOURCES = 200


class Change(msgspec.Struct, frozen=True):
    verb: Verb
    memories: tuple[Memory, ...]
    kept: Memory | None = None
    """What a fold leaves."""
    kind: str = ""
    title: str = ""
    body: str = ""
    """These three are a merge's."""


def within(
    group: Group, verb: Verb, ids: Sequence[str], kind: str = "", title: str = "", body: str = ""
) -> Change:
    """What a model or an agent asks for, if it may have it."""
    if strangers := set(ids) - {member.id for member in group.members}:
        raise _refused("outside_group", f"{min(strangers)[:60]} is not in the group that you hold.")
    chosen = tuple(member for member in group.members if member.id in ids)
    if len(chosen) < (2 if verb == "merge" else 1):
        raise _refused("invalid_arguments", f"Too few memories to {verb}.")
    if verb == "discard" and (theirs := next(filter(is_a_persons, chosen), None)):
        raise _refused("not_allowed", f"{theirs.id} is a person's own, so it is never discarded.")
    if kind == "preference" and not any(member.kind == kind for member in chosen):
        raise _refused("not_allowed", "Only a person can make a preference.")
    return Change(verb, chosen, None, kind or chosen[-1].kind, title, body)


def is_current(store: Store, change: Change) -> bool:
    """Whether its memories, and who can read them, are as they were when it was planned."""
    planned = (*change.memories, *filter(None, [change.kept]))
    return all(memory_queries.get(store.index, memory.id) == memory for memory in planned)


def carried_out(store: Store, change: Change, run: str) -> tuple[list[Draft], Tidying]:
    ids, drafts = tuple(memory.id for memory in change.memories), []
    if flag := _FLAGS.get(change.verb):
        drafts = [d for m in change.memories for d in standing.marking(store, m, flag, True)]
        return drafts, Tidying(change.verb, ids)
    result = change.kept.id if change.kept else ""
    if change.verb == "merge":
        drafts, result = _merging(store, change)
    reason = f"{_REASONS[change.verb]} {result}".strip() + f" ({run})"
    for memory in change.memories:
        drafts.append(Draft(MemoryRetracted(memory=memory.id, reason=reason), memory.scope))
        drafts += sharing.retracting(store, memory.id, memory.pools)
    return drafts, Tidying(change.verb, ids, result)


def undoing(store: Store, done: Tidying, run: str) -> list[Draft] | None:
    """None if someone has since corrected what it made, and so has the last word."""
    found = [memory for id in done.memories if (memory := memory_queries.get(store.index, id))]
    if flag := _FLAGS.get(done.verb):
        return [draft for memory in found for draft in standing.marking(store, memory, flag, False)]
    drafts = []
    if done.verb == "merge" and (merged := memory_queries.get(store.index, done.result)):
        if merged.state == "superseded":
            return None
        if merged.state == "current":
            drafts.append(
                Draft(MemoryRetracted(memory=merged.id, reason=f"undone ({run})"), merged.scope)
            )
            drafts += sharing.retracting(store, merged.id, merged.pools)
    for memory in found:
        standing_ones = memory_queries.retractions(store.index, memory.id)
        if ours := tuple(r.event for r in standing_ones if r.reason.endswith(f"({run})")):
            drafts.append(Draft(MemoryRestored(memory=memory.id, retractions=ours), memory.scope))
            drafts += sharing.restoring(
                store, memory.id, memory.pools * (len(ours) == len(standing_ones))
            )
    return drafts


def _merging(store: Store, change: Change) -> tuple[list[Draft], str]:
    """It goes to the pools that had every part and no other, whatever the project is bound to."""
    (audience, *others) = {audience_of(store, memory) for memory in change.memories}
    if audience is None or others:
        raise _refused("not_allowed", "These memories do not have the same readers.")
    parts = [as_saved(store, memory)[1] for memory in change.memories]
    newest, at = parts[-1], change.memories[-1].at
    # Citing the parts lets an erasure of any of them reach the whole.
    sources = [*(m.event for m in change.memories), *(id for part in parts for id in part.sources)]
    sketches = {sketch.path: sketch for part in parts for sketch in part.sketches}
    merged = MemorySaved(
        id=new_id(),
        kind=change.kind,
        title=change.title,
        body=change.body,
        project=newest.project,
        origin="consolidation",
        inferred=not any(map(is_a_persons, change.memories)),
        private=audience.private,
        sources=tuple(dict.fromkeys(sources))[:_MOST_SOURCES],
        subdirectory=newest.subdirectory
        * all(p.subdirectory == newest.subdirectory for p in parts),
        branch=newest.branch,
        commit=newest.commit,
        files=tuple(dict.fromkeys(file for part in parts for file in part.files))[:MOST_FILES],
        sketches=tuple(sketches.values())[:MOST_SKETCHES],
        written_for=tuple(
            p for p in audience.pools if all(p in part.written_for for part in parts)
        ),
    )
    merged = vetted(merged, store.redactor)
    copies = [Draft(copy_for(store, merged, pool), pool, at) for pool in audience.pools]
    return [Draft(merged, audience.scope, at), *copies], merged.id


def _refused(code: str, message: str) -> LorelogError:
    return LorelogError(code, message, "Nothing was changed.")

"""Queues the notes that need a person's eye, and carries out what the person decides.

Decisions are gathered first and applied together. Until then any of them can be undone exactly,
and none has reached a team.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Literal, NamedTuple

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import MemorySeen
from lorelog.extract.retire_rule_notes import awaits_a_model
from lorelog.memory import saving, sharing, sightings, status
from lorelog.memory.consolidation.retraction_reasons import UNWANTED
from lorelog.memory.standing_rules import RulesFile
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import formatting, memory_search, note_ranking
from lorelog.recall.note_ranking import Note
from lorelog.recall.query_syntax import parse, snippet
from lorelog.recall.ranking_context import last_checkout
from lorelog.recall.views import Detail
from lorelog.store import Store
from lorelog.text.contradictions import contradicts
from lorelog.text.restatements import is_stated_in
from projections import memory_queries
from projections import sightings as seen
from projections.memory_queries import Memory, MemoryFilter

Reason = Literal["conflict", "recurring", "tentative", "new"]
Verdict = Literal["keep", "edit", "drop", "pin", "write"]

RECURRING_SESSIONS = 3
"""A rule that was seen in this many sessions is offered for AGENTS.md."""

_LEADING = 80
_LONGEST_QUOTE = 360
_MOST_QUOTES = 2


class Quote(msgspec.Struct, frozen=True):
    role: str
    text: str


class Rival(msgspec.Struct, frozen=True):
    id: str
    title: str


class ReviewItem(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    reason: Reason
    kind: str
    title: str
    body: str
    time: str
    sessions: int
    """The number of sessions that showed the note."""
    session: str | None
    evidence: list[Quote]
    conflicts_with: list[Rival]
    diff: str
    """What writing the note into the project's AGENTS.md would change, if that is offered."""


class ReviewQueue(msgspec.Struct, frozen=True):
    items: list[ReviewItem]
    more: int
    """The number of further new notes."""
    rules_file: str | None


class Decision(NamedTuple):
    id: str
    verdict: Verdict
    title: str = ""
    """The new wording, for `edit`."""


class ReviewResult(NamedTuple):
    done: Counter[Verdict]
    errors: list[LorelogError]

    def __str__(self) -> str:
        words = {"keep": "kept", "edit": "edited", "drop": "dropped", "pin": "pinned"}
        parts = [f"{count} {words.get(v, 'written to the file')}" for v, count in self.done.items()]
        return f"Saved: {', '.join(parts)}." if parts else "Nothing was changed."


def queue(store: Store, context: ProjectContext, limit: int) -> ReviewQueue:
    """List conflicts first, then rules that keep recurring, then the newest unreviewed notes."""
    context.require(gate.RECALL, "There is nothing to review")
    index, file = store.index, _rules_file(store, context)
    only = MemoryFilter(
        projects=context.visible, kinds=note_ranking.KINDS, unfinished=True, trusted=()
    )
    unreviewed = msgspec.structs.replace(only, unreviewed=True)
    new = note_ranking.notes_of(index, memory_queries.latest(index, unreviewed, limit))
    leading = note_ranking.ranked_notes(index, only)[:_LEADING]
    notes = {note.memory.id: note for note in (*new, *leading)}
    confirmed = seen.confirmations(index, notes)
    rivals = _conflicts(store, [note.memory for note in notes.values()], confirmed)
    rules = [n.memory.id for n in notes.values() if file and _suits_the_file(store, n, file)]
    reasons: dict[str, Reason] = dict.fromkeys(rivals, "conflict")
    for id in rules:
        if confirmed.get(id, 0) < notes[id].last_seen:
            reasons.setdefault(id, "recurring")
    for note in new:
        if not awaits_a_model(store, note.memory):
            reasons.setdefault(note.memory.id, "tentative" if note.memory.tentative else "new")

    def item(note: Note, reason: Reason) -> ReviewItem:
        detail = memory_search.detail(store, note.memory, payloads=True)
        return ReviewItem(
            id=detail.id,
            reason=reason,
            kind=detail.kind,
            title=detail.title,
            body="" if detail.body.rstrip(".") in detail.title else detail.body,
            time=detail.time,
            sessions=note.sessions,
            session=detail.session,
            evidence=[*_evidence(detail)][:_MOST_QUOTES],
            conflicts_with=[Rival(other.id, other.title) for other in rivals.get(detail.id, ())],
            diff=file.diff_for(detail.title) if file and detail.id in rules else "",
        )

    listed = [*reasons][:limit]
    waiting = sum(memory_queries.count_by_kind(index, unreviewed).values())
    more = waiting - sum(n.memory.id in listed or n.memory.id not in reasons for n in new)
    items = [item(notes[id], reasons[id]) for id in listed]
    return ReviewQueue(items, more, file.path.name if file else None)


def apply(store: Store, context: ProjectContext, decisions: Sequence[Decision]) -> ReviewResult:
    """Carry out the decisions. One that fails, as for a note replaced meanwhile, stops no other."""
    result = ReviewResult(Counter(), [])
    for decision in decisions:
        try:
            _carry_out(store, context, memory_search.find(store.index, decision.id), decision)
            result.done[decision.verdict] += 1
        except LorelogError as error:
            result.errors.append(error)
    return result


def _carry_out(store: Store, context: ProjectContext, memory: Memory, decision: Decision) -> None:
    status.require_latest(store, memory)
    if decision.verdict == "drop":
        status.retract(store, memory, UNWANTED)
        return
    if memory.state != "current":
        raise LorelogError("retracted", f"{memory.id} has been retracted meanwhile.")
    if decision.verdict == "edit" and decision.title != memory.title:
        saving.edit(store, memory, None, decision.title, None)
        return
    if decision.verdict == "pin":
        status.mark(store, memory, "pinned", True)
    elif decision.verdict == "write":
        file, (note,) = _rules_file(store, context), note_ranking.notes_of(store.index, [memory])
        if not (file and _suits_the_file(store, note, file)):
            raise LorelogError("not_allowed", f"{memory.id} is no longer offered for the file.")
        file.write([memory.title])
    with store.writing():
        confirmation = Draft(MemorySeen(memory=memory.id), sharing.private_scope(memory))
        store.append(sightings.seen_again(store, memory, confirmation))


def _conflicts(
    store: Store, memories: Sequence[Memory], confirmed: dict[str, int]
) -> dict[str, list[Memory]]:
    """Pair the notes that rule each other out, unless one was confirmed since both existed."""
    pairs = [
        (new, old)
        for new, old in combinations(sorted(memories, key=lambda memory: -memory.at), 2)
        if contradicts(new.title, old.title)
    ]
    pairs += (
        (memory, r) for memory in memories for r in memory_queries.rivals(store.index, memory)
    )
    found: dict[str, list[Memory]] = {}
    known = {memory.id for memory in memories}
    for pair in pairs:
        for one, other in (pair, pair[::-1]):
            is_settled = confirmed.get(one.id, 0) > max(one.at, other.at)
            if one.id in known and not is_settled and other not in found.get(one.id, ()):
                found.setdefault(one.id, []).append(other)
    return found


def _rules_file(store: Store, context: ProjectContext) -> RulesFile | None:
    checkout = context.checkout or last_checkout(store.index, context.project)
    with suppress(LorelogError, OSError):
        return RulesFile(checkout.root) if checkout and not checkout.loose else None
    return None


def _suits_the_file(store: Store, note: Note, file: RulesFile) -> bool:
    memory = note.memory
    if memory.kind != "preference" or note.sessions < RECURRING_SESSIONS:
        return False
    is_private = memory_search.as_saved(store, memory).private
    permit = Permit(
        store, Origin(private=is_private, everywhere=not memory.project), gate.TO_REPOSITORY
    )
    return not (permit.denial() or is_stated_in([file.text], memory.title))


def _evidence(detail: Detail) -> Iterator[Quote]:
    """Quote the turns that a note cites, the person's own first."""
    turns = [source.payload for source in detail.sources if source.payload]
    for turn in sorted(turns, key=lambda turn: turn.role != "user"):
        text = "\n".join(filter(None, (turn.input, turn.text)))
        yield Quote(turn.role, snippet(text, parse(formatting.flat(detail.title)), _LONGEST_QUOTE))

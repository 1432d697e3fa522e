"""The frame: what a session or a subagent is told as it starts."""

import re
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from ledger.event import now
from ledger.kinds import Prompt
from ledger.store import Ledger
from lorelog.config import settings
from lorelog.recall import formatting, note_ranking
from lorelog.recall.note_ranking import Note
from lorelog.recall.prompt_digest import Injection, tokens_in
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.served import Recipient
from lorelog.text import times
from lorelog.text.recall_headings import EVIDENCE, INSTRUCTIONS
from lorelog.text.similarity import Relation, relation
from projections import memory_queries, session_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

MOST_LINES = 80
_RECENT_PROMPTS = 40
_START_OF_A_PROMPT = 600
_MOST_LATE_NOTES = 8
_LONGEST_OUTCOME = 400
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])|\n")


class Contents(msgspec.Struct, frozen=True):
    """The notes and summaries from which one project's frames are made."""

    notes: list[Note]
    """The leading notes, best first. Only a teammate's correction contradicts another."""
    ranked: list[Note]
    """All the ranked notes, including those that do not lead."""
    total: int
    """The number of notes that the project has."""
    summaries: list[Memory]
    """The latest session summaries, newest first."""


def cache_key_of(index: Index) -> object:
    """Return a cache key that changes whenever the contents of a frame may have changed."""
    return index.revision, now() // times.DAY, session_queries.last_prompt(index)


def contents_of(index: Index, ledger: Ledger, only: MemoryFilter) -> Contents:
    ranked = note_ranking.unprompted(
        note_ranking.ranked_notes(index, only, _recent_prompts(index, ledger, only))
    )
    claims = replace(only, kinds=note_ranking.KINDS, unfinished=True)
    total = sum(memory_queries.count_by_kind(index, claims).values())
    summaries = memory_queries.latest(index, replace(only, kinds=("summary",), trusted=()), 2)
    leading = _with_corrections(index, _without_conflicts(index, ranked[:MOST_LINES]), ranked)
    return Contents(leading, ranked, total, summaries)


def frame(
    index: Index,
    contents: Contents,
    limits: settings.InjectionSettings,
    ranking: RankingContext,
    to: Recipient,
) -> Injection:
    """Build a session's opening text: guidance, the notes that fit, and how the last one ended.

    A subagent has its task, so it is told neither of open work nor of the last session.
    """
    budget = limits.budget_tokens
    advice = formatting.guidance(limits.policy)
    opening = Injection(advice if tokens_in(advice) <= budget else "")
    last = Injection() if to.subagent else _last_session(index, contents.summaries, to.session)
    last = last if tokens_in(last.text) <= budget // 4 else Injection()
    budget -= sum(map(tokens_in, (opening.text, last.text, formatting.left_out(contents.total))))
    due = [note for note in contents.notes if not (to.subagent and note.memory.kind == "todo")]
    listed = listing(index, due, budget, ranking)
    left_out = contents.total - len(listed.memories)
    rest = Injection(formatting.left_out(left_out) if left_out > 0 and budget >= 0 else "")
    return opening + listed + rest + last


def late_notes(index: Index, only: MemoryFilter, after: int, session: str) -> list[Note]:
    """Return the rules and general notes that other sessions saved after a ledger position.

    A model is still reading the last session when `/clear` starts the next one.
    """
    recent = replace(only, kinds=note_ranking.KINDS, unfinished=True, since=now() - times.DAY)
    found = memory_queries.stored_after(index, after, recent, _MOST_LATE_NOTES)
    taught = [memory for memory in found if memory.session not in ("", session)]
    wanted = [memory for memory in taught if memory.is_instruction or memory.general]
    if not wanted:
        return []
    return _without_conflicts(index, note_ranking.unprompted(note_ranking.notes_of(index, wanted)))


def listing(
    index: Index, ranked: Iterable[Note], budget: int, ranking: RankingContext
) -> Injection:
    """List the notes that fit in `budget` tokens, as whole lines under their headings.

    Words do not show every change of mind, so the instructions stand in the order of authority.
    """
    sections: dict[str, list[tuple[Note, str]]] = {INSTRUCTIONS: [], EVIDENCE: []}
    for note in ranked:
        if tokens_in(note.text) > budget:  # This spares checking the note's files.
            continue
        memory = note.memory
        heading = INSTRUCTIONS if memory.is_instruction else EVIDENCE
        labels = [*_labels(note), *ranking.caveats(memory).labels]
        line = formatting.short_line(memory_queries.short_id(index, memory.id), labels, note.text)
        cost = tokens_in(line) + (0 if sections[heading] else tokens_in(heading))
        if cost <= budget:
            budget -= cost
            sections[heading].append((note, line))
    sections[INSTRUCTIONS].sort(key=lambda pair: _authority(pair[0]), reverse=True)
    listed = Injection()
    for heading, pairs in sections.items():
        lines = {note.memory.id: line for note, line in pairs}
        listed += Injection("\n".join([heading, *lines.values()]) if lines else "", tuple(lines))
    return listed


def _recent_prompts(index: Index, ledger: Ledger, only: MemoryFilter) -> str:
    theirs = session_queries.SessionFilter(projects=only.projects)
    events = ledger.at(session_queries.newest_prompts(index, theirs, _RECENT_PROMPTS))
    prompts = (event.body for event in events if isinstance(event.body, Prompt))
    return "\n".join(prompt.text[:_START_OF_A_PROMPT] for prompt in prompts)


def _without_conflicts(index: Index, ranked: Sequence[Note]) -> list[Note]:
    """Drop each note that conflicts with one of higher authority."""
    kept: dict[str, Note] = {}
    for note in sorted(ranked, key=_authority, reverse=True):
        memory = note.memory
        is_outranked = any(rival.id in kept for rival in memory_queries.rivals(index, memory))
        if not (is_outranked or any(_disagree(note, other) for other in kept.values())):
            kept[memory.id] = note
    return [note for note in ranked if note.memory.id in kept]


def _with_corrections(index: Index, leading: Sequence[Note], ranked: Sequence[Note]) -> list[Note]:
    """Put a teammate's correction before the note that it corrects, whatever its own rank."""
    allowed, together = {note.memory.id: note for note in ranked}, dict[str, Note]()
    for note in leading:
        for memory in [*memory_queries.corrections(index, note.memory)[:1], note.memory]:
            if memory.id in allowed:
                together.setdefault(memory.id, allowed[memory.id])
    return [*together.values()]


def _disagree(one: Note, other: Note) -> bool:
    """Whether only one of two notes may be listed. A teammate's may update a fact of our own."""
    new, old = (one, other) if one.last_seen >= other.last_seen else (other, one)
    if old.memory.own and not (new.memory.own or old.memory.is_instruction):
        return False
    return relation(new.memory, old.memory) is Relation.CONTRADICTS


def _authority(note: Note) -> tuple[object, ...]:
    memory = note.memory
    is_a_persons = memory.is_instruction or not memory.inferred
    standing = (memory.pinned, memory.own, is_a_persons, bool(memory.project))
    return *standing, note.last_seen, memory.id


def _labels(note: Note) -> list[str]:
    """Return the labels that change how a note should be read, such as "todo" or its sharer."""
    memory, labels = note.memory, []
    if memory.kind in ("todo", "attempt"):
        labels.append(memory.kind)
    elif memory.kind == "preference" and not memory.is_instruction:
        kind = (
            "the user said" if memory.is_quotation else "habit" if memory.inferred else memory.kind
        )
        labels += [kind, f"seen {note.sessions}x"] if note.sessions > 1 else [kind]
    if not memory.own:
        labels.append(formatting.shared_by(memory.teammate))
    return labels


def _last_session(index: Index, summaries: Sequence[Memory], session: str) -> Injection:
    """Return a line with the previous session's title and the first sentence of its summary."""
    if (summary := next((each for each in summaries if each.session != session), None)) is None:
        return Injection()
    ours = session_queries.SessionFilter(projects=(summary.project,), since=summary.at)
    later = session_queries.newest(index, ours, 3)
    is_last = all(each.id in (session, summary.session) for each in later)
    outcome = _SENTENCE_END.split(summary.body[: 2 * _LONGEST_OUTCOME].strip(), maxsplit=1)[0]
    parts = [summary.title, outcome if len(outcome.encode()) <= _LONGEST_OUTCOME else ""]
    line = formatting.summary_line(is_last, str(times.day_of(summary.at)), [*filter(None, parts)])
    return Injection(line, (summary.id,))

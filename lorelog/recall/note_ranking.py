"""A project's notes, ranked by how likely the next session is to need each."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from ledger.event import now
from ledger.kinds import MEMORY_KINDS
from lorelog.recall import feedback, formatting
from lorelog.text.similarity import TASK, keywords
from lorelog.text.times import DAY
from lorelog.text.words import FUNCTION_WORDS
from projections import match, memory_queries, sightings
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter
from projections.tokens import UNSPACED

OPEN_WORK_DAYS = 14
KINDS = tuple(kind for kind in MEMORY_KINDS if kind != "summary")
"""The kinds of memory that make a claim, which a summary does not."""

_CANDIDATES = 120
_PER_LATER_NOTE = 0.3
_INSTRUCTION = 0.6
_GENERAL = 0.8
_TOPICAL = 2.5
_MOST_WORDS = 100
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_{UNSPACED}]{{3,40}}")
_SHORTEST_CLAIM = 32
_LONGEST_LINE = 600
_FREE_FORM_ORIGINS = ("person", "agent", "import")
"""The origins whose titles may be mere labels, which do not state the claim."""


class Note(msgspec.Struct, frozen=True):
    memory: Memory
    text: str
    """The memory as one line."""
    sessions: int
    """The number of sessions in which the memory was observed."""
    last_seen: int


def ranked_notes(index: Index, only: MemoryFilter, recent_work: str = "") -> list[Note]:
    """Rank a project's notes, pinned ones first. In a large store, only likely leaders are read.

    A note ranks higher the more of its words are in the text of the project's `recent_work`.
    """
    claims, topical = replace(only, kinds=KINDS, unfinished=True), keywords(recent_work)
    candidates = [
        *memory_queries.newest(index, replace(claims, kinds=(), pinned=True), _CANDIDATES),
        *memory_queries.latest(index, replace(claims, kinds=("preference",)), _CANDIDATES),
        *memory_queries.newest_general(index, claims, _CANDIDATES),
        *memory_queries.most_seen(index, claims, _CANDIDATES),
        *memory_queries.latest(index, claims, _CANDIDATES),
        *about(index, claims, recent_work, _CANDIDATES),
    ]
    notes = sorted(notes_of(index, candidates), key=lambda note: -note.last_seen)
    scores = {note.memory.id: _score(note, later, topical) for later, note in enumerate(notes)}
    return sorted(notes, key=lambda note: (not note.memory.pinned, -scores[note.memory.id]))


def about(index: Index, only: MemoryFilter, text: str, limit: int) -> list[Memory]:
    """The memories that share most of a long text's recurring words, the best first."""
    counts = Counter(word for line in text.lower().split("\n") for word in set(_WORD.findall(line)))
    frequent = sorted(
        counts.keys() - FUNCTION_WORDS, key=lambda word: (-counts[word] * len(word), word)
    )
    if not frequent:
        return []
    expression = match.any_of(map(match.phrase, frequent[:_MOST_WORDS]))
    return [memory for memory, _ in memory_queries.search(index, expression, only, limit)]


def notes_of(index: Index, memories: Iterable[Memory]) -> list[Note]:
    """Make one note for each distinct memory, in the same order."""
    distinct = {memory.id: memory for memory in memories}
    seen = sightings.of(index, distinct)
    notes = []
    for id, memory in distinct.items():
        times = [sighting.at for sighting in seen.get(id, [])]
        notes.append(Note(memory, text_of(memory), max(1, len(times)), max([memory.at, *times])))
    return notes


def unprompted(notes: Sequence[Note]) -> list[Note]:
    """The notes that a session may be given although nobody asked about them."""
    stale_before = now() - OPEN_WORK_DAYS * DAY

    def is_wanted(note: Note) -> bool:
        is_abandoned = note.memory.kind == "todo" and note.last_seen < stale_before
        return not (is_abandoned or feedback.is_muted(note.memory))

    return [note for note in notes if note.memory.pinned or is_wanted(note)]


def text_of(memory: Memory) -> str:
    """Return a memory's line: its title, with the body if the title is a label or was cut short."""
    title = formatting.flat(memory.title)
    body = formatting.flat(memory.body[: 2 * _LONGEST_LINE].partition(TASK)[0])
    if not body or body in title or len(body.encode()) > _LONGEST_LINE:
        return title
    if title.removesuffix("…") in body:
        return body if title.endswith(("…", ":")) or memory.pinned else title
    heading = title.rpartition(" › ")[2]  # An imported section's title is a path of headings.
    is_label = len(heading.encode()) < _SHORTEST_CLAIM and memory.origin in _FREE_FORM_ORIGINS
    return f"{title} — {body}" if is_label or memory.pinned else title


def _score(note: Note, later: int, topical: frozenset[str]) -> float:
    """Score a note. Age is counted in `later` notes, so an idle project forgets nothing."""
    memory, words = note.memory, keywords(note.memory.title[:_LONGEST_LINE])
    return (
        _TOPICAL * len(words & topical) / max(1, len(words))
        + math.log(note.sessions * feedback.factor(memory))
        - _PER_LATER_NOTE * math.log(1 + later)
        + _INSTRUCTION * memory.is_instruction
        + _GENERAL * memory.general
    )

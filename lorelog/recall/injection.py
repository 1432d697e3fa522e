"""What an agent is told unasked: a frame when a session starts, and a digest with a prompt."""

from collections.abc import Collection, Sequence
from itertools import filterfalse
from typing import Any

import msgspec

from ledger.event import now
from ledger.kinds import MEMORY_KINDS
from lorelog.config.settings import PromptContext
from lorelog.memory.likeness import repeats
from lorelog.recall import feedback, wording
from lorelog.recall.gate import Shelf, relevant
from lorelog.recall.terms import terms_of
from lorelog.recall.vantage import NOWHERE, Vantage
from lorelog.times import DAY
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

OPEN_WORK_DAYS = 14

_LONGEST_LINE = 600
_SHORTEST_LINE = 120
_FRAME_LINE = 240
_MOST_IN_A_SECTION = 40


class Injection(msgspec.Struct, frozen=True):
    text: str = ""
    memories: tuple[str, ...] = ()


class Standing(msgspec.Struct, frozen=True):
    """What holds in a project, whatever the prompt."""

    pinned: list[Memory]
    preferences: list[Memory]
    open_work: list[Memory]
    counts: dict[str, int]


def digest(
    shelf: Shelf,
    prompt: str,
    limits: PromptContext,
    seen: Collection[str],
    session: str,
    vantage: Vantage = NOWHERE,
) -> Injection:
    """`seen` names the memories that this context holds already."""
    found = relevant(shelf, terms_of(prompt), limits.min_relevance, vantage)
    # The best are chosen before those seen are dropped, or each repeat of a prompt would bring
    # the next best, and then the next.
    best = best_of(found, min(limits.max_items, lines_in(limits.max_bytes)))
    chosen = [m for m in best if m.id not in seen and (m.kind, m.session) != ("summary", session)]
    return listing(wording.EVIDENCE, chosen, limits.max_bytes, vantage)


def lines_in(max_bytes: int) -> int:
    """How many memories a listing of this size can tell of."""
    return max(0, max_bytes - len(wording.EVIDENCE)) // _SHORTEST_LINE


def best_of(ranked: Sequence[Memory], limit: int) -> list[Memory]:
    """The first that repeat none before them, and that feedback has not silenced."""
    kept: list[Memory] = []
    for memory in filterfalse(feedback.is_muted, ranked):
        if len(kept) < limit and not any(repeats(memory, other) for other in kept):
            kept.append(memory)
    return kept


def listing(heading: str, chosen: Sequence[Memory], max_bytes: int, vantage: Vantage) -> Injection:
    room, lines = max_bytes - len(heading), []
    for number, memory in enumerate(chosen):
        share = min(_LONGEST_LINE, room // (len(chosen) - number) - 1)
        lines.append(wording.line(memory, share, vantage.caveats(memory)))
        room -= len(lines[-1].encode()) + 1
    text = "\n".join([heading, *lines]) if lines else ""
    return Injection(text, tuple(memory.id for memory in chosen))


def standing_in(index: Index, projects: tuple[str, ...], trusted: tuple[str, ...] = ()) -> Standing:
    def newest(**conditions: Any) -> list[Memory]:
        only = Filter(projects=projects, unfinished=True, trusted=trusted, **conditions)
        return memory_queries.newest(index, only, _MOST_IN_A_SECTION)

    since = now() - OPEN_WORK_DAYS * DAY
    preferences = newest(kinds=("preference",))
    return Standing(
        pinned=newest(pinned=True),
        preferences=sorted(preferences, key=lambda memory: memory.inferred),
        open_work=newest(kinds=("todo",), since=since),
        counts=memory_queries.count_by_kind(index, Filter(projects=projects)),
    )


def frame(
    standing: Standing, budget: int, seen: Collection[str] = (), vantage: Vantage = NOWHERE
) -> Injection:
    """At most `budget` tokens. Pins come first; preferences and open work share what is left."""
    # A kind is a teammate's text like any other.
    known = sorted(standing.counts.keys() & MEMORY_KINDS)
    counts = ", ".join(f"{standing.counts[kind]} {kind}" for kind in known)
    inventory = [wording.flat(f"{wording.INVENTORY}{counts}.")] if counts else []
    opening = [text for text in (wording.GUIDANCE, *inventory) if tokens_in(text) <= budget]
    if sum(map(tokens_in, opening)) > budget:
        opening = opening[:1]
    budget -= sum(map(tokens_in, [*opening, wording.EVIDENCE]))

    lines: dict[str, str] = {}
    sections = (standing.pinned, standing.preferences, standing.open_work)
    for memory in (*standing.pinned, *_in_turns(standing.preferences, standing.open_work)):
        is_muted = feedback.is_muted(memory) and not memory.pinned
        if memory.id in lines or memory.id in seen or is_muted:
            continue
        line = wording.line(memory, _FRAME_LINE, vantage.caveats(memory))
        if (budget := budget - tokens_in(line)) < 0:
            break
        lines[memory.id] = line
    order = tuple(dict.fromkeys(m.id for section in sections for m in section if m.id in lines))
    evidence = [wording.EVIDENCE, *(lines[id] for id in order)] if order else []
    return Injection("\n".join([*opening, *evidence]), order)


def tokens_in(line: str) -> int:
    """An estimate that errs high: three bytes to a token, and more for an ID's random letters."""
    return len(line.encode()) // 3 + (10 if line.startswith("- [") else 2)


def _in_turns(preferences: list[Memory], open_work: list[Memory]) -> list[Memory]:
    turns = [(n, m) for n, m in enumerate(preferences)] + [
        (2 * n, m) for n, m in enumerate(open_work)
    ]
    return [memory for _, memory in sorted(turns, key=lambda turn: turn[0])]

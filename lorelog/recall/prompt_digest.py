"""Chooses and lists the memories that an agent is given with a prompt."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING

import msgspec

from lorelog.config.settings import PromptContext
from lorelog.recall import feedback, formatting, relevance_gate, result_dedupe
from lorelog.recall.ranking_context import NO_CONTEXT, RankingContext
from lorelog.recall.relevance_gate import GateVerdict, PromptQuery
from lorelog.recall.result_dedupe import Fact
from lorelog.text import recall_headings
from lorelog.text.similarity import Relation, relation
from projections import memory_queries
from projections.memory_queries import Memory

if TYPE_CHECKING:
    from lorelog.recall.candidate_set import CandidateSet

_LONGEST_LINE = 600
_SHORTEST_LINE = 120
_MOST_DEDUPED = 40


class Injection(msgspec.Struct, frozen=True):
    """Text for an agent's context, and the IDs of the memories in it."""

    text: str = ""
    memories: tuple[str, ...] = ()

    def __add__(self, other: Injection) -> Injection:
        text = "\n".join(filter(None, (self.text, other.text)))
        return Injection(text, self.memories + other.memories)


class DigestChoice(msgspec.Struct, frozen=True):
    """The facts chosen for a digest, and the relevance verdicts that led to them."""

    query: PromptQuery
    verdicts: list[GateVerdict]
    facts: list[Fact]
    notes: dict[str, str]
    """An extra label for some of the lines, by the memory's ID."""


def digest(
    candidates: CandidateSet,
    query: PromptQuery,
    limits: PromptContext,
    seen: Collection[str],
    session: str,
    ranking: RankingContext = NO_CONTEXT,
    planned: Sequence[PromptQuery] = (),
) -> Injection:
    """List the memories relevant to a prompt, then to the `planned` queries, less those `seen`."""
    # The best are chosen before those seen are dropped, or each repeat of a prompt would bring
    # the next best, and then the next.
    facts, notes = dict[str, Fact](), dict[str, str]()
    for choice in (choose(candidates, each, limits, ranking) for each in (query, *planned)):
        facts |= {fact.memory.id: fact for fact in choice.facts}
        notes |= choice.notes
    best = [*facts.values()][: min(limits.max_items, lines_in(limits.max_bytes))]
    told = [fact.memory for fact in best if not _is_known(fact, seen, session)]
    return listing(recall_headings.EVIDENCE, told, limits.max_bytes, ranking, notes)


def choose(
    candidates: CandidateSet,
    query: PromptQuery,
    limits: PromptContext,
    ranking: RankingContext,
    also: Collection[int] = (),
) -> DigestChoice:
    """Choose the facts for a prompt's digest. The memories at `also` always get a verdict."""
    verdicts = relevance_gate.judge(candidates, query, limits.min_relevance, also)
    unmuted = [each for each in verdicts if not feedback.is_muted(each.memory)]
    passed = [(each.memory, round(each.rank, 2)) for each in unmuted if each.passed]
    if not passed:
        return DigestChoice(query, verdicts, [], {})
    passed.sort(key=lambda pair: (-pair[1], -pair[0].at))
    ranked = [memory for memory, _ in ranking.ranked(passed[:_MOST_DEDUPED])]
    others = [e.memory for e in unmuted if not e.passed and result_dedupe.tells_of_change(e.memory)]
    vectors = query.vector_lookup()
    closeness = vectors[0].between([m.position for m in ranked + others]) if vectors else {}
    limit = min(limits.max_items, lines_in(limits.max_bytes))
    facts = result_dedupe.facts(ranked, closeness, limit, others)
    notes = {fact.memory.id: f"see newer {fact.newer.id}" for fact in facts if fact.newer}
    return DigestChoice(query, verdicts, _with_conflicts(candidates, facts, notes)[:limit], notes)


def lines_in(max_bytes: int) -> int:
    """Return how many memories fit in a listing of this size."""
    return max(0, max_bytes - len(recall_headings.EVIDENCE)) // _SHORTEST_LINE


def best_of(ranked: Sequence[Memory], limit: int) -> list[Memory]:
    """Return the best memories, without duplicates and without those that feedback has muted."""
    unmuted = [*filterfalse(feedback.is_muted, ranked)][:_MOST_DEDUPED]
    return [fact.memory for fact in result_dedupe.facts(unmuted, {}, limit)]


def listing(
    heading: str,
    chosen: Sequence[Memory],
    max_bytes: int,
    ranking: RankingContext,
    notes: Mapping[str, str] | None = None,
) -> Injection:
    room, lines = max_bytes - len(heading), []
    for number, memory in enumerate(chosen):
        share = min(_LONGEST_LINE, room // (len(chosen) - number) - 1)
        note = (notes or {}).get(memory.id, "")
        lines.append(formatting.line(memory, share, ranking.caveats(memory), note))
        room -= len(lines[-1].encode()) + 1
    text = "\n".join([heading, *lines]) if lines else ""
    return Injection(text, tuple(memory.id for memory in chosen))


def _is_known(fact: Fact, seen: Collection[str], session: str) -> bool:
    """Whether the session has this fact already. Having only an older wording does not count."""
    memory = fact.memory
    as_fresh = (other for other in fact.rewordings if other.at >= memory.at)
    is_seen = memory.id in seen or any(other.id in seen for other in as_fresh)
    return is_seen or (memory.kind, memory.session) == ("summary", session)


def _with_conflicts(
    candidates: CandidateSet, facts: list[Fact], notes: dict[str, str]
) -> list[Fact]:
    """List each fact with its conflicting corrections, newest first, and label them in `notes`.

    A teammate's correction of the fact comes before it, even if the prompt has none of its words.
    """
    together: dict[str, Fact] = {}
    for fact in facts:
        for correction in memory_queries.corrections(candidates.index, fact.memory)[:1]:
            if correction.position in candidates.selection and not feedback.is_muted(correction):
                together.setdefault(correction.id, Fact(correction))
        rivals = [
            rival
            for rival in memory_queries.rivals(candidates.index, fact.memory)
            if rival.position in candidates.selection
            and not feedback.is_muted(rival)
            and relation(rival, fact.memory) is not Relation.REPEATS
        ]
        sides = sorted([fact, *map(Fact, rivals)], key=lambda side: -side.memory.at)
        for side, other in zip(sides, [*sides[1:], sides[0]], strict=True):
            together.setdefault(side.memory.id, side)
            if rivals:
                notes[side.memory.id] = f"conflicts with {other.memory.id}"
    return [*together.values()]


def tokens_in(line: str) -> int:
    """Estimate a line's tokens on the high side, with extra for an ID's random letters."""
    id = line.partition("]")[0].removeprefix("- [mem_") if line.startswith("- [mem_") else ""
    return len(line.encode()) // formatting.BYTES_IN_A_TOKEN + len(id) // 2 + 2

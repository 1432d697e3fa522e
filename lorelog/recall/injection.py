"""The memories that an agent is given with a prompt, a search or a failure."""

from collections.abc import Collection, Mapping, Sequence
from itertools import filterfalse

import msgspec

from lorelog.config.settings import PromptContext
from lorelog.memory.similarity import Relation, relation
from lorelog.recall import feedback, folding, gate, wording
from lorelog.recall.folding import Fact
from lorelog.recall.gate import Cue, Verdict
from lorelog.recall.shelf import Shelf
from lorelog.recall.vantage import NOWHERE, Vantage
from projections import memory_queries
from projections.memory_queries import Memory

_LONGEST_LINE = 600
_SHORTEST_LINE = 120
_MOST_FOLDED = 40


class Injection(msgspec.Struct, frozen=True):
    text: str = ""
    memories: tuple[str, ...] = ()

    def __add__(self, other: "Injection") -> "Injection":
        text = "\n".join(filter(None, (self.text, other.text)))
        return Injection(text, self.memories + other.memories)


class Choice(msgspec.Struct, frozen=True):
    """The lines of a digest, and how they were arrived at."""

    cue: Cue
    verdicts: list[Verdict]
    facts: list[Fact]
    notes: dict[str, str]
    """Labels, by a memory's ID."""


def digest(
    shelf: Shelf,
    cue: Cue,
    limits: PromptContext,
    seen: Collection[str],
    session: str,
    vantage: Vantage = NOWHERE,
    planned: Sequence[Cue] = (),
) -> Injection:
    """`seen` names the memories that this context holds already. `planned` fill the rest."""
    # The best are chosen before those seen are dropped, or each repeat of a prompt would bring
    # the next best, and then the next.
    facts, notes = dict[str, Fact](), dict[str, str]()
    for choice in (choose(shelf, each, limits, vantage) for each in (cue, *planned)):
        facts |= {fact.memory.id: fact for fact in choice.facts}
        notes |= choice.notes
    best = [*facts.values()][: min(limits.max_items, lines_in(limits.max_bytes))]
    told = [fact.memory for fact in best if not _is_known(fact, seen, session)]
    return listing(wording.EVIDENCE, told, limits.max_bytes, vantage, notes)


def choose(
    shelf: Shelf, cue: Cue, limits: PromptContext, vantage: Vantage, also: Collection[int] = ()
) -> Choice:
    """The memories at `also` get a verdict even if they are far from passing."""
    verdicts = gate.judge(shelf, cue, limits.min_relevance, also)
    audible = [each for each in verdicts if not feedback.is_muted(each.memory)]
    passed = [(each.memory, round(each.rank, 2)) for each in audible if each.passed]
    if not passed:
        return Choice(cue, verdicts, [], {})
    passed.sort(key=lambda pair: (-pair[1], -pair[0].at))
    ranked = [memory for memory, _ in vantage.ranked(passed[:_MOST_FOLDED])]
    others = [e.memory for e in audible if not e.passed and folding.tells_of_change(e.memory)]
    sensed = cue.sense()
    closeness = sensed[0].between([m.position for m in ranked + others]) if sensed else {}
    limit = min(limits.max_items, lines_in(limits.max_bytes))
    facts = folding.facts(ranked, closeness, limit, others)
    notes = {fact.memory.id: f"see newer {fact.newer.id}" for fact in facts if fact.newer}
    return Choice(cue, verdicts, _with_rivals(shelf, facts, notes)[:limit], notes)


def lines_in(max_bytes: int) -> int:
    """How many memories a listing of this size can tell of."""
    return max(0, max_bytes - len(wording.EVIDENCE)) // _SHORTEST_LINE


def best_of(ranked: Sequence[Memory], limit: int) -> list[Memory]:
    """One for each fact, as far as words tell, less those that feedback has silenced."""
    audible = [*filterfalse(feedback.is_muted, ranked)][:_MOST_FOLDED]
    return [fact.memory for fact in folding.facts(audible, {}, limit)]


def listing(
    heading: str,
    chosen: Sequence[Memory],
    max_bytes: int,
    vantage: Vantage,
    notes: Mapping[str, str] | None = None,
) -> Injection:
    room, lines = max_bytes - len(heading), []
    for number, memory in enumerate(chosen):
        share = min(_LONGEST_LINE, room // (len(chosen) - number) - 1)
        note = (notes or {}).get(memory.id, "")
        lines.append(wording.line(memory, share, vantage.caveats(memory), note))
        room -= len(lines[-1].encode()) + 1
    text = "\n".join([heading, *lines]) if lines else ""
    return Injection(text, tuple(memory.id for memory in chosen))


def _is_known(fact: Fact, seen: Collection[str], session: str) -> bool:
    """A fact that was given in older words is given again, since it may have changed."""
    memory = fact.memory
    as_fresh = (other for other in fact.rewordings if other.at >= memory.at)
    is_seen = memory.id in seen or any(other.id in seen for other in as_fresh)
    return is_seen or (memory.kind, memory.session) == ("summary", session)


def _with_rivals(shelf: Shelf, facts: list[Fact], notes: dict[str, str]) -> list[Fact]:
    """Corrections of one memory that were made apart stand together, the newest first."""
    together: dict[str, Fact] = {}
    for fact in facts:
        rivals = [
            rival
            for rival in memory_queries.rivals(shelf.index, fact.memory)
            if rival.position in shelf.selection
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
    """An estimate that errs high, and adds some for an ID's random letters."""
    id = line.partition("]")[0].removeprefix("- [mem_") if line.startswith("- [mem_") else ""
    return len(line.encode()) // wording.BYTES_IN_A_TOKEN + len(id) // 2 + 2

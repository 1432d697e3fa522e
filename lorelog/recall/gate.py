"""Decides which memories a prompt is about, and stays quiet when it is about none."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from lorelog.recall.terms import Term, Weight
from lorelog.recall.vantage import NOWHERE, Vantage
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

_SHORTLIST = 24
_UNSEEN_MEMORIES = 30  # A small store cannot tell rare words from common ones; assume some more.
_EVERYDAY_WORTH = 0.4
_TERMS_THAT_COUNT = 10  # A long prompt is about several things. A memory need answer only one.
_SHARE_OF_BEST = 0.6
_MOST_CACHED_TERMS = 2_000


class Shelf:
    """The memories that apply in one project, for as long as the index's revision stands."""

    def __init__(
        self, index: Index, projects: tuple[str, ...], trusted: tuple[str, ...] = ()
    ) -> None:
        """Teammates' memories are left out, but for those of the `trusted` pools."""
        self.index = index
        only = Filter(projects=projects, unfinished=True, trusted=trusted)
        self.positions = memory_queries.positions(index, only)
        self._holders: dict[tuple[str, bool], frozenset[int]] = {}

    def holding(self, text: str, *, in_title: bool = False) -> frozenset[int]:
        if (holders := self._holders.get((text, in_title))) is None:
            if len(self._holders) >= _MOST_CACHED_TERMS:
                self._holders.clear()
            phrase = match.phrase(text)
            found = memory_queries.positions_matching(self.index, phrase, title_only=in_title)
            holders = self._holders[text, in_title] = found & self.positions
        return holders


class Clue(msgspec.Struct, frozen=True, gc=False):
    """A term, the memories that hold it, and how much that says."""

    term: Term
    holders: frozenset[int]
    worth: float


def relevant(
    shelf: Shelf, terms: Sequence[Term], floor: float = 0.0, vantage: Vantage = NOWHERE
) -> list[Memory]:
    """Best first. Relevance is the share of the prompt's information that a memory holds."""
    size = len(shelf.positions)
    if not size or all(term.weight == Weight.EVERYDAY for term in terms):
        return []
    clues = [_clue(term, shelf.holding(term.text), size) for term in terms]
    whole = sum(heapq.nlargest(_TERMS_THAT_COUNT, (clue.worth for clue in clues)))
    scored = []
    for memory in memory_queries.at_positions(shelf.index, _shortlist(clues)):
        held = [clue for clue in clues if memory.position in clue.holders]
        relevance = sum(clue.worth * _prominence(shelf, clue, memory) for clue in held) / whole
        if memory.kind == "summary":  # It says what happened, and seldom what to do.
            relevance *= 0.7
        if relevance >= floor and _convinces(held, relevance, size):
            scored.append((memory, relevance))
    needed = _SHARE_OF_BEST * max((relevance for _, relevance in scored), default=0)
    passed = [(memory, round(relevance, 2)) for memory, relevance in scored if relevance >= needed]
    return [memory for memory, _ in vantage.ranked(sorted(passed, key=lambda pair: -pair[0].at))]


def _clue(term: Term, holders: frozenset[int], size: int) -> Clue:
    # A word that no memory holds counts as a rare one, and no more.
    count = max(len(holders), 1)
    rarity = math.log(1 + (size + _UNSEEN_MEMORIES - count) / count)
    return Clue(term, holders, rarity * (_EVERYDAY_WORTH if term.weight == Weight.EVERYDAY else 1))


def _shortlist(clues: Sequence[Clue]) -> list[int]:
    """Rare terms nominate memories. Common ones only add to them, which bounds the work."""
    totals: dict[int, float] = defaultdict(float)
    for clue in sorted(
        clues, key=lambda clue: (clue.term.weight == Weight.EVERYDAY, len(clue.holders))
    ):
        nominates = clue.term.weight != Weight.EVERYDAY and (
            not totals or len(totals) + len(clue.holders) <= 1_500
        )
        for position in clue.holders if nominates else clue.holders.intersection(totals):
            totals[position] += clue.worth
    return [
        position
        for _, position in heapq.nlargest(_SHORTLIST, zip(totals.values(), totals, strict=True))
    ]


def _prominence(shelf: Shelf, clue: Clue, memory: Memory) -> float:
    """A word in the title is what a memory is about. One in a long body may be there by chance."""
    if memory.position in shelf.holding(clue.term.text, in_title=True):
        return 1.0
    return 0.4 + 0.5 * min(1.0, 200 / (len(memory.body) + 1))


def _convinces(held: Sequence[Clue], relevance: float, size: int) -> bool:
    """An identifier that few memories hold, or two words and enough of the prompt.

    The more memories there are, the likelier a chance match, so the more it takes.
    """
    needed = min(0.42, 0.1 + 0.045 * math.log(1 + size / 3))
    exact = [clue for clue in held if clue.term.weight == Weight.IDENTIFIER]
    if any(len(clue.holders) <= max(5, size // 200) for clue in exact):
        return relevance >= needed / 3
    return relevance >= needed and (bool(exact) or len({clue.term.word for clue in held}) >= 2)

"""Decides which memories a prompt is about, and stays quiet when it is about none.

First, some memory must be convincing by itself. Only then do others that rank close to the best
come along: once a prompt is known to be answered here, the right answer is often the runner-up.
"""

import heapq
import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

import msgspec

from lorelog.recall import fusion
from lorelog.recall.shelf import Shelf, Slots
from lorelog.recall.terms import Term, Weight
from lorelog.recall.words import stem
from projections import memory_queries
from projections.memory_queries import Memory
from projections.neighbours import Neighbours, Vectors

_SHORTLIST = 32
_UNSEEN_MEMORIES = 30  # A small store cannot tell rare words from common ones; assume some more.
_TERMS_THAT_COUNT = 10  # A long prompt is about several things. A memory need answer only one.
_UNSAID = 1.5  # Matching all of two words proves less than matching all of ten.
_DOUBT = 0.18
_SHARE_OF_BEST = 0.6
_GAP = 0.3
_SUMMARY = 0.7  # It says what happened, and seldom what to do.
_NOT_A_LETTER = re.compile(r"[\W_]+")

Outcome = Literal["convincing", "runner_up", "too_weak", "far_behind", "below_minimum"]
Sense = Callable[[], tuple[Neighbours, Vectors] | None]
"""Gives the prompt's vector and the memories', if there are any. It may have to wait for them."""


class Cue(msgspec.Struct, frozen=True):
    """A prompt, as the gate sees it."""

    terms: Sequence[Term]
    gist: str
    """The part that is worth embedding."""
    method: str = "fts"
    sense: Sense = lambda: None


class Verdict(msgspec.Struct, kw_only=True):
    memory: Memory
    terms: list[str]
    """Those of the prompt that it holds."""
    share: float
    """How much of the prompt's information those are."""
    meaning: float | None
    relevance: float
    needed: float
    rank: float = 0.0
    outcome: Outcome = "too_weak"

    @property
    def passed(self) -> bool:
        return self.outcome in ("convincing", "runner_up")


class _Clue(msgspec.Struct, frozen=True, gc=False):
    """A term, the memories that hold it, and how much that says: at most 1."""

    term: Term
    holders: Slots
    worth: float
    letters: str


def is_everyday(terms: Sequence[Term]) -> bool:
    return all(term.weight == Weight.EVERYDAY for term in terms)


def judge(shelf: Shelf, cue: Cue, floor: float = 0.0, also: Collection[int] = ()) -> list[Verdict]:
    """A verdict on each memory that came close, and on those of `also` that are on the shelf."""
    if not len(shelf) or is_everyday(cue.terms):
        return []
    clues = [_clue(term, shelf, cue.method == "fuzzy") for term in cue.terms]
    positions = {position for position in also if position in shelf.selection}
    holders, worths = [clue.holders for clue in clues], [clue.worth for clue in clues]
    positions.update(shelf.fullest(holders, worths, _SHORTLIST))
    meanings: dict[int, float] = {}
    if sensed := cue.sense():
        meanings = sensed[0].nearest(sensed[1], shelf.selection, _SHORTLIST, positions)
    memories = memory_queries.at_positions(shelf.index, positions | meanings.keys())
    order = [memory.position for memory in memories]
    table = zip(*(shelf.which_hold(clue.holders, order) for clue in clues), strict=True)
    scale = _Scale(shelf, clues)
    verdicts = [
        scale.weigh(memory, holds, meanings.get(memory.position))
        for memory, holds in zip(memories, table, strict=True)
    ]
    _rank(verdicts, meanings, cue.method)
    _settle(verdicts, floor, by_meaning=bool(meanings))
    return verdicts


class _Scale:
    """What one prompt asks of a memory. The more there is to match by chance, the more it takes."""

    def __init__(self, shelf: Shelf, clues: Sequence[_Clue]) -> None:
        self._clues, self._few_holders = clues, max(5, len(shelf) // 200)
        self._whole = sum(heapq.nlargest(_TERMS_THAT_COUNT, (clue.worth for clue in clues)))
        self._needed_share = min(0.42, 0.1 + 0.045 * math.log(1 + len(shelf) / 3))
        # Two things cast doubt on any match: words that the store has never seen, and few words.
        unknown = sum(clue.worth for clue in clues if not len(clue.holders))
        telling = len({clue.term.word for clue in clues if clue.term.weight != Weight.EVERYDAY})
        doubt = _DOUBT * (unknown / sum(clue.worth for clue in clues) + 1 / telling)
        chance = 0.06 * math.log(max(shelf.characters, 2_000) / 1_000)
        self._needed = min(0.75, 0.16 + chance) + doubt

    def weigh(self, memory: Memory, holds: Sequence[bool], meaning: float | None) -> Verdict:
        held = [clue for clue, is_held in zip(self._clues, holds, strict=True) if is_held]
        title, discount = _letters(memory.title), _SUMMARY if memory.kind == "summary" else 1
        # A word in the title is what a memory is about. One in a long body may be there by chance.
        in_body = 0.4 + 0.5 * min(1.0, 200 / (len(memory.body) + 1))
        evidence = sum(clue.worth * (1 if clue.letters in title else in_body) for clue in held)
        share = discount * evidence / self._whole
        if meaning is None:
            relevance, needed = share, self._needed_of_words(held)
        else:
            relevance = discount * (meaning + evidence / (self._whole + _UNSAID))
            needed = self._needed
        terms = [clue.term.text for clue in held]
        return Verdict(
            memory=memory,
            terms=terms,
            share=share,
            meaning=meaning,
            relevance=relevance,
            needed=needed,
        )

    def _needed_of_words(self, held: Sequence[_Clue]) -> float:
        """An identifier that few memories hold, or two words and enough of the prompt."""
        exact = [clue for clue in held if clue.term.weight == Weight.IDENTIFIER]
        if any(len(clue.holders) <= self._few_holders for clue in exact):
            return self._needed_share / 3
        is_telling = any(clue.term.weight != Weight.EVERYDAY for clue in held)
        is_enough = exact or (is_telling and len({clue.term.word for clue in held}) >= 2)
        return self._needed_share if is_enough else math.inf


def _clue(term: Term, shelf: Shelf, fuzzy: bool) -> _Clue:
    holders = shelf.holding(term.text, fuzzy=fuzzy)
    # A word that no memory holds counts as a rare one, and no more.
    count, size = max(len(holders), 1), len(shelf) + _UNSEEN_MEMORIES
    rarity = math.log(size / count) / math.log(size)
    return _Clue(term, holders, rarity * term.emphasis, stem(_letters(term.text)))


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.lower()).replace("y", "i")


def _rank(verdicts: Sequence[Verdict], meanings: dict[int, float], method: str) -> None:
    ranks = {each.memory.position: each.share for each in verdicts}
    if meanings:
        weight = 0 if method == "embed" else fusion.WORDS_WEIGHT
        ranks = fusion.fused(fusion.shares(ranks), meanings, weight)
    for each in verdicts:
        is_discounted = meanings and each.memory.kind == "summary"
        each.rank = ranks[each.memory.position] * (_SUMMARY if is_discounted else 1)


def _settle(verdicts: Sequence[Verdict], floor: float, by_meaning: bool) -> None:
    convincing = [v for v in verdicts if v.relevance >= v.needed and v.share >= floor]
    best = max((each.rank for each in convincing), default=math.inf)
    for each in verdicts:
        if each.share < floor:
            each.outcome = "below_minimum"
        elif each.relevance >= each.needed:
            is_close = by_meaning or each.rank >= _SHARE_OF_BEST * best
            each.outcome = "convincing" if is_close else "far_behind"
        elif by_meaning and each.rank >= best - _GAP:
            each.outcome = "runner_up"

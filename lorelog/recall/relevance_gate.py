"""Decides which memories a prompt is about, and stays quiet when it is about none.

First, some memory must be convincing by itself. Only then do others that rank close to the best
come along: once a prompt is known to be answered here, the right answer is often the runner-up.
"""

import heapq
import math
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Literal

import msgspec

from lorelog.recall import fusion
from lorelog.recall.candidate_set import CandidateSet, Slots
from lorelog.recall.search_terms import Term, Weight
from lorelog.text.words import stem
from projections import memory_queries
from projections.memory_queries import Memory
from projections.nearest_vectors import Neighbours, Vectors

_BY_WORDS, _BY_MEANING = 24, 32
_REACH = 0.6  # What is this much further than the nearest is not worth reading.
_UNSEEN_MEMORIES = 30  # A small store cannot tell rare words from common ones; assume some more.
_TERMS_THAT_COUNT = 10  # A long prompt is about several things. A memory need answer only one.
_UNSAID = 1.5  # Matching all of two words proves less than matching all of ten.
_DOUBT = 0.18
_LEAST_NEEDED, _MOST_NEEDED = 0.3, 0.75
_SMALL_STORE = 10_000  # In characters.
_SHARE_OF_BEST = 0.6
_SHARE_OF_BEST_FUSED = 0.5
_GAP = 0.3
_FOLLOW_UP = 1.5  # It needs so much more, and brings no runner-up.
_SUMMARY = 0.7  # It says what happened, and seldom what to do.

Outcome = Literal["convincing", "runner_up", "too_weak", "far_behind", "below_minimum"]
VectorLookup = Callable[[], tuple[Neighbours, Vectors] | None]
"""Gives the prompt's vector and the memories', if there are any. It may have to wait for them."""


class PromptQuery(msgspec.Struct, frozen=True):
    """A prompt, as the gate sees it."""

    terms: Sequence[Term]
    gist: str
    """The part that is worth embedding."""
    method: str = "fts"
    vector_lookup: VectorLookup = lambda: None
    is_follow_up: bool = False
    """It goes on with a conversation, and so seldom opens a subject of its own."""


class GateVerdict(msgspec.Struct, gc=False):
    memory: Memory
    terms: list[str]
    """Those of the prompt that it holds."""
    share: float
    """How much of the prompt's information those are."""
    relevance: float
    needed: float
    meaning: float | None = None
    rank: float = 0.0
    outcome: Outcome = "too_weak"

    @property
    def passed(self) -> bool:
        return self.outcome in ("convincing", "runner_up")


class _Clue(msgspec.Struct, frozen=True, gc=False):
    """A term, the memories that hold it, and how much that says: at most 1."""

    term: Term
    postings: Slots
    worth: float
    letters: str


def is_everyday(terms: Sequence[Term]) -> bool:
    return all(term.weight == Weight.EVERYDAY for term in terms)


def judge(
    candidates: CandidateSet, query: PromptQuery, floor: float = 0.0, also: Collection[int] = ()
) -> list[GateVerdict]:
    """A verdict on each memory that came close, and on those of `also` that are on the shelf."""
    if not len(candidates) or is_everyday(query.terms):
        return []
    clues = [_clue(term, candidates, query.method == "fuzzy") for term in query.terms]
    positions = {position for position in also if position in candidates.selection}
    postings, worths = [clue.postings for clue in clues], [clue.worth for clue in clues]
    positions.update(candidates.fullest(postings, worths, _BY_WORDS))
    scale = _Scale(candidates, clues)
    verdicts = scale.by_words(positions)  # Meanwhile, the prompt is being embedded.
    meanings: dict[int, float] = {}
    if vectors := query.vector_lookup():
        meanings = vectors[0].nearest(vectors[1], candidates.selection, _BY_MEANING, positions)
        least = max(meanings.values(), default=0) - _REACH
        verdicts += scale.by_words({p for p in meanings if meanings[p] >= least} - positions)
    for verdict in verdicts:
        if (meaning := meanings.get(verdict.memory.position)) is not None:
            scale.add_meaning(verdict, meaning)
    _rank(verdicts, meanings, query.method)
    for verdict in verdicts:
        verdict.needed *= _FOLLOW_UP if query.is_follow_up else 1
    _settle(
        verdicts,
        floor,
        with_runners_up=bool(meanings) and not query.is_follow_up,
        by_meaning=bool(meanings),
    )
    return verdicts


class _Scale:
    """What one prompt asks of a memory. The more there is to match by chance, the more it takes."""

    def __init__(self, candidates: CandidateSet, clues: Sequence[_Clue]) -> None:
        self._candidates = candidates
        self._clues = clues
        self._few_holders = max(5, len(candidates) // 200)
        self._whole = sum(heapq.nlargest(_TERMS_THAT_COUNT, (clue.worth for clue in clues)))
        self._needed_share = min(0.42, 0.1 + 0.045 * math.log(1 + len(candidates) / 3))
        size = candidates.characters / _SMALL_STORE
        # Two things cast doubt on any match: few words, and words that the store has never seen.
        # To a very small store, though, most words are new.
        telling = len({clue.term.word for clue in clues if clue.term.weight != Weight.EVERYDAY})
        unknown = sum(clue.worth for clue in clues if not len(clue.postings))
        unknown *= min(1, 0.4 + 0.6 * size) / sum(clue.worth for clue in clues)
        doubt = _DOUBT * (1 / telling + unknown)
        by_size = _LEAST_NEEDED + 0.06 * math.log(max(1, size))
        self._needed = min(_MOST_NEEDED, by_size) + doubt

    def by_words(self, positions: Collection[int]) -> list[GateVerdict]:
        memories = memory_queries.at_positions(self._candidates.index, positions)
        postings = [clue.postings for clue in self._clues]
        table = self._candidates.which_hold(postings, [memory.position for memory in memories])
        return [
            self._weigh(memory, [*compress(self._clues, holds)])
            for memory, holds in zip(memories, table, strict=True)
        ]

    def add_meaning(self, verdict: GateVerdict, meaning: float) -> None:
        words = verdict.share * self._whole / (self._whole + _UNSAID)
        verdict.meaning, verdict.needed = meaning, self._needed
        verdict.relevance = words + meaning * _discount(verdict.memory)

    def _weigh(self, memory: Memory, held: Sequence[_Clue]) -> GateVerdict:
        # A word in the title is what a memory is about. One in a long body may be there by chance.
        title = _letters(memory.title)
        in_body = 0.4 + 0.5 * min(1.0, 200 / (len(memory.body) + 1))
        evidence = sum(clue.worth * (1 if clue.letters in title else in_body) for clue in held)
        share = _discount(memory) * evidence / self._whole
        terms = [clue.term.text for clue in held]
        return GateVerdict(
            memory, terms, share, relevance=share, needed=self._needed_of_words(held)
        )

    def _needed_of_words(self, held: Sequence[_Clue]) -> float:
        """An identifier that few memories hold, or two words and enough of the prompt."""
        exact = [clue for clue in held if clue.term.weight == Weight.IDENTIFIER]
        if any(len(clue.postings) <= self._few_holders for clue in exact):
            return self._needed_share / 3
        is_telling = any(clue.term.weight != Weight.EVERYDAY for clue in held)
        is_enough = exact or (is_telling and len({clue.term.word for clue in held}) >= 2)
        return self._needed_share if is_enough else math.inf


def _clue(term: Term, candidates: CandidateSet, fuzzy: bool) -> _Clue:
    postings = candidates.holding(term.text, fuzzy=fuzzy)
    # A word that no memory holds counts as a rare one, and no more.
    count, size = max(len(postings), 1), len(candidates) + _UNSEEN_MEMORIES
    rarity = math.log(size / count) / math.log(size)
    return _Clue(term, postings, rarity * term.emphasis, stem(_letters(term.text)))


def _letters(text: str) -> str:
    """So that `user_id` is found in "userId", and the stem of "retries" in "retry"."""
    return text.lower().replace("_", "").replace("y", "i")


def _discount(memory: Memory) -> float:
    return _SUMMARY if memory.kind == "summary" else 1


def _rank(verdicts: Sequence[GateVerdict], meanings: dict[int, float], method: str) -> None:
    ranks = {each.memory.position: each.share for each in verdicts}
    if meanings:
        weight = 0 if method == "embed" else fusion.WORDS_WEIGHT
        ranks = fusion.fused(fusion.shares(ranks), meanings, weight)
    for each in verdicts:
        each.rank = ranks[each.memory.position] * (_discount(each.memory) if meanings else 1)


def _settle(
    verdicts: Sequence[GateVerdict], floor: float, by_meaning: bool, with_runners_up: bool
) -> None:
    convincing = [v for v in verdicts if v.relevance >= v.needed and v.share >= floor]
    best = max((each.rank for each in convincing), default=math.inf)
    for each in verdicts:
        if each.share < floor:
            each.outcome = "below_minimum"
        elif each.relevance >= each.needed:
            is_close = each.rank >= (_SHARE_OF_BEST_FUSED if by_meaning else _SHARE_OF_BEST) * best
            each.outcome = "convincing" if is_close else "far_behind"
        elif with_runners_up and each.rank >= best - _GAP:
            each.outcome = "runner_up"

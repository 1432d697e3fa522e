"""Decides which memories a prompt is about, and stays quiet when it is about none.

First, some memory must be convincing by itself. Only then do others that rank close to the best
come along: once a prompt is known to be answered here, the right answer is often the runner-up.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Literal

import msgspec

from lorelog.recall import fusion
from lorelog.recall.search_terms import Term, Weight
from lorelog.text.words import stem
from projections import memory_queries
from projections.memory_queries import Memory

if TYPE_CHECKING:  # These load NumPy, which those who only list memories do without.
    from lorelog.recall.candidate_set import CandidateSet, Slots
    from projections.nearest_vectors import Neighbours, Vectors

_BY_WORDS, _BY_MEANING = 24, 32
_SIMILARITY_RANGE = 0.6  # A memory this much less similar than the nearest one is not read.
_UNSEEN_MEMORIES = 30  # A small store cannot tell rare words from common ones; assume some more.
_TERMS_THAT_COUNT = 10  # A long prompt is about several things. A memory need answer only one.
_SHORT_PROMPT_PENALTY = 1.5  # Matching all of two words proves less than matching all of ten.
_DOUBT = 0.18
_LEAST_NEEDED, _MOST_NEEDED = 0.3, 0.75
_SMALL_STORE = 10_000  # In characters.
_SHARE_OF_BEST = 0.6
_SHARE_OF_BEST_FUSED = 0.5
_RUNNER_UP_GAP = 0.3
_FOLLOW_UP = 1.5  # Multiplies the threshold of a follow-up prompt.
_SUMMARY = 0.7  # A summary says what happened, and seldom what to do.

Outcome = Literal["convincing", "runner_up", "too_weak", "far_behind", "below_minimum"]
VectorLookup = Callable[[], "tuple[Neighbours, Vectors] | None"]
"""Returns the memories' vectors and the prompt's, if there are any. It may wait for them."""


class PromptQuery(msgspec.Struct, frozen=True):
    """The search terms of a prompt, and the means to get its vector."""

    terms: Sequence[Term]
    gist: str
    """The part of the prompt that is worth embedding."""
    method: str = "fts"
    vector_lookup: VectorLookup = lambda: None
    is_follow_up: bool = False
    """Whether the prompt continues a conversation, and so seldom opens a new subject."""


class GateVerdict(msgspec.Struct, gc=False):
    memory: Memory
    terms: list[str]
    """The prompt's terms that the memory contains."""
    share: float
    """The share of the prompt's total term weight that those terms carry."""
    relevance: float
    needed: float
    meaning: float | None = None
    rank: float = 0.0
    outcome: Outcome = "too_weak"

    @property
    def passed(self) -> bool:
        return self.outcome in ("convincing", "runner_up")


class _WeightedTerm(msgspec.Struct, frozen=True, gc=False):
    """A prompt's term, the memories that contain it, and its weight by rarity, at most 1."""

    term: Term
    postings: Slots
    worth: float
    letters: str


def is_everyday(terms: Sequence[Term]) -> bool:
    return all(term.weight == Weight.EVERYDAY for term in terms)


def judge(
    candidates: CandidateSet, query: PromptQuery, floor: float = 0.0, also: Collection[int] = ()
) -> list[GateVerdict]:
    """Return a relevance verdict on each candidate that is near the prompt or is in `also`."""
    if not len(candidates) or is_everyday(query.terms):
        return []
    weighted = [_weighted(term, candidates, query.method == "fuzzy") for term in query.terms]
    positions = {position for position in also if position in candidates.selection}
    postings, weights = [each.postings for each in weighted], [each.worth for each in weighted]
    positions.update(candidates.top_scoring(postings, weights, _BY_WORDS))
    scorer = _Scorer(candidates, weighted)
    verdicts = scorer.by_words(positions)  # Meanwhile, the prompt is being embedded.
    meanings: dict[int, float] = {}
    if vectors := query.vector_lookup():
        meanings = vectors[0].nearest(vectors[1], candidates.selection, _BY_MEANING, positions)
        least = max(meanings.values(), default=0) - _SIMILARITY_RANGE
        verdicts += scorer.by_words({p for p in meanings if meanings[p] >= least} - positions)
    for verdict in verdicts:
        if (meaning := meanings.get(verdict.memory.position)) is not None:
            scorer.add_meaning(verdict, meaning)
        verdict.needed *= _FOLLOW_UP if query.is_follow_up else 1
    _rank(verdicts, meanings, query.method)
    _set_outcomes(verdicts, floor, by_meaning=bool(meanings), is_follow_up=query.is_follow_up)
    return verdicts


class _Scorer:
    """Scores memories against one prompt. The likelier a chance match, the higher its threshold."""

    def __init__(self, candidates: CandidateSet, weighted: Sequence[_WeightedTerm]) -> None:
        self._candidates = candidates
        self._terms = weighted
        self._rare_limit = max(5, len(candidates) // 200)
        self._whole = sum(heapq.nlargest(_TERMS_THAT_COUNT, (each.worth for each in weighted)))
        self._needed_share = min(0.42, 0.1 + 0.045 * math.log(1 + len(candidates) / 3))
        size = candidates.characters / _SMALL_STORE
        # Two things cast doubt on any match: few words, and words that the store has never seen.
        # To a very small store, though, most words are new.
        distinctive = {each.term.word for each in weighted if each.term.weight != Weight.EVERYDAY}
        unknown = sum(each.worth for each in weighted if not len(each.postings))
        unknown *= min(1, 0.4 + 0.6 * size) / sum(each.worth for each in weighted)
        doubt = _DOUBT * (1 / len(distinctive) + unknown)
        by_size = _LEAST_NEEDED + 0.06 * math.log(max(1, size))
        self._needed = min(_MOST_NEEDED, by_size) + doubt

    def by_words(self, positions: Collection[int]) -> list[GateVerdict]:
        memories = memory_queries.at_positions(self._candidates.index, positions)
        postings = [each.postings for each in self._terms]
        table = self._candidates.membership(postings, [memory.position for memory in memories])
        return [
            self._weigh(memory, [*compress(self._terms, holds)])
            for memory, holds in zip(memories, table, strict=True)
        ]

    def add_meaning(self, verdict: GateVerdict, meaning: float) -> None:
        words = verdict.share * self._whole / (self._whole + _SHORT_PROMPT_PENALTY)
        verdict.meaning, verdict.needed = meaning, self._needed
        verdict.relevance = words + meaning * _discount(verdict.memory)

    def _weigh(self, memory: Memory, held: Sequence[_WeightedTerm]) -> GateVerdict:
        # A word in the title is what a memory is about. One in a long body may be there by chance.
        title = _normalised(memory.title)
        in_body = 0.4 + 0.5 * min(1.0, 200 / (len(memory.body) + 1))
        evidence = sum(each.worth * (1 if each.letters in title else in_body) for each in held)
        share = _discount(memory) * evidence / self._whole
        terms = [each.term.text for each in held]
        needed = self._needed_of_words(held)
        return GateVerdict(memory, terms, share, relevance=share, needed=needed)

    def _needed_of_words(self, held: Sequence[_WeightedTerm]) -> float:
        """Return the share needed to pass, which is infinite without an identifier or two words."""
        exact = [each for each in held if each.term.weight == Weight.IDENTIFIER]
        if any(len(each.postings) <= self._rare_limit for each in exact):
            return self._needed_share / 3
        is_distinctive = any(each.term.weight != Weight.EVERYDAY for each in held)
        is_enough = exact or (is_distinctive and len({each.term.word for each in held}) >= 2)
        return self._needed_share if is_enough else math.inf


def _weighted(term: Term, candidates: CandidateSet, fuzzy: bool) -> _WeightedTerm:
    postings = candidates.slots_with(term.text, fuzzy=fuzzy)
    # A word that no memory holds counts as a rare one, and no more.
    count, size = max(len(postings), 1), len(candidates) + _UNSEEN_MEMORIES
    rarity = math.log(size / count) / math.log(size)
    return _WeightedTerm(term, postings, rarity * term.emphasis, stem(_normalised(term.text)))


def _normalised(text: str) -> str:
    """Normalise spelling, so that `user_id` matches "userId", and "retries" matches "retry"."""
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


def _set_outcomes(
    verdicts: Sequence[GateVerdict], floor: float, by_meaning: bool, is_follow_up: bool
) -> None:
    """Set each verdict's outcome, by its threshold and by how far it ranks behind the best."""
    convincing = [v for v in verdicts if v.relevance >= v.needed and v.share >= floor]
    best = max((each.rank for each in convincing), default=math.inf)
    for each in verdicts:
        if each.share < floor:
            each.outcome = "below_minimum"
        elif each.relevance >= each.needed:
            is_close = each.rank >= (_SHARE_OF_BEST_FUSED if by_meaning else _SHARE_OF_BEST) * best
            each.outcome = "convincing" if is_close else "far_behind"
        elif by_meaning and not is_follow_up and each.rank >= best - _RUNNER_UP_GAP:
            each.outcome = "runner_up"

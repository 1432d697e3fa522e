"""One line for each fact, and a newer fact before the one that it may replace."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product

import msgspec

from lorelog.memory.likeness import NOT, repeats, telling_words
from lorelog.recall.words import stem
from projections.memory_queries import Memory

Closeness = Mapping[int, Mapping[int, float]]
"""In meaning, of each pair of positions that have vectors."""

# As closeness in meaning, and failing that as a share of words in common.
_SAME_FACT = (0.75, 0.7)
_SAME_SUBJECT = (0.35, 0.25)
_NEARLY_VERBATIM = 0.75
_ONE_CLAIM = 200  # Characters. A longer text makes several.

_TELLS_OF_CHANGE = re.compile(
    r"""\b(?: switched | migrated | moved | replace[ds] | renamed | changed | upgraded | dropped
            | deprecated | no\ longer | any\ ?more | now | instead | stopped )\b""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NAME = re.compile(r"\b(?:[^\W_]++(?:[_./]++[^\W_]++)+|[a-z]++[A-Z]\w+)")
_ALTERNATIVES = [
    frozenset(map(stem, words.split()))
    for words in (
        "staging production development",
        "frontend backend",
        "linux macos windows",
        "android ios",
        "enable disable",
    )
]


class Fact(msgspec.Struct):
    memory: Memory
    rewordings: list[Memory] = []
    newer: Memory | None = None
    """It stands before this one, and may contradict it."""


class _Claim(msgspec.Struct, frozen=True):
    words: frozenset[str]
    specifics: tuple[frozenset[str], ...]
    """Its numbers, its names, and its choice from each set of alternatives."""


def facts(
    ranked: Sequence[Memory], closeness: Closeness, limit: int, others: Sequence[Memory] = ()
) -> list[Fact]:
    """Best first. One of the `others` is brought in only to go before a fact that it changes."""
    found = [_fact_of(group) for group in _groups(ranked, closeness)]
    rivals = [*found, *(Fact(memory) for memory in others if tells_of_change(memory))]
    ordered: dict[int, Fact] = {}

    def place(fact: Fact) -> None:
        near = closeness.get(fact.memory.position, {})
        close = (new for new in rivals if near.get(new.memory.position, 1) >= _SAME_SUBJECT[0])
        later = (new for new in close if _may_replace(new.memory, fact.memory, closeness))
        if newest := max(later, key=lambda new: new.memory.at, default=None):
            fact.newer = newest.memory
            if newest.memory.position not in ordered:
                place(newest)
        ordered[fact.memory.position] = fact

    for fact in found:
        if len(ordered) < limit and fact.memory.position not in ordered:
            place(fact)
    return [*ordered.values()][:limit]


def tells_of_change(memory: Memory) -> bool:
    return _has_cue(memory.title)


def _groups(ranked: Sequence[Memory], closeness: Closeness) -> list[list[Memory]]:
    """Two rewordings may have little in common with each other, and much with a third."""
    groups = [[memory] for memory in ranked]
    group_of = list(range(len(ranked)))
    for better, worse in _close_pairs([memory.position for memory in ranked], closeness):
        kept, other = group_of[better], group_of[worse]
        if kept == other or not _rewords(ranked[worse], ranked[better], closeness):
            continue
        if not any(_disagree(*pair) for pair in product(groups[kept], groups[other])):
            kept, other = sorted((kept, other))
            groups[kept], groups[other] = groups[kept] + groups[other], []
            group_of = [kept if group == other else group for group in group_of]
    return [group for group in groups if group]


def _close_pairs(positions: Sequence[int], closeness: Closeness) -> Iterator[tuple[int, int]]:
    """Their places, but for pairs whose vectors already show them to be different facts."""
    least = _SAME_FACT[0]
    for first, position in enumerate(positions):
        near = closeness.get(position, {})
        later = enumerate(positions[first + 1 :], first + 1)
        yield from [(first, second) for second, other in later if near.get(other, 1) >= least]


def _fact_of(group: list[Memory]) -> Fact:
    """The newest speaks for all, so a change that was taken for a rewording is still told."""
    speaker = max(group, key=lambda memory: memory.at)
    if speaker is not group[0] and repeats(speaker, group[0]):
        speaker = group[0]
    return Fact(speaker, [memory for memory in group if memory is not speaker])


def _rewords(one: Memory, other: Memory, closeness: Closeness) -> bool:
    if (meaning := _closeness(one, other, closeness)) is None:
        ours, theirs = _claim(one), _claim(other)
        if ours.words <= theirs.words and repeats(one, other):
            return True
        if _shared(ours, theirs) < _SAME_FACT[1]:
            return False
    elif meaning < _SAME_FACT[0]:
        return False
    old, new = sorted((one, other), key=lambda memory: memory.at)
    if tells_of_change(new) and not tells_of_change(old):
        return False
    return (old.kind == "summary") == (new.kind == "summary") and not _swap_a_word(old, new)


def _may_replace(new: Memory, old: Memory, closeness: Closeness) -> bool:
    if new.at <= old.at or "summary" in (new.kind, old.kind):
        return False
    return _are_alike(new, old, closeness, _SAME_SUBJECT) and (
        tells_of_change(new)
        or _are_alike(new, old, closeness, _SAME_FACT)
        or _swap_a_word(old, new)
    )


def _disagree(one: Memory, other: Memory) -> bool:
    ours, theirs = _claim(one), _claim(other)
    if (NOT in ours.words) != (NOT in theirs.words) and _shared(ours, theirs) >= _NEARLY_VERBATIM:
        return True
    return any(a - b and b - a for a, b in zip(ours.specifics, theirs.specifics, strict=True))


def _swap_a_word(one: Memory, other: Memory) -> bool:
    """As "use npm" and "use pnpm" do. Of two texts that differ in one word, it may be the point."""
    if len(one.title) + len(one.body) > _ONE_CLAIM:
        return False
    ours, theirs = _claim(one).words, _claim(other).words
    return len(ours - theirs) == len(theirs - ours) == 1


def _are_alike(
    one: Memory, other: Memory, closeness: Closeness, least: tuple[float, float]
) -> bool:
    if (meaning := _closeness(one, other, closeness)) is not None:
        return meaning >= least[0]
    return _shared(_claim(one), _claim(other)) >= least[1]


def _closeness(one: Memory, other: Memory, closeness: Closeness) -> float | None:
    return closeness[one.position].get(other.position) if one.position in closeness else None


def _shared(one: _Claim, other: _Claim) -> float:
    return 2 * len(one.words & other.words) / (len(one.words) + len(other.words) or 1)


@lru_cache(maxsize=512)
def _has_cue(title: str) -> bool:
    return _TELLS_OF_CHANGE.search(title.lower()) is not None


def _claim(memory: Memory) -> _Claim:
    return _claim_in(memory.title, memory.body[:1_000])


@lru_cache(maxsize=512)
def _claim_in(title: str, body: str) -> _Claim:
    text, words = f"{title} {body}", frozenset(telling_words(title, body))
    specifics = (frozenset(_NUMBER.findall(text)), frozenset(_NAME.findall(text)))
    choices = (words & alternatives for alternatives in _ALTERNATIVES)
    return _Claim(words, (*specifics, *choices))

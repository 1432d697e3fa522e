"""One line for each fact, and a newer fact before the one that it may replace."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product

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

_TELLS_OF_CHANGE = re.compile(
    r"""\b(?: switched | migrated | moved | replace[ds] | renamed | changed | upgraded | dropped
            | deprecated | no\ longer | any\ ?more | now | instead | stopped )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NAME = re.compile(r"\w+(?:[_./]\w+)+|\b[a-z]+[A-Z]\w+")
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
    changes = [Fact(memory) for memory in others if tells_of_change(memory)]
    ordered: list[Fact] = []

    def place(fact: Fact) -> None:
        later = [new for new in found + changes if _may_replace(new.memory, fact.memory, closeness)]
        if newest := max(later, key=lambda new: new.memory.at, default=None):
            fact.newer = newest.memory
            if not any(newest is placed for placed in ordered):
                place(newest)
        ordered.append(fact)

    for fact in found:
        if len(ordered) < limit and not any(fact is placed for placed in ordered):
            place(fact)
    return ordered[:limit]


def tells_of_change(memory: Memory) -> bool:
    return _TELLS_OF_CHANGE.search(memory.title) is not None


def _groups(ranked: Sequence[Memory], closeness: Closeness) -> list[list[Memory]]:
    """Two rewordings may have little in common with each other, and much with a third."""
    groups = [[memory] for memory in ranked]
    group_of = {memory.position: group for memory, group in zip(ranked, groups, strict=True)}
    for better, worse in combinations(ranked, 2):
        kept, other = group_of[better.position], group_of[worse.position]
        if kept is other or not _rewords(worse, better, closeness):
            continue
        if not any(_disagree(*pair) for pair in product(kept, other)):
            kept, other = sorted((kept, other), key=groups.index)
            group_of.update(dict.fromkeys((memory.position for memory in other), kept))
            kept += other
            other.clear()
    return [group for group in groups if group]


def _fact_of(group: list[Memory]) -> Fact:
    """The newest speaks for all, so a change that was taken for a rewording is still told."""
    newest = max(group, key=lambda memory: memory.at)
    speaker = group[0] if repeats(newest, group[0]) else newest
    return Fact(speaker, [memory for memory in group if memory is not speaker])


def _rewords(one: Memory, other: Memory, closeness: Closeness) -> bool:
    if not _are_alike(one, other, closeness, _SAME_FACT):
        is_part = (
            _closeness(one, other, closeness) is None and _claim(one).words <= _claim(other).words
        )
        return is_part and repeats(one, other)
    old, new = sorted((one, other), key=lambda memory: memory.at)
    if tells_of_change(new) and not tells_of_change(old):
        return False
    is_same_sort = (old.kind == "summary") == (new.kind == "summary")
    return is_same_sort and not _swap_a_word(_claim(old), _claim(new))


def _may_replace(new: Memory, old: Memory, closeness: Closeness) -> bool:
    if new.at <= old.at or "summary" in (new.kind, old.kind):
        return False
    if tells_of_change(new):
        return _are_alike(new, old, closeness, _SAME_SUBJECT)
    return _are_alike(new, old, closeness, _SAME_FACT) or (
        _swap_a_word(_claim(old), _claim(new)) and _are_alike(new, old, closeness, _SAME_SUBJECT)
    )


def _disagree(one: Memory, other: Memory) -> bool:
    ours, theirs = _claim(one), _claim(other)
    if (NOT in ours.words) != (NOT in theirs.words) and _shared(ours, theirs) >= _NEARLY_VERBATIM:
        return True
    return any(a - b and b - a for a, b in zip(ours.specifics, theirs.specifics, strict=True))


def _swap_a_word(one: _Claim, other: _Claim) -> bool:
    """As "use npm" and "use pnpm" do. Of two texts that differ in one word, it may be the point."""
    return len(one.words - other.words) == len(other.words - one.words) == 1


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


def _claim(memory: Memory) -> _Claim:
    return _claim_in(memory.title, memory.body[:1_000])


@lru_cache(maxsize=512)
def _claim_in(title: str, body: str) -> _Claim:
    text, words = f"{title} {body}", frozenset(telling_words(title, body))
    specifics = (frozenset(_NUMBER.findall(text)), frozenset(_NAME.findall(text)))
    choices = (words & alternatives for alternatives in _ALTERNATIVES)
    return _Claim(words, (*specifics, *choices))

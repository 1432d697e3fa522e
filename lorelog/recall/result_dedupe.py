"""Merges results that state one fact, and puts a newer fact before one that it may replace."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from lorelog.text.similarity import Relation, is_at_least, relation
from projections.memory_queries import Memory

Closeness = Mapping[int, Mapping[int, float]]
"""The vector similarity of each pair of memories that have vectors, by their positions."""

_TELLS_OF_CHANGE = re.compile(
    r"""\b(?: switched | migrated | moved | replace[ds] | renamed | changed | upgraded | dropped
            | deprecated | no\ longer | any\ ?more | now | instead | stopped )\b""",
    re.VERBOSE,
)


class Fact(msgspec.Struct):
    memory: Memory
    rewordings: list[Memory] = []
    newer: Memory | None = None
    """A newer memory that is listed before this one, and may contradict it."""


def facts(
    ranked: Sequence[Memory], closeness: Closeness, limit: int, others: Sequence[Memory] = ()
) -> list[Fact]:
    """Merge ranked memories into facts. One of `others` is added only if it may replace a fact."""
    found = [_fact_of(group) for group in _groups(ranked)]
    rivals = [*found, *(Fact(memory) for memory in others if tells_of_change(memory))]
    rivals.sort(key=lambda fact: -fact.memory.at)
    ordered: dict[int, Fact] = {}

    def place(fact: Fact) -> None:
        later = (new for new in rivals if _may_replace(new.memory, fact.memory, closeness))
        if newest := next(later, None):
            fact.newer = newest.memory
            if newest.memory.position not in ordered:
                place(newest)
        ordered[fact.memory.position] = fact

    for fact in found:
        if len(ordered) < limit and fact.memory.position not in ordered:
            place(fact)
    return [*ordered.values()][:limit]


def tells_of_change(memory: Memory) -> bool:
    return _TELLS_OF_CHANGE.search(memory.title.lower()) is not None


def _groups(ranked: Sequence[Memory]) -> list[list[Memory]]:
    """Group the memories that reword each other, directly or through a third."""
    groups: list[list[Memory]] = []
    for memory in ranked:
        joined = [group for group in groups if any(_rewords(memory, other) for other in group)]
        for group in joined[1:]:
            joined[0] += group
            groups.remove(group)
        if joined:
            joined[0].append(memory)
        else:
            groups.append([memory])
    return groups


def _fact_of(group: list[Memory]) -> Fact:
    """Represent a group by its newest wording, so a change mistaken for a rewording still shows."""
    if len(group) == 1:
        return Fact(group[0])
    newest = max(group, key=lambda memory: memory.at)
    representative = next(
        memory for memory in group if relation(newest, memory) is Relation.REPEATS
    )
    return Fact(representative, [memory for memory in group if memory is not representative])


def _rewords(one: Memory, other: Memory) -> bool:
    """Whether two memories state one fact. Both directions count, or a bare title would match."""
    if (one.kind == "summary") != (other.kind == "summary"):
        return False
    return is_at_least(Relation.SAME, one, other) and is_at_least(Relation.SAME, other, one)


def _may_replace(new: Memory, old: Memory, closeness: Closeness) -> bool:
    if new.at <= old.at or "summary" in (new.kind, old.kind):
        return False
    meaning = closeness.get(new.position, {}).get(old.position)
    least = Relation.RELATED if tells_of_change(new) else Relation.SIMILAR
    return is_at_least(least, new, old, meaning)

"""Decides whether a finding becomes a memory, given the existing and the rejected ones."""

import re
from collections.abc import Sequence

import msgspec

from ledger.kinds import MemorySaved
from lorelog.extract.findings import Finding
from lorelog.memory.consolidation import retraction_reasons
from lorelog.recall.memory_search import similar_memories
from lorelog.text.similarity import Relation, is_at_least, relation
from projections import memory_queries
from projections.index import Index
from projections.match import GLOBAL
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter, Retraction

_MEMORY_ID = re.compile(r"\bmem_[a-z2-7]{16}\b|\[mem_[a-z2-7]{4,}\]")


def deduplicate(
    index: Index,
    memory: MemorySaved,
    finding: Finding,
    projects: tuple[str, ...],
    uncommitted: Sequence[MemorySaved],
) -> MemorySaved | None:
    """Return the memory to save, or None if it repeats a known or a rejected one."""
    if not finding.from_person and _MEMORY_ID.search(f"{memory.title} {memory.body}"):
        return None  # The agent is quoting its own recall.
    # A teammate's memory may be untrusted or withdrawn, so it never counts as a duplicate.
    everything = MemoryFilter(projects=projects, states=EVERY_STATE, trusted=())
    known: list[Memory | MemorySaved] = []
    for stored in sorted(similar_memories(index, memory, everything), key=lambda stored: stored.at):
        if stored.state != "current" or stored.done:
            if _is_ruled_out(index, memory, finding, stored):
                return None
        elif stored.archived and _archived_at(index, stored) < finding.sources[-1].at:
            continue  # It is not injected, and has come up again.
        elif stored.id not in memory.supersedes:
            known.append(stored)
        elif (stored.title, stored.body) == (memory.title, memory.body):
            return None
    known += [other for other in uncommitted if _project_of(other) in projects]
    replaced = {id for other in uncommitted for id in other.supersedes}
    later: list[Memory | MemorySaved] = []
    for other in reversed(known):
        if other.id in replaced:
            continue
        if _adds_nothing(memory, finding, other):
            if _goes_back_to(other, memory, finding, later):
                return msgspec.structs.replace(memory, supersedes=(*memory.supersedes, other.id))
            return None
        later.append(other)
    return memory


def _adds_nothing(memory: MemorySaved, finding: Finding, other: Memory | MemorySaved) -> bool:
    """Whether the memory duplicates another. A person's own words must match word for word."""
    if other.kind == "summary" != memory.kind:
        return False
    if not finding.inferred and other.kind != memory.kind and other.inferred:
        return False
    is_by_person = finding.from_person or not finding.inferred
    return is_at_least(Relation.REPEATS if is_by_person else Relation.SAME, memory, other)


def _goes_back_to(
    duplicate: Memory | MemorySaved,
    memory: MemorySaved,
    finding: Finding,
    later: Sequence[Memory | MemorySaved],
) -> bool:
    """Whether the person returns to an earlier choice: tabs, then spaces, then tabs again."""
    said = finding.sources[-1].at
    if (
        not finding.from_person
        or duplicate.origin != memory.origin
        or finding.inferred > duplicate.inferred
    ):
        return False
    if _project_of(duplicate) != _project_of(memory):
        return False
    if isinstance(duplicate, Memory) and (duplicate.pinned or duplicate.at >= said):
        return False
    meanwhile = (other for other in later if isinstance(other, MemorySaved) or other.at < said)
    return any(
        other.kind != "summary" and relation(memory, other) >= Relation.RELATED
        for other in meanwhile
    )


def _project_of(memory: Memory | MemorySaved) -> str:
    if isinstance(memory, Memory):
        return memory.project
    return memory.project.id if memory.project else GLOBAL


def _archived_at(index: Index, memory: Memory) -> int:
    remarks = memory_queries.record_of(index, memory.id).remarks
    return max(remark.at for remark in remarks if remark.verb == "archived")


def _is_ruled_out(index: Index, memory: MemorySaved, finding: Finding, hidden: Memory) -> bool:
    """Whether a hidden memory blocks this one. Only a person's later words bring a claim back.

    If they dropped the claim, those words must ask for it to be remembered.
    """
    if hidden.kind == "summary" and (memory.kind != "summary" or hidden.state == "superseded"):
        return False
    retractions = memory_queries.retractions(index, hidden.id)
    if retractions and all(_has_lapsed(each, memory, finding) for each in retractions):
        return False
    found = relation(memory, hidden)
    if finding.inferred and any(each.reason == retraction_reasons.UNWANTED for each in retractions):
        return found >= Relation.SIMILAR and found is not Relation.CONTRADICTS
    if not finding.from_person:
        # Nobody rejected what was only tidied away, or the topic of what was only corrected.
        was_rejected = retraction_reasons.acts_on(index, hidden.id) & {None, "discard"}
        if memory.kind != "summary" and not (was_rejected or hidden.done):
            if memory.supersedes:
                return found is Relation.REPEATS
            if hidden.state == "retracted":
                return _adds_nothing(memory, finding, hidden)
        return found >= Relation.SIMILAR
    is_old_news = finding.sources[-1].at < max((r.at for r in retractions), default=hidden.at)
    return is_old_news and found >= Relation.SIMILAR


def _has_lapsed(retraction: Retraction, memory: MemorySaved, finding: Finding) -> bool:
    """Whether a retraction has stopped blocking the claim.

    What a model dropped may become true again, and what it retired was never rejected.
    """
    if retraction.reason == retraction_reasons.RETIRED:
        return memory.origin != "rules"
    return (
        retraction.reason.startswith(retraction_reasons.OUTDATED)
        and finding.sources[-1].at > retraction.at
    )

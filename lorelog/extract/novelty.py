"""Whether a finding deserves to become a memory, given those that exist or were thrown out."""

from collections.abc import Sequence

from ledger.kinds import MemorySaved
from lorelog.extract.findings import Finding
from lorelog.memory.likeness import Claim, likeness, neighbours, overlap, repeats
from projections import memory_queries
from projections.index import Index
from projections.match import GLOBAL
from projections.memory_queries import Filter, Memory


def is_new(
    index: Index,
    memory: MemorySaved,
    finding: Finding,
    projects: tuple[str, ...],
    uncommitted: Sequence[MemorySaved],
) -> bool:
    if not finding.from_person and "mem_" in memory.title + memory.body:
        return False  # The agent is quoting its own recall.
    for other in uncommitted:
        applies = (other.project.id if other.project else GLOBAL) in projects
        if applies and _adds_nothing(memory, finding, other, other.kind, other.inferred):
            return False
    everything = Filter(projects=projects, states=("current", "superseded", "retracted"))
    for stored in neighbours(index, memory, everything):
        if stored.state != "current" or stored.done:
            if _is_ruled_out(index, memory, finding, stored):
                return False
        elif stored.id in memory.supersedes:
            if (stored.title, stored.body) == (memory.title, memory.body):
                return False
        elif _adds_nothing(memory, finding, stored, stored.kind, stored.inferred):
            return False
    return True


def _adds_nothing(
    memory: MemorySaved, finding: Finding, other: Claim, kind: str, inferred: bool
) -> bool:
    """A person's words are dropped only when they repeat. An agent's are when they come close."""
    if kind == "summary" != memory.kind:
        return False
    if finding.from_person:
        return repeats(memory, other) and (kind == memory.kind or finding.inferred or not inferred)
    return repeats(memory, other) or likeness(memory, other) >= 0.8


def _is_ruled_out(index: Index, memory: MemorySaved, finding: Finding, hidden: Memory) -> bool:
    """A claim that was retracted or corrected comes back only if a person says it afterwards."""
    if hidden.kind == "summary" and (memory.kind != "summary" or hidden.state == "superseded"):
        return False
    if not finding.from_person:
        return overlap(memory, hidden) >= 0.75
    retracted_at = (r.at for r in memory_queries.retractions(index, hidden.id))
    is_old_news = finding.sources[-1].at < max(retracted_at, default=hidden.at)
    return is_old_news and (repeats(memory, hidden) or likeness(memory, hidden) >= 0.8)

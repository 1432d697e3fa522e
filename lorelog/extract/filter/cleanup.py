"""Retracts the memories that rest on nothing but orchestration chatter, and undoes that.

A cleanup is only its retractions, which carry its ID. So the ledger is all that an undo needs.
"""

import base64
import os
import re
from collections.abc import Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import Capture, MemoryRetracted, MemorySaved
from lorelog.extract.filter.matching import FilterRule, as_read, verdict_on
from lorelog.memory import status
from lorelog.store import Store
from projections import cleanups, memory_queries
from projections.memory_queries import Memory, MemoryFilter

_DELIBERATE = ("person", "agent", "import")
_WORD = re.compile(r"\w{4,}")
_SHARE_FROM_WRAPPING = 0.6


class Chatter(msgspec.Struct, frozen=True):
    id: str
    kind: str
    title: str
    rules: list[str]


class CleanupPlan(msgspec.Struct):
    examined: int = 0
    unavailable: int = 0
    """Memories whose evidence is not all here. They are never chatter."""
    chatter: list[Chatter] = []
    cleanup: str | None = None
    """Set once the chatter has been retracted."""


class Undone(msgspec.Struct, frozen=True):
    cleanup: str
    restored: list[str]


def survey(
    store: Store, rules: Sequence[FilterRule], projects: tuple[str, ...] | None
) -> CleanupPlan:
    """Find chatter among our own distilled memories, less those pinned or rated useful."""
    found = CleanupPlan()
    for memory in memory_queries.each(store.index, MemoryFilter(projects=projects)):
        vouched_for = memory.pinned or "useful" in memory.verdicts
        if not memory.own or memory.origin in _DELIBERATE or vouched_for:
            continue
        found.examined += 1
        if not (evidence := _evidence(store, memory)):
            found.unavailable += 1
        elif names := _rules_against(memory, evidence, rules):
            found.chatter.append(Chatter(memory.id, memory.kind, memory.title, names))
    return found


def apply(
    store: Store, rules: Sequence[FilterRule], projects: tuple[str, ...] | None
) -> CleanupPlan:
    """Retract the memories that are chatter, all in one commit."""
    found = survey(store, rules, projects)
    id = "cln_" + base64.b32encode(os.urandom(10)).decode().lower()
    with store.writing():
        now = (memory_queries.get(store.index, chatter.id) for chatter in found.chatter)
        due = {one.id: one for one in now if one and one.state == "current" and not one.pinned}
        store.append([draft for memory in due.values() for draft in _retracting(store, memory, id)])
    found.chatter = [chatter for chatter in found.chatter if chatter.id in due]
    found.cleanup = id if due else None
    return found


def undo(store: Store, prefix: str) -> Undone:
    """Cancel one cleanup's retractions and no others. A second undo changes nothing."""
    with store.writing():
        id, retractions = _find(store, prefix)
        found = filter(None, (memory_queries.get(store.index, one) for one in retractions))
        drafts = {one.id: status.cancelling(store, one, retractions[one.id]) for one in found}
        store.append([draft for each in drafts.values() for draft in each])
        changed = (memory for memory in drafts if drafts[memory])
        restored = [one for one in changed if not memory_queries.retractions(store.index, one)]
    return Undone(id, restored)


def _evidence(store: Store, memory: Memory) -> list[Capture]:
    """Every capture that the memory cites, or none if one was erased or is on another device."""
    saved = [event.body for event in store.ledger.at([memory.position])]
    cited = {id for body in saved if isinstance(body, MemorySaved) for id in body.sources}
    bodies = (event.body for event in store.ledger.with_ids(cited))
    captures = [body for body in bodies if isinstance(body, Capture)]
    return captures if len(captures) == len(cited) else []


def _rules_against(
    memory: Memory, evidence: list[Capture], rules: Sequence[FilterRule]
) -> list[str]:
    """The rules that account for all of the evidence. Empty if any of it is more than chatter.

    A task or a report is more, unless the memory was made from the wrapping around it.
    """
    names, whole, kept = set(), "", ""
    for text, role in map(as_read, evidence):
        if (verdict := verdict_on(text, role, rules)) is None:
            return []
        names.add(verdict.rule)
        whole, kept = f"{whole} {text}", f"{kept} {verdict.text}".strip()
    claim = _words(f"{memory.title} {memory.body}")
    wrapping = _words(whole) - _words(kept)
    from_wrapping = len(claim & wrapping) > _SHARE_FROM_WRAPPING * len(claim)
    return sorted(names) if from_wrapping or not kept else []


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _retracting(store: Store, memory: Memory, cleanup: str) -> list[Draft]:
    reason = f"Orchestration chatter ({cleanup})"
    retraction = MemoryRetracted(memory=memory.id, reason=reason, cleanup=cleanup)
    return status.hiding(store, memory, retraction)


def _find(store: Store, prefix: str) -> tuple[str, dict[str, set[bytes]]]:
    """Return the ID of the cleanup that starts with `prefix`, and its retractions by memory."""
    applied = cleanups.retractions(store.index)
    prefix = prefix.strip().lower()
    ids = [id for id in applied if prefix and id.startswith(prefix)]
    known = f"The latest are {', '.join(list(applied)[-5:])}." if applied else "None was applied."
    if not ids:
        raise LorelogError("not_found", f"There is no cleanup `{prefix[:80]}`.", known)
    if len(ids) > 1:
        raise LorelogError("ambiguous", f"`{prefix}` starts several IDs.", known)
    return ids[0], applied[ids[0]]

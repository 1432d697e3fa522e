"""Works out which of the events that a backup lacks a restore carries over, and which it loses."""

from collections.abc import Iterator

import msgspec

from ledger.database import Database, marks, pages
from ledger.event import DEVICE, Event, is_team
from ledger.kinds import AboutAMemory, Capture, MemoryRetracted, MemorySaved
from ledger.store import Head, Ledger
from lorelog.memory.consolidation import retraction_reasons

_PAGE = 500


class Losses(msgspec.Struct):
    memories: int = 0
    """Corrections count too."""
    captures: int = 0
    events: int = 0
    """All of them, including bookkeeping."""


def survey(current: Ledger, backup: Database) -> tuple[list[Event], Losses]:
    """Return the choices and withdrawals to carry into a backup, in order, and count the rest."""
    later, losses = [], Losses()
    for event in _missing_from(backup, current):
        if isinstance(event.body, MemorySaved) or _is_a_choice(event):
            later.append(event)
        elif event.body is not None:
            losses.events += 1
            losses.captures += isinstance(event.body, Capture)
    ids = {event.id for event in later}
    saved = [e for e in current.read(kinds=[MemorySaved.KIND]) if later and e.body]
    kept = {memory.id for e in saved if e.id not in ids and (memory := _memory_in(e))}
    restricting = _restricting_corrections(saved, kept)
    kept |= restricting

    def is_carried(event: Event) -> bool:
        if memory := _memory_in(event):
            return memory.id in restricting and not is_team(event.header.scope)
        return not isinstance(event.body, AboutAMemory) or event.body.memory in kept

    carried = [*filter(is_carried, later)]
    losses.events += len(later) - len(carried)
    losses.memories = len({memory.id for memory in map(_memory_in, later) if memory} - kept)
    return carried, losses


def unknown_to(current: Ledger, backup: Ledger) -> Iterator[Event]:
    """Yield the events of a backup that the current ledger never had."""
    return _missing_from(current.database, backup)


def _missing_from(other: Database, ledger: Ledger) -> Iterator[Event]:
    """Yield the ledger's events that another ledger's file lacks."""
    last = other.execute("SELECT position, link FROM events ORDER BY position DESC LIMIT 1")
    shared = Head(*last[0]) if last else Head()
    for page in pages(ledger.read(shared.position if ledger.has(shared) else 0), _PAGE):
        ids = [event.id for event in page]
        present = set(other.execute(f"SELECT id FROM events WHERE id IN ({marks(ids)})", ids))
        yield from (event for event in page if (event.id,) not in present)


def _is_a_choice(event: Event) -> bool:
    """Whether an event is of a kind that is carried over. Teammates' come back with a sync."""
    body = event.body
    if body is None or (event.received and is_team(event.header.scope)):
        return False
    # lorelog's own tidying hides a memory in favour of a newer one, which the restore loses.
    if isinstance(body, MemoryRetracted) and retraction_reasons.has_a_successor(body.reason):
        return False
    return body.HANDLING.restore == "carried"


def _restricting_corrections(saved: list[Event], kept: set[str]) -> set[str]:
    """The IDs of later versions that took a kept memory from some readers, and of those between."""
    own = {m.id: (e, m) for e in saved if (m := _memory_in(e)) and not is_team(e.header.scope)}
    lineage: dict[str, set[str]] = {id: set() for id in kept}
    found = set()
    for id, (event, memory) in own.items():
        if id not in kept and (before := [old for old in memory.supersedes if old in lineage]):
            lineage[id] = {id}.union(*(lineage[old] for old in before))
            readers = _readers(event, memory)
            if any(old in own and _readers(*own[old]) != readers for old in before):
                found |= lineage[id]
    return found


def _readers(event: Event, memory: MemorySaved) -> tuple[bool, bool, str]:
    return memory.private, event.header.scope == DEVICE, memory.project.id if memory.project else ""


def _memory_in(event: Event) -> MemorySaved | None:
    return event.body if isinstance(event.body, MemorySaved) else None

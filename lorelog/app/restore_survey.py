"""Works out which of the events that a backup lacks a restore carries over, and which it loses."""

from collections.abc import Iterable, Iterator

import msgspec

from ledger.database import Database, pages
from ledger.event import DEVICE, Event, is_team
from ledger.kinds import AboutAMemory, Capture, MemoryRetracted, MemorySaved, ProjectLocated
from ledger.store import Ledger, head_of, held_in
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
    retracted = {event.body.memory for event in later if isinstance(event.body, MemoryRetracted)}
    restricting = _withdrawn_versions(saved, kept, retracted)
    kept |= restricting

    def is_carried(event: Event) -> bool:
        if memory := _memory_in(event):
            return memory.id in restricting and not is_team(event.header.scope)
        return not isinstance(event.body, AboutAMemory) or event.body.memory in kept

    carried = [*filter(is_carried, later)]
    losses.events += len(later) - len(carried)
    losses.memories = len({memory.id for memory in map(_memory_in, later) if memory} - kept)
    return carried, losses


def sources_of_erased(current: Ledger, backup: Database, erased: Iterable[Event]) -> list[Event]:
    """The captures that a backup lacks and that taught an erased memory, which has their time."""
    times = {event.header.at for event in erased if event.header.kind == MemorySaved.KIND}
    lost = _missing_from(backup, current) if times else ()
    return [event for event in lost if isinstance(event.body, Capture) and event.header.at in times]


def unknown_to(current: Ledger, backup: Ledger) -> Iterator[Event]:
    """Yield the events of a backup that the current ledger never had."""
    return _missing_from(current.database, backup)


def _missing_from(other: Database, ledger: Ledger) -> Iterator[Event]:
    """Yield the ledger's events that another ledger's file lacks."""
    shared = head_of(other)
    for page in pages(ledger.read(shared.position if ledger.has(shared) else 0), _PAGE):
        present = held_in(other, "id", [event.id for event in page])
        yield from (event for event in page if event.id not in present)


def _is_a_choice(event: Event) -> bool:
    """Whether an event is of a kind that is carried over. Teammates' come back with a sync."""
    body = event.body
    if body is None or (event.received and is_team(event.header.scope)):
        return False
    # lorelog's own tidying hides a memory in favour of a newer one, which the restore loses.
    if isinstance(body, MemoryRetracted) and retraction_reasons.has_a_successor(body.reason):
        return False
    return body.HANDLING.restore == "carried" or (isinstance(body, ProjectLocated) and body.linked)


def _withdrawn_versions(saved: list[Event], kept: set[str], retracted: set[str]) -> set[str]:
    """The IDs of the later memories that were taken from some readers, and of those they replaced.

    Without them an older version would be current again, or their sessions would teach them anew.
    """
    own = {m.id: (e, m) for e in saved if (m := _memory_in(e)) and not is_team(e.header.scope)}
    lineage: dict[str, set[str]] = {}
    found = set()
    for id, (event, memory) in own.items():
        if id not in kept:
            before, readers = memory.supersedes, _readers(event, memory)
            lineage[id] = {id}.union(*(lineage.get(old, ()) for old in before))
            if id in retracted or any(
                old in own and _readers(*own[old]) != readers for old in before
            ):
                found |= lineage[id]
    return found


def _readers(event: Event, memory: MemorySaved) -> tuple[bool, bool, str]:
    return memory.private, event.header.scope == DEVICE, memory.project.id if memory.project else ""


def _memory_in(event: Event) -> MemorySaved | None:
    return event.body if isinstance(event.body, MemorySaved) else None

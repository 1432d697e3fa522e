"""Lists imports, and takes one back as if it had never run."""

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, Event
from ledger.kinds import Capture, Imported, ImportUndone, MemorySaved
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.store import Store
from lorelog.text import times
from projections import memory_queries, retention_queries


class Import(msgspec.Struct):
    id: str
    source: str
    time: str
    memories: int = 0
    prompts: int = 0
    """Both count what is still stored."""
    undone: bool = False


class UndoPlan(msgspec.Struct, frozen=True):
    imports: list[Import]
    events: dict[str, list[Event]]
    """To be destroyed, by the ID of the import that added them."""
    kept: int
    """Memories that have been published or shared since, and so are no longer the import's."""


def freed_keys(store: Store) -> set[bytes]:
    notes = (event.body for event in store.ledger.read(kinds=[ImportUndone.KIND]))
    return {key for note in notes if isinstance(note, ImportUndone) for key in note.keys}


def history(store: Store) -> list[Import]:
    """Oldest first."""
    found: dict[str, Import] = {}
    for event in store.ledger.read(kinds=[Imported.KIND, ImportUndone.KIND]):
        if isinstance(note := event.body, Imported):
            run = found.setdefault(
                note.run, Import(note.run, note.source, times.iso(event.header.at))
            )
            bodies = [added.body for added in store.ledger.with_sources(note.keys)]
            run.memories += sum(isinstance(body, MemorySaved) for body in bodies)
            run.prompts += sum(isinstance(body, Capture) for body in bodies)
        elif isinstance(note, ImportUndone) and note.run in found:
            found[note.run].undone = True
    return list(found.values())


def plan(store: Store, name: str | None) -> UndoPlan:
    """By an ID or its start; all of one source; or, without a name, the latest."""
    standing = [run for run in history(store) if not run.undone]
    by_id = [
        run for run in standing if name and run.id.startswith(f"imp_{name.removeprefix('imp_')}")
    ]
    if len(by_id) > 1:
        raise LorelogError("ambiguous", f"`{name}` starts several IDs.", "Give more of it.")
    by_source = [run for run in standing if run.source == name]
    chosen = (by_id or by_source) if name else standing[-1:]
    if not chosen:
        message = f"There is no import{f' `{name}`' if name else ''} to undo."
        raise LorelogError("not_found", message, "See `lorelog import list`.")
    events: dict[str, list[Event]] = {run.id: [] for run in chosen}
    kept = 0
    for event in store.ledger.read(kinds=[Imported.KIND]):
        if isinstance(note := event.body, Imported) and note.run in events:
            added = store.ledger.with_sources(note.keys)
            removed = retention_queries.removed_among(store.index, [e.position for e in added])
            added = [one for one in added if one.body or one.position in removed]
            ours = [one for one in added if not _has_travelled(store, one)]
            events[note.run] += ours
            kept += len(added) - len(ours)
    return UndoPlan(chosen, events, kept)


def undo(store: Store, undoing: UndoPlan) -> erasing.ErasureOutcome:
    """What the user erased meanwhile is not freed, and so stays out of later imports."""
    notes = [
        Draft(ImportUndone(run=run, keys=tuple(e.header.source for e in events if e.header.source)))
        for run, events in undoing.events.items()
    ]
    doomed = frozenset(event.id for events in undoing.events.values() for event in events)
    return erasing.erase(store, ErasureTarget(events=doomed), along_with=notes)


def _has_travelled(store: Store, event: Event) -> bool:
    if not isinstance(event.body, MemorySaved):
        return False
    copies = memory_queries.record_of(store.index, event.body.id).copies
    return any(copy.scope != DEVICE for copy in copies)

"""Lists imports, and takes one back as if it had never run."""

from collections.abc import Collection

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, Event
from ledger.kinds import Capture, Imported, ImportUndone, MemorySaved
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasureTarget
from lorelog.store import Store
from lorelog.text import times
from projections import import_runs, memory_queries, retention_queries


class Import(msgspec.Struct):
    id: str
    source: str
    time: str
    memories: int = 0
    prompts: int = 0
    """Like `memories`, it counts only what is still stored."""
    undone: bool = False


class UndoPlan(msgspec.Struct, frozen=True):
    imports: list[Import]
    events: dict[str, list[Event]]
    """The events to destroy, by the ID of the import that added them."""
    kept: int
    """Memories that have been published or shared since, and so are no longer the import's."""


def freed_keys(store: Store) -> set[bytes]:
    """Return the source keys of the records that undone imports gave up, which may come again."""
    return set(_keys_at(store, import_runs.undone(store.index)))


def history(store: Store) -> list[Import]:
    """Return every import, oldest first."""
    found: dict[str, Import] = {}
    undone = set(import_runs.undone(store.index).values())
    for position, id, source, at in import_runs.commits(store.index):
        run = found.setdefault(id, Import(id, source, times.iso(at), undone=id in undone))
        bodies = [added.body for added in store.ledger.with_sources(_keys_at(store, [position]))]
        run.memories += sum(isinstance(body, MemorySaved) for body in bodies)
        run.prompts += sum(isinstance(body, Capture) for body in bodies)
    return list(found.values())


def plan(store: Store, name: str | None) -> UndoPlan:
    """Plan to undo an import by its ID's start, all imports of a source, or else the latest."""
    active = [run for run in history(store) if not run.undone]
    by_id = [
        run for run in active if name and run.id.startswith(f"imp_{name.removeprefix('imp_')}")
    ]
    if len(by_id) > 1:
        raise LorelogError("ambiguous", f"`{name}` starts several IDs.", "Give more of it.")
    by_source = [run for run in active if run.source == name]
    chosen = (by_id or by_source) if name else active[-1:]
    if not chosen:
        message = f"There is no import{f' `{name}`' if name else ''} to undo."
        raise LorelogError("not_found", message, "See `lorelog import list`.")
    events: dict[str, list[Event]] = {run.id: [] for run in chosen}
    kept = 0
    for position, id, _, _ in import_runs.commits(store.index):
        if id in events:
            added = store.ledger.with_sources(_keys_at(store, [position]))
            removed = retention_queries.removed_among(store.index, [e.position for e in added])
            added = [one for one in added if one.body or one.position in removed]
            ours = [one for one in added if not _is_published(store, one)]
            events[id] += [*ours, *_replaced_by(store, ours)]
            kept += len(added) - len(ours)
    return UndoPlan(chosen, events, kept)


def undo(store: Store, undoing: UndoPlan) -> erasing.ErasureOutcome:
    """Erase what the imports added. What the user erased meanwhile stays out of later imports."""
    notes = [
        Draft(ImportUndone(run=run, keys=tuple(e.header.source for e in events if e.header.source)))
        for run, events in undoing.events.items()
    ]
    ids = frozenset(event.id for events in undoing.events.values() for event in events)
    return erasing.erase(store, ErasureTarget(events=ids), along_with=notes)


def _keys_at(store: Store, positions: Collection[int]) -> list[bytes]:
    notes = (event.body for event in store.ledger.at(positions))
    return [key for note in notes if isinstance(note, Imported | ImportUndone) for key in note.keys]


def _replaced_by(store: Store, events: list[Event]) -> list[Event]:
    """Return the imported memories that these corrected. Left hidden, they would bar a new run."""
    ids = (id for one in events if isinstance(one.body, MemorySaved) for id in one.body.supersedes)
    replaced = filter(None, (memory_queries.get(store.index, id) for id in ids))
    found = store.ledger.at([memory.position for memory in replaced])
    return [one for one in found if not _is_published(store, one)]


def _is_published(store: Store, event: Event) -> bool:
    if not isinstance(event.body, MemorySaved):
        return False
    copies = memory_queries.record_of(store.index, event.body.id).copies
    return any(copy.scope != DEVICE for copy in copies)

"""Destroys records in every file that lorelog keeps. Unlike retraction, it is final."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from ledger.errors import LorelogError, StorageError
from ledger.event import Draft, Event
from ledger.kinds import (
    Capture,
    Erased,
    KnowledgeDefined,
    MemorySaved,
    SessionAnnotated,
    Tombstone,
    ValueBanned,
)
from lorelog.capture import cursors, spool
from lorelog.erasure import replaced_ledgers
from lorelog.erasure.plan import ErasurePlan, ErasureTarget, plan_in
from lorelog.memory import answer_cache, sharing
from lorelog.memory.export_file import json_lines, require_new, write_file
from lorelog.memory.jsonl_files import exported
from lorelog.recall import memory_search, served, vector_files, views
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter

_MOST_TO_DELETE = 5_000  # Beyond this, replaying the index costs less than deleting from it.
_Erasable = Capture | MemorySaved | SessionAnnotated | ValueBanned | Tombstone


class ErasureOutcome(msgspec.Struct, frozen=True):
    erased: int
    memories: list[str]
    sessions: list[str]
    unreached: list[str]
    """Files of ours that may still hold the bytes, each with the reason."""
    files: list[str]
    """The user's own, in knowledge bases, that still hold the text."""

    def require_complete(self, *, by_text: bool = False) -> None:
        """Raise if erased bytes may remain. A text is not stored, so must be given again."""
        if self.unreached:
            how = "erase the same text again" if by_text else "finish with `lorelog erase --finish`"
            raise LorelogError(
                "erasure_incomplete",
                f"Erased, but the bytes may remain in {'; '.join(self.unreached)}.",
                f"Deal with that, then {how}.",
            )


def records_named(store: Store, ids: Sequence[str]) -> ErasureTarget:
    """Return the target for these IDs: of events, and of memories with all their versions."""
    memory_ids, event_ids = set(), set()
    for id in ids:
        is_hex = re.fullmatch(r"[0-9a-fA-F]{6,64}", id)
        events = store.ledger.starting_with(id, 2) if is_hex else []
        if len(events) > 1:
            raise LorelogError("ambiguous", f"`{id}` starts several IDs.", "Give more of it.")
        if not events:
            memory = memory_search.find(store.index, id)
            sharing.require_author_or_admin(store, memory, "erase")
            memory_ids |= _versions_of(store, memory)
        elif isinstance(events[0].body, _Erasable | None):
            for copy in memory_queries.at_positions(store.index, [events[0].position]):
                sharing.require_author_or_admin(store, copy, "erase")
            event_ids.add(events[0].id)
        else:
            raise LorelogError(
                "not_erasable",
                f"The event {id} is a {events[0].header.kind}, which others depend on.",
                "Erase a memory, a capture, a session, a project or a text.",
            )
    return ErasureTarget(memories=frozenset(memory_ids), events=frozenset(event_ids))


def preview(store: Store, target: ErasureTarget) -> ErasurePlan:
    return plan_in(store.ledger, target)


def files_holding(store: Store, target: ErasureTarget) -> list[str]:
    """The files of knowledge bases in whose indexes the text would be masked."""
    if not (target.spellings and store.ledger.count(KnowledgeDefined.KIND)):
        return []
    from lorelog.knowledge import erasure

    return erasure.files_holding(store, target.is_in)


def export_planned(store: Store, planned: ErasurePlan, path: Path) -> None:
    """Write the memories, captures and hints that an erasure would destroy to a JSON Lines file."""

    def lines() -> Iterator[object]:
        for position in sorted(planned.positions.values()):
            for event in store.ledger.at([position]):
                if isinstance(event.body, Capture):
                    yield views.turn(event, event.body)
                elif isinstance(event.body, SessionAnnotated):
                    yield event.body
            for memory in memory_queries.at_positions(store.index, [position]):
                yield exported(store, memory)

    require_new(path, "Choose another name for the export. Nothing was erased.")
    write_file(store.paths, path, json_lines(lines()))


def erase(
    store: Store,
    target: ErasureTarget,
    *,
    keep_hidden: bool = True,
    along_with: Sequence[Draft] = (),
    planned: ErasurePlan | None = None,
) -> ErasureOutcome:
    """Destroy the target's records in the ledger and in every file made from it.

    It is safe to repeat: a run that finds nothing still finishes the clean-up of an earlier one.
    Whatever needs the target comes before the ledger's commit, since that later run has none.
    `planned` is the target's preview, which spares reading the ledger again if that is unchanged.
    """
    files, unreached_bases = _erase_in_knowledge(store, target)
    with store.writing():
        if planned is None or planned.head != store.ledger.head():
            planned = preview(store, target)
        _forget_bookkeeping(store, target, planned)
        replaced_ledgers.delete_leftovers(store.paths)
        unreached = replaced_ledgers.erase(store.paths, store.ledger, target)
        erased_events: list[Event] = []
        if len(planned.positions) <= _MOST_TO_DELETE:
            erased_events = store.ledger.with_ids(planned.positions)
        if planned.positions:
            hiding = [*planned.retractions, *sharing.keeping_hidden(store, planned.uncovered)]
            drafts = [*along_with, *planned.remainders, *(hiding if keep_hidden else ())]
            store.ledger.erase(planned.positions, drafts)
            store.index.catch_up(erased=erased_events)
        else:
            store.append(along_with)
        store.forget_redactors()
        answer_cache.clear(store)
        _delete_erased_bases(store)
        unreached += [*vector_files.forget_erased(store.paths, store.ledger), *_purge(store)]
        if not unreached:
            store.state.set_milestone("purged", store.ledger.count(Erased.KIND))
    count, unreached = len(planned.positions), unreached + unreached_bases
    return ErasureOutcome(count, planned.memories, planned.sessions, unreached, files)


def finish_interrupted(store: Store) -> None:
    """Clear the files after an erasure that a crash or a reader cut short.

    Erasures by retention need no clearing, which would keep other writers out for long.
    """
    erasures, purged = store.ledger.count(Erased.KIND), store.state.milestone("purged") or 0
    if erasures < purged or store.ledger.erased_outright(skipping=purged):
        erase(store, ErasureTarget())
    elif erasures > purged:
        store.state.set_milestone("purged", erasures)


def erase_missed(store: Store, events: Collection[bytes], scope: bytes) -> None:
    """Erase from replaced ledgers the events that a pool erased before this ledger had them."""
    replaced_ledgers.erase(
        store.paths, store.ledger, ErasureTarget(events=frozenset(events), scope=scope)
    )


def versions_moved_into(store: Store, projects: tuple[str, ...]) -> frozenset[str]:
    """The IDs of the earlier versions that the projects' memories left in other projects."""
    only = MemoryFilter(projects=projects, states=EVERY_STATE, trusted=())
    own = memory_queries.newest(store.index, only, -1)
    ids = {id for memory in own for id in _versions_of(store, memory, later=False)}
    return frozenset(ids - {memory.id for memory in own})


def _versions_of(store: Store, memory: Memory, *, later: bool = True) -> set[str]:
    """The IDs of a memory, of its corrections, and of all that it replaced or was merged from."""

    def earlier(one: Memory) -> list[str]:
        saved = memory_search.as_saved(store, one)
        cited = store.ledger.with_ids(saved.sources) if saved.origin == "consolidation" else []
        return [*saved.supersedes, *(e.body.id for e in cited if isinstance(e.body, MemorySaved))]

    def corrections(one: Memory) -> list[str]:
        return memory_queries.successors(store.index, one.id) if later else []

    found = {memory.id}
    for neighbours in (earlier, corrections):
        waiting = [memory]
        while waiting:
            for id in set(neighbours(waiting.pop())) - found:
                version = memory_queries.get(store.index, id)
                if version and (version.own or version.teammate == memory.teammate):
                    found.add(id)
                    waiting.append(version)
    return found


def _forget_bookkeeping(store: Store, target: ErasureTarget, planned: ErasurePlan) -> None:
    """Delete the cursors, served records and spooled calls whose paths or IDs are being erased."""
    paths = set(planned.transcripts)
    for transcript, cursor in cursors.followed(store):
        if target.is_in(f"{transcript!r} {cursor and cursor.context!r}"):
            paths.add(transcript.path)
    cursors.unfollow(store.state, paths)
    ended = planned.sessions if planned.transcripts else []
    served.forget_sessions(store.state, ended)
    for file, call in spool.notes(store.paths.spool):
        if call.transcript in paths or target.is_in(repr(call)):
            file.unlink(missing_ok=True)


def _erase_in_knowledge(store: Store, target: ErasureTarget) -> tuple[list[str], list[str]]:
    if not (target.spellings and store.ledger.count(KnowledgeDefined.KIND)):
        return [], []
    from lorelog.knowledge import erasure

    return erasure.erase(store, target.is_in)


def _delete_erased_bases(store: Store) -> None:
    if store.paths.knowledge.exists():
        from lorelog.knowledge import bases

        bases.prune(store)


def _purge(store: Store) -> Iterator[str]:
    for path, purge in (
        (store.paths.ledger, store.ledger.database.purge),
        (store.paths.index, store.index.purge),
        (store.paths.state, store.state.purge),
    ):
        try:
            if not purge():
                yield f"{path}: another program is reading it"
        except StorageError as error:
            yield f"{path}: {error.message}"

"""Begins, applies, lists and undoes runs of consolidation."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import msgspec

from ledger.database import pages
from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import Consolidated, ConsolidationUndone, Tidying
from lorelog.memory.consolidation import changes
from lorelog.memory.consolidation.changes import ConsolidationChange
from lorelog.store import Store
from lorelog.text import times
from projections import consolidations

_IN_A_COMMIT = 200
_LEASE = "consolidation"


class _RunLease(msgspec.Struct, frozen=True):
    run: str = ""
    token: str = ""
    renewed: float = 0


class RunHistory(msgspec.Struct):
    id: str
    by: str
    time: str
    changes: list[Tidying] = []
    reviewed: list[str] = []
    undone: bool = False

    @property
    def counts(self) -> dict[str, int]:
        return counts_of(self.changes)


class ConsolidationRun(msgspec.Struct, frozen=True):
    """The one run that holds a store's lease. It keeps no file open, so steps take the store."""

    id: str
    token: str
    by: str
    took_over: bool

    def apply(
        self, store: Store, planned: Sequence[ConsolidationChange], reviewed: Iterable[str] = ()
    ) -> list[Tidying]:
        """Commit the planned changes and return them, less those whose memories have changed."""
        applied: list[Tidying] = []
        for page in list(pages(planned, _IN_A_COMMIT)) or [[]]:
            with store.writing():
                self.renew(store)
                drafts, done = [], []
                for change in filter(lambda change: changes.is_current(store, change), page):
                    more, tidying = changes.drafts_to_apply(store, change, self.id)
                    drafts += more
                    done.append(tidying)
                seen = (*reviewed, *(tidying.result for tidying in done if tidying.verb == "merge"))
                note = Consolidated(run=self.id, by=self.by, changes=tuple(done), reviewed=seen)
                if done or seen:
                    store.append([*drafts, Draft(note)])
            applied += done
            reviewed = ()  # The first commit has noted them.
        return applied

    def renew(self, store: Store) -> None:
        if _lease_of(store).token != self.token:
            message = "Another consolidation has taken this run over."
            raise LorelogError("taken_over", message, "Stop. What you finished is kept.")
        _set_lease(store, _RunLease(self.id, self.token, time.time()))

    def finish(self, store: Store) -> None:
        with store.ledger.lock:
            if _lease_of(store).token == self.token:
                _set_lease(store, _RunLease())


def begin(store: Store, by: str) -> ConsolidationRun:
    """Start a run, taking over an unfinished one so that a single undo covers both."""
    with store.ledger.lock:
        before = _lease_of(store).run if is_held(store) else ""
        if before in consolidations.undone_runs(store.index):
            before = ""
        run = ConsolidationRun(
            before or f"con_{os.urandom(5).hex()}", os.urandom(8).hex(), by, bool(before)
        )
        _set_lease(store, _RunLease(run.id, run.token, time.time()))
    return run


def is_held(store: Store) -> bool:
    lease, duration = _lease_of(store), store.settings.consolidation.run_lease
    return bool(lease.run) and abs(time.time() - lease.renewed) < duration


def records(store: Store) -> list[RunHistory]:
    """Return the history of every run, oldest first."""
    found: dict[str, RunHistory] = {}
    undone = consolidations.undone_runs(store.index)
    for at, commit in consolidations.commits(store.index):
        record = found.setdefault(commit.run, RunHistory(commit.run, commit.by, times.iso(at)))
        record.changes += commit.changes
        record.reviewed += commit.reviewed
        record.undone = commit.run in undone
    return list(found.values())


def reviewed(store: Store) -> set[str]:
    return {id for record in records(store) for id in record.reviewed}


def named(store: Store, name: str) -> RunHistory:
    """Find a run by the start of its ID, or by the name `last`."""
    typed, known = name.strip().lower(), [record for record in records(store) if record.changes]
    if typed == "last":
        found = [record for record in known if not record.undone][-1:]
    else:
        found = [record for record in known if len(typed) > 4 and record.id.startswith(typed)]
    if len(found) != 1:
        raise LorelogError(
            "not_found", f"`{name}` names no one run.", "See `lorelog consolidate --runs`."
        )
    return found[0]


def undo(store: Store, record: RunHistory) -> list[Tidying]:
    """Undo a run, and return the changes that had to stay. Running it again finishes it."""
    left = []
    for page in _undo_batches([] if record.undone else record.changes[::-1]):
        with store.writing():
            undoings = [(done, changes.drafts_to_undo(store, done, record.id)) for done in page]
            left += [done for done, drafts in undoings if drafts is None]
            store.append([draft for _, drafts in undoings for draft in drafts or ()])
    with store.writing():
        if not record.undone:
            store.append([Draft(ConsolidationUndone(run=record.id))])
        if _lease_of(store).run == record.id:
            _set_lease(store, _RunLease())
    return left


def counts_of(done: Iterable[Tidying | ConsolidationChange]) -> dict[str, int]:
    """How many memories each verb was applied to."""
    return dict(Counter(str(change.verb) for change in done for _ in change.memories))


def _undo_batches(done: Sequence[Tidying]) -> Iterator[Sequence[Tidying]]:
    """Split changes into commits. Each merge is alone, as its undoing depends on earlier ones."""
    for is_merge, alike in groupby(done, lambda tidying: tidying.verb == "merge"):
        yield from pages(list(alike), 1 if is_merge else _IN_A_COMMIT)


def _lease_of(store: Store) -> _RunLease:
    return msgspec.json.decode(store.state.milestone(_LEASE) or b"{}", type=_RunLease)


def _set_lease(store: Store, lease: _RunLease) -> None:
    store.state.set_milestone(_LEASE, msgspec.json.encode(lease))

"""A run of consolidation: who holds it, what it did, and undoing that. Its record is events."""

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

_IN_A_COMMIT = 200
_HOLD = "consolidation"


class _Hold(msgspec.Struct, frozen=True):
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
    """One at a time holds a store. It keeps no file open, so each step is given the store."""

    id: str
    token: str
    by: str
    took_over: bool

    def apply(
        self, store: Store, planned: Sequence[ConsolidationChange], reviewed: Iterable[str] = ()
    ) -> list[Tidying]:
        """Changes whose memories have changed meanwhile are left out."""
        applied: list[Tidying] = []
        for page in list(pages(planned, _IN_A_COMMIT)) or [[]]:
            with store.writing():
                self.renew(store)
                drafts, done = [], []
                for change in filter(lambda change: changes.is_current(store, change), page):
                    more, tidying = changes.carried_out(store, change, self.id)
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
        if _hold_on(store).token != self.token:
            message = "Another consolidation has taken this run over."
            raise LorelogError("taken_over", message, "Stop. What you finished is kept.")
        _set_hold(store, _Hold(self.id, self.token, time.time()))

    def finish(self, store: Store) -> None:
        with store.ledger.lock:
            if _hold_on(store).token == self.token:
                _set_hold(store, _Hold())


def begin(store: Store, by: str) -> ConsolidationRun:
    """Takes over one that was left unfinished, so that a single undo covers both."""
    with store.ledger.lock:
        before = _hold_on(store).run if is_held(store) else ""
        if any(record.undone for record in records(store) if record.id == before):
            before = ""
        run = ConsolidationRun(
            before or f"con_{os.urandom(5).hex()}", os.urandom(8).hex(), by, bool(before)
        )
        _set_hold(store, _Hold(run.id, run.token, time.time()))
    return run


def is_held(store: Store) -> bool:
    hold = _hold_on(store)
    return (
        bool(hold.run) and abs(time.time() - hold.renewed) < store.settings.consolidation.run_lease
    )


def records(store: Store) -> list[RunHistory]:
    """Oldest first."""
    found: dict[str, RunHistory] = {}
    for event in store.ledger.read(kinds=[Consolidated.KIND, ConsolidationUndone.KIND]):
        if isinstance(body := event.body, Consolidated):
            record = found.setdefault(
                body.run, RunHistory(body.run, body.by, times.iso(event.header.at))
            )
            record.changes += body.changes
            record.reviewed += body.reviewed
        elif isinstance(body, ConsolidationUndone) and body.run in found:
            found[body.run].undone = True
    return list(found.values())


def reviewed(store: Store) -> set[str]:
    return {id for record in records(store) for id in record.reviewed}


def named(store: Store, name: str) -> RunHistory:
    """By a start of its ID, or `last`."""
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
    """Returns the changes that had to be left. Interrupted, it is finished by running it again."""
    left = []
    for page in _independent([] if record.undone else record.changes[::-1]):
        with store.writing():
            undoings = [(done, changes.undoing(store, done, record.id)) for done in page]
            left += [done for done, drafts in undoings if drafts is None]
            store.append([draft for _, drafts in undoings for draft in drafts or ()])
    with store.writing():
        if not record.undone:
            store.append([Draft(ConsolidationUndone(run=record.id))])
        if _hold_on(store).run == record.id:
            _set_hold(store, _Hold())
    return left


def counts_of(done: Iterable[Tidying | ConsolidationChange]) -> dict[str, int]:
    """How many memories each verb was applied to."""
    return dict(Counter(str(change.verb) for change in done for _ in change.memories))


def _independent(done: Sequence[Tidying]) -> Iterator[Sequence[Tidying]]:
    """Each a commit's worth. How a merge is undone depends on what was undone before it."""
    for is_merge, alike in groupby(done, lambda tidying: tidying.verb == "merge"):
        yield from pages(list(alike), 1 if is_merge else _IN_A_COMMIT)


def _hold_on(store: Store) -> _Hold:
    return msgspec.json.decode(store.state.milestone(_HOLD) or b"{}", type=_Hold)


def _set_hold(store: Store, hold: _Hold) -> None:
    store.state.set_milestone(_HOLD, msgspec.json.encode(hold))

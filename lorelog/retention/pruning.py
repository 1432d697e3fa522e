"""Runs a pass of retention, in short commits so that it can be stopped anywhere and begun again."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

import msgspec

from ledger.event import Event, now
from ledger.kinds import Capture
from lorelog import tracing
from lorelog.recall import vector_files
from lorelog.retention import pruned_captures, vacuum
from lorelog.store import Store
from lorelog.system.signals import uninterrupted
from lorelog.text.times import DAY
from projections import retention_queries
from projections.sessions import full_text

MOST_CAPTURES = 100
MOST_CHARACTERS = 32_000
"""In one commit, which a single capture may exceed. Taking words out of the index is the cost."""

_LEAST_REST = 0.01  # A writer who waits tries the lock every 4 ms.


class Pass(msgspec.Struct):
    removed: int = 0
    """The number of captures whose text was removed."""
    longest_lock: float = 0
    """Seconds for which one step kept other writers waiting."""


def run(store: Store, may_go_on: Callable[[], bool] = lambda: True, rest: float = 0) -> Pass:
    """Remove what has expired, and shrink the files.

    After each step, others have the store for `rest` times as long as that took.
    """
    done, days = Pass(), store.settings.retention.event_payload_days
    if not days:
        return done
    with tracing.span("job.retention") as span:
        for step in _steps(store, now() - days * DAY, done):
            if not may_go_on():
                break
            with store.writing(), uninterrupted():
                started = time.monotonic()
                step()
                took = time.monotonic() - started
            done.longest_lock = max(done.longest_lock, took)
            time.sleep(max(_LEAST_REST, rest * took))
        span.note(removed=done.removed)
    return done


def _steps(store: Store, cutoff: int, done: Pass) -> Iterator[vacuum.Step]:
    store.index.refresh()
    for key in retention_queries.expired_sessions(store.index, cutoff):
        session = _Session(store, key, cutoff, done)
        while not session.is_finished:
            yield session.prune_some
    yield from vacuum.steps(store)


class _Session:
    def __init__(self, store: Store, key: int, cutoff: int, done: Pass) -> None:
        self._store, self._key, self._cutoff, self._done = store, key, cutoff, done
        self._after = 0
        self.is_finished = False

    def prune_some(self) -> None:
        """Prune the session's next few expired captures, under the lock in case it has changed."""
        store = self._store
        due = retention_queries.expired_captures(
            store.index, self._key, self._cutoff, self._after, MOST_CAPTURES
        )
        events = _first_few(sorted(store.ledger.at(due), key=lambda event: event.position))
        self.is_finished = not events or len(events) == len(due) < MOST_CAPTURES
        self._after = events[-1].position if events else self._after
        if not (captures := [event for event in events if isinstance(event.body, Capture)]):
            return
        # Vectors go first: after a crash they can be made again, but no longer be found by this.
        for file in vector_files.of_turns(store.paths):
            with closing(file):
                file.drop(event.position for event in captures)
        store.index.catch_up(pruned_captures.prune(store.ledger, captures), erased=captures)
        self._done.removed += len(captures)


def _first_few(events: list[Event]) -> list[Event]:
    size = 0
    for count, event in enumerate(events):
        size += len(full_text(event.body)) if isinstance(event.body, Capture) else 0
        if size > MOST_CHARACTERS and count:
            return events[:count]
    return events

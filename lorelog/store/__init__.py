"""Opens one user's ledger, index and working state together, and keeps the index up to date."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ledger.errors import StorageError
from ledger.event import Draft, Event
from ledger.files import FileLock, make_private_directory
from ledger.kinds import ValueBanned
from ledger.store import Ledger
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store.state import State
from projections.index import Index

if TYPE_CHECKING:
    from lorelog.redaction.redactor import Redactor


class Store:
    """The ledger, index and state, for one thread. Any number of processes may open one store."""

    def __init__(self, paths: Paths, settings: Settings) -> None:
        make_private_directory(paths.data)
        self.paths = paths
        self.settings = settings
        self.ledger = Ledger(paths.ledger, FileLock(paths.write_lock), paths.ledger_key)
        self.index = Index(paths.index, self.ledger)
        self.state = State(paths)
        self.closing = ExitStack()
        """Closes what is opened later, and lives as long as the store."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.closing.close()
        self.state.close()
        self.index.close()
        self.ledger.close()

    @cached_property
    def redactor(self) -> "Redactor":
        return self.fresh_redactor()

    def fresh_redactor(self) -> "Redactor":
        """Make a redactor that also knows the values banned since this store was opened."""
        from lorelog.redaction.redactor import Redactor

        bodies = (event.body for event in self.ledger.read(kinds=[ValueBanned.KIND]))
        banned = [body for body in bodies if isinstance(body, ValueBanned)]
        return Redactor(self.settings.redaction.patterns, self.settings.redaction.allow, banned)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, so that what the block reads still holds when it appends."""
        with self.ledger.lock:
            self.index.refresh()
            yield

    def append(self, drafts: Sequence[Draft]) -> list[Event]:
        """Commit the drafts and project them. Returns the events that were new."""
        if not drafts:
            return []
        signed = self.ledger.sign(drafts)
        with self.ledger.lock:
            events = self.ledger.append_signed(signed)
            self.project(events)
        return events

    def project(self, events: Sequence[Event]) -> None:
        """Apply just-committed events to the index, and ignore a storage error.

        The events are safe by now. To fail would invite a retry that saves them twice, and the next
        refresh meets the same fault and reports it.
        """
        with suppress(StorageError):
            self.index.catch_up(events)

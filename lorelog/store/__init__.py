"""Opens one user's ledger, index and working state together, and keeps the index up to date."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

from ledger.errors import StorageError
from ledger.event import Draft, Event
from ledger.files import FileLock, make_private_directory
from ledger.kinds import Tombstone, ValueBanned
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
        self._redactors: dict[tuple[ValueBanned, ...], Redactor] = {}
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

    def fresh_redactor(self, *, also: Sequence[ValueBanned] = ()) -> "Redactor":
        """Make a redactor that also knows the values banned since this store was opened."""
        from lorelog.redaction.redactor import Redactor

        bodies = (event.body for event in self.ledger.read(kinds=[ValueBanned.KIND]))
        banned = [*also, *(body for body in bodies if isinstance(body, ValueBanned))]
        return Redactor(self.settings.redaction.patterns, self.settings.redaction.allow, banned)

    def redactor_at(self, at: int) -> "Redactor":
        """The redactor for a text of this time. It also takes out what has been erased since."""
        later = tuple({text: None for erased_at, text in self._erased_texts if at <= erased_at})
        if later and later not in self._redactors:
            self._redactors[later] = self.fresh_redactor(also=later)
        return self._redactors[later] if later else self.redactor

    def forget_redactors(self) -> None:
        """Have the next redactor know of the erasures that this store has made or received."""
        for name in ("redactor", "_erased_texts"):
            self.__dict__.pop(name, None)
        self._redactors.clear()

    @cached_property
    def _erased_texts(self) -> list[tuple[int, ValueBanned]]:
        stones = ((e.header.at, e.body) for e in self.ledger.read(kinds=[Tombstone.KIND]))
        return [(at, body.text) for at, body in stones if isinstance(body, Tombstone) and body.text]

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

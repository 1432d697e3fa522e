"""Stores an importer's entries: each once, for this device only, and so that it can be undone."""

import heapq
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext

import msgspec
from msgspec.structs import replace

from ledger.database import weighed_pages
from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, Event, source_key
from ledger.kinds import Distilled, Imported, MemorySaved, Notice, ProjectNamed, Prompt
from lorelog.agents.transcript import followed_key
from lorelog.capture.counts import Tally
from lorelog.capture.text_cleaning import LONGEST_MESSAGE, clean
from lorelog.importers import undo_import
from lorelog.importers.entries import ImportEntry
from lorelog.importers.memories import initial_changes, memory_of
from lorelog.importers.project_matching import ProjectMatcher
from lorelog.memory.validation import first_marks
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.project_context import ProjectContext
from lorelog.policy.snapshot import policy_of
from lorelog.store import Store
from projections import memory_queries, session_queries
from projections.memory_queries import Memory
from projections.sessions import session_key

ERASED = "its session was erased"

_BATCH = 1_000
_BATCH_CHARACTERS = 4_000_000


class ImportOptions(msgspec.Struct, frozen=True, kw_only=True):
    dry_run: bool = False
    since: int | None = None
    limit: int | None = None
    """Import only this many of the newest memories, and as many prompts."""
    projects: tuple[str, ...] = ()
    """Import only these projects, given as the source's keys or lorelog's names, IDs or paths."""


class Prompts(Tally):
    live: int = 0
    """The number of prompts left to their sessions' transcripts, which hold the replies too."""


class Destination(msgspec.Struct, frozen=True):
    id: str | None
    name: str
    memories: int
    unplaced: str | None = None
    """The source's key, if the project was made up for that key and matches no real one."""


class ImportReport(Tally):
    unused_maps: tuple[str, ...] = ()
    """The keys given to `--map` that no record has."""
    conflicts: int = 0
    """The number of records already stored with other text. The stored text is kept."""
    prompts: Prompts = msgspec.field(default_factory=Prompts)
    projects: list[Destination] = msgspec.field(default_factory=list)
    dry_run: bool = False
    id: str | None = None
    """The ID that `import undo` takes, or None if nothing was added."""


class ImportRun:
    def __init__(
        self,
        store: Store,
        source: str,
        matcher: ProjectMatcher,
        options: ImportOptions,
        report: ImportReport,
    ) -> None:
        self._store, self._source, self._matcher = store, source, matcher
        self._options, self._report = options, report
        self._id = f"imp_{os.urandom(4).hex()}"
        self._undone = undo_import.freed_keys(store)
        self._policy = policy_of(store.index, store.settings)
        self._redactor = store.redactor_at(0)
        self._seen: set[bytes | str] = set()
        self._superseded: set[str] = set()
        self._marks: list[Draft] = []
        self._introduced: set[Draft] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._histories: dict[tuple[str, str, str], str] = {}
        report.dry_run = options.dry_run

    def take(
        self, entries: Iterable[ImportEntry], advance: Callable[[int], None] = lambda _: None
    ) -> None:
        wanted: Iterable[ImportEntry] = filter(self._is_wanted, entries)
        if limit := self._options.limit:
            wanted = reversed(heapq.nlargest(limit, wanted, key=lambda entry: entry.at))
        for batch in weighed_pages(
            wanted, _BATCH, lambda entry: len(entry.body), _BATCH_CHARACTERS
        ):
            with nullcontext() if self._options.dry_run else self._store.writing():
                self._commit(batch)
            advance(len(batch))
        self._report.unused_maps = self._matcher.unused_keys
        self._report.projects = [
            Destination(id or None, name, count, self._matcher.unplaced.get(id))
            for (id, name), count in self._counts.most_common()
        ]

    def _is_wanted(self, entry: ImportEntry) -> bool:
        since, asked = self._options.since, self._options.projects
        if since is not None and entry.at < since:
            return False
        if not asked:
            return True
        names = set(entry.place.keys)
        if context := self._matcher.context(entry.place):
            names.update((context.project.name, *context.project.members))
        if names.isdisjoint(asked):
            self._tally_of(entry).skip("--project names another project")
            return False
        return True

    def _tally_of(self, entry: ImportEntry) -> Tally:
        return self._report.prompts if entry.is_capture else self._report

    def _commit(self, batch: Sequence[ImportEntry]) -> None:
        keys = [self._key(entry.name) for entry in batch]
        stored = {event.header.source: event for event in self._store.ledger.with_sources(keys)}
        drafts: list[Draft] = []
        self._policy = policy_of(self._store.index, self._store.settings)
        for entry, key in zip(batch, keys, strict=True):
            context, tally = self._matcher.context(entry.place), self._tally_of(entry)
            if reason := self._barred(entry, context):
                tally.skip(reason)
                continue
            try:
                if context and entry.is_capture:
                    new = self._capture(entry, context, key, key in stored)
                else:
                    new = self._memory(entry, context, key, stored.get(key))
            except LorelogError as error:
                if error.code != "invalid_memory":
                    raise
                tally.fail(entry.file, entry.line, error.message)
                continue
            if new:
                tally.inserted += 1
                drafts += [*self._project_events(context), *new]
                project = context.project if context else None
                home = (project.id, project.name) if project else ("", "every project")
                self._counts[home] += not entry.is_capture
        if drafts and not self._options.dry_run:
            drafts += self._distilled_marks(drafts)
            added = tuple(draft.source for draft in drafts if draft.source)
            note = Imported(run=self._id, source=self._source, keys=added)
            self._store.append([*drafts, Draft(note)])
            self._report.id = self._id
        if self._marks and not self._options.dry_run:
            self._store.append(self._marks)
        self._marks = []

    def _key(self, name: str) -> bytes:
        """Return a record's source key. Keys outlive events, so an undone record gets a new one."""
        key = source_key(f"import {self._source}", name.encode(errors="replace").decode())
        while key in self._undone:
            key = source_key("import again", key.hex())
        return key

    def _own_key(self, name: str) -> bytes:
        """Return a source key for an event that is removed when this import is undone."""
        return source_key(self._id, name)

    def _barred(self, entry: ImportEntry, context: ProjectContext | None) -> str | None:
        origin = replace(
            context.origin if context else Origin(),
            everywhere=not context or context.project.id in self._matcher.unplaced,
            agent=entry.agent,
            session=entry.session,
            # A pause is about what agents do, and not about the notes that a person keeps.
            at=entry.at if entry.agent or entry.session else None,
            source="" if entry.is_capture else "retelling",
        )
        writes = entry.writes() if self._policy.pauses or self._policy.agent_pauses else ()
        for each in (origin, *(replace(origin, session=id, at=at) for id, at in writes)):
            if denial := gate.decide(self._policy, each, gate.RECORD):
                return denial.reason
        return ERASED if context and self._history(entry, context) == "erased" else None

    def _history(self, entry: ImportEntry, context: ProjectContext) -> str:
        """Return `read` if lorelog captured the entry's session, `erased` if it is now gone."""
        asked = (context.project.id, entry.agent, entry.session)
        if entry.session and asked not in self._histories:
            parts = [(id, entry.agent, entry.session) for id in context.project.members]
            was_read = self._store.ledger.taken([followed_key(*part) for part in parts])
            is_here = any(session_queries.get(self._store.index, session_key(*p)) for p in parts)
            self._histories[asked] = "" if not was_read else "read" if is_here else "erased"
        return self._histories.get(asked, "")

    def _memory(
        self, entry: ImportEntry, context: ProjectContext | None, key: bytes, old: Event | None
    ) -> list[Draft]:
        memory = memory_of(entry, context, self._source, self._redactor)
        if old and isinstance(old.body, MemorySaved) and not entry.known_by_text:
            was = (self._redactor.redact(text) for text in (old.body.title, old.body.body))
            if tuple(was) != (memory.title, memory.body):
                self._report.conflicts += 1
                return []
        is_known = old or memory.id in self._seen
        self._seen.add(memory.id)  # If it was erased, its copy further on must stay out too.
        stored = memory_queries.get(self._store.index, memory.id)
        if stored and entry.kind == "todo" and "archived" in entry.flags:
            self._archive(stored)
        if is_known or stored or (replaced := self._replaced(entry, context)) is None:
            self._report.existing += 1
            return []
        if entry.is_void:
            self._report.skip("its next steps say that nothing is left to do")
            return []
        remarks = initial_changes(entry, memory.id, self._redactor)
        return [Draft(replace(memory, supersedes=replaced), DEVICE, entry.at, key), *remarks]

    def _archive(self, todo: Memory) -> None:
        """Archive a todo that its source has moved on from, unless anything was done with it."""
        record = memory_queries.record_of(self._store.index, todo.id)
        if not (record.remarks or todo.scope != DEVICE):
            self._marks += first_marks(todo.id, DEVICE, ["archived"])

    def _replaced(
        self, entry: ImportEntry, context: ProjectContext | None
    ) -> tuple[str, ...] | None:
        """Return the IDs of the stored memories that an entry supersedes.

        Returns None if the user has erased, changed, marked, placed or published one of them.
        """
        ids = []
        project = context.project.id if context else ""
        as_imported = ("current", DEVICE, False, "done" in entry.flags, "archived" in entry.flags)
        for earlier in filter(lambda one: one.body.strip() or one.title, entry.replaces):
            id = memory_of(earlier, context, self._source, self._redactor).id
            if id in self._superseded:
                continue
            if not (old := memory_queries.get(self._store.index, id)):
                if self._store.ledger.taken([self._key(earlier.name)]):
                    return None
                continue
            if (old.state, old.scope, old.pinned, old.done, old.archived) != as_imported:
                return None
            if project in self._matcher.unplaced and old.project != project:
                return None
            ids.append(id)
        self._superseded.update(ids)
        return tuple(dict.fromkeys(ids))

    def _capture(
        self, entry: ImportEntry, context: ProjectContext, key: bytes, is_stored: bool
    ) -> list[Draft]:
        if is_stored or key in self._seen:
            self._report.prompts.existing += 1
            return []
        if entry.in_transcript or self._history(entry, context) == "read":
            self._report.prompts.live += 1
            return []
        self._seen.add(key)
        capture = (Prompt if entry.kind == "prompt" else Notice)(
            agent=entry.agent,
            session=entry.session,
            record=f"{self._source}:{entry.name}",
            project=context.project.id,
            cwd=entry.place.directory,
            subdirectory=context.subdirectory,
            text=clean(entry.body, self._redactor, LONGEST_MESSAGE),
        )
        return [Draft(capture, DEVICE, entry.at, key)]

    def _project_events(self, context: ProjectContext | None) -> Iterator[Draft]:
        for draft in context.unrecorded if context else ():
            if draft not in self._introduced:
                self._introduced.add(draft)
                if isinstance(draft.body, ProjectNamed):
                    draft = replace(draft, source=self._own_key(str(len(self._introduced))))
                yield draft

    def _distilled_marks(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Return events that mark imported prompts as distilled, which the source has done."""
        through = self._store.ledger.head().position + len(drafts)
        captures = (draft.body for draft in drafts if isinstance(draft.body, Prompt | Notice))
        notes = dict.fromkeys(
            Distilled(
                agent=capture.agent,
                session=capture.session,
                project=capture.project,
                provider="import",
                through=through,
                summarised=True,
            )
            for capture in captures
        )
        return [Draft(note, source=self._own_key(f"{through}:{n}")) for n, note in enumerate(notes)]

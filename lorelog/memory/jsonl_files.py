"""Converts memories to the JSON Lines that `export` writes, and imports such files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, source_key
from ledger.kinds import FileSketch, Flag, MemoryRetracted, MemorySaved, ProjectCard
from lorelog.capture.counts import Tally
from lorelog.memory.status import flags_of
from lorelog.memory.validation import (
    files_within,
    first_marks,
    imported_id,
    leaves_its_project,
    placed,
    validated,
)
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_of_card
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse, read_lines
from projections import memory_queries, projects
from projections.memories import ID
from projections.memory_queries import Memory
from projections.projects import Project

_BATCH = 2_000
_BATCH_BYTES = 8 << 20


class MemoryLine(msgspec.Struct, omit_defaults=True, kw_only=True, rename={"everywhere": "global"}):
    id: str | int | None = None
    kind: str
    title: str
    body: str | None = None
    time: str | float | None = None
    source_id: str | int | None = None
    everywhere: bool = False
    project: ProjectCard | str | None = None
    retracted: bool = False
    pinned: bool = False
    done: bool = False
    archived: bool = False
    promoted: bool = False
    private: bool = False
    inferred: bool = False
    stated: bool = False
    tentative: bool = False
    general: bool = False
    supersedes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    agent: str = ""
    session: str = ""
    subdirectory: str = ""
    branch: str = ""
    commit: str = ""
    sketches: tuple[FileSketch, ...] = ()


class JsonlImport(Tally):
    conflicts: int = 0
    """Lines whose ID or `source_id` is stored with other text. The stored one is kept."""


_LINE = msgspec.json.Decoder(MemoryLine)
_CARRIED = (
    "private",
    "inferred",
    "general",
    "files",
    "agent",
    "session",
    "subdirectory",
    "branch",
    "commit",
    "sketches",
)


def exported(store: Store, memory: Memory) -> MemoryLine:
    saved = as_saved(store, memory)
    return MemoryLine(
        id=memory.id,
        kind=memory.kind,
        title=memory.title,
        body=memory.body,
        time=times.iso(memory.at),
        source_id=memory.source_id or None,
        everywhere=saved.project is None,
        project=saved.project,
        retracted=memory.state == "retracted",
        pinned=bool(memory.pinned),
        done=bool(memory.done),
        archived=bool(memory.archived),
        promoted="promoted" in flags_of(store, memory),
        stated=memory.is_instruction,
        tentative=bool(memory.tentative),
        supersedes=saved.supersedes,
        **{name: getattr(saved, name) for name in _CARRIED},
    )


def import_file(
    store: Store, context: ProjectContext, path: Path, advance: Callable[[int], None]
) -> JsonlImport:
    """Import memories into the project, for this device only. Importing again adds nothing.

    An export of several projects keeps them apart, so that one client's notes never reach another.
    """
    job = _Import(store, context, path)
    batch: list[tuple[int, MemoryLine]] = []
    done = 0
    for number, line, end in _lines(path, job.tally):
        batch.append((number, line))
        if len(batch) >= _BATCH or end - done >= _BATCH_BYTES:
            job.commit(batch)
            advance(end - done)
            batch, done = [], end
    job.commit(batch)
    return job.tally


def _lines(path: Path, tally: Tally) -> Iterator[tuple[int, MemoryLine, int]]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            if not (line.data and line.data.isspace()):
                yield number, parse(_LINE, line.data), line.end
        except UnreadableRecord as error:
            tally.fail(str(path), number, str(error))


class _Import:
    def __init__(self, store: Store, context: ProjectContext, path: Path) -> None:
        cards = (line.project for _, line, _ in _lines(path, Tally()))
        self._several = len({c.remote or c.id for c in cards if isinstance(c, ProjectCard)}) > 1
        if not self._several:
            context.require(gate.RECORD)
        self._store, self._context, self._path = store, context, path
        status = path.stat()
        self._file = f"{path.resolve()}\0{status.st_size}\0{status.st_mtime_ns}"
        self._unrecorded = () if self._several else context.unrecorded
        self._denials: dict[ProjectCard, gate.Denial | None] = {}
        self.tally = JsonlImport()

    def commit(self, batch: list[tuple[int, MemoryLine]]) -> None:
        with self._store.writing():
            drafts: list[Draft] = []
            fresh: dict[str, MemorySaved] = {}
            for number, line in batch:
                try:
                    drafts += self._drafts(number, line, fresh)
                except LorelogError as error:
                    if error.code != "invalid_memory":
                        raise
                    self.tally.fail(str(self._path), number, error.message)
            if drafts:
                self._store.append([*self._unrecorded, *drafts])
                self._unrecorded = ()

    def _drafts(self, number: int, line: MemoryLine, fresh: dict[str, MemorySaved]) -> list[Draft]:
        at = times.parse(line.time) if line.time else None
        if line.time and at is None:
            raise LorelogError(
                "invalid_memory", "`time` is not ISO 8601, such as 2026-10-01T09:30Z."
            )
        card = line.project if self._several and isinstance(line.project, ProjectCard) else None
        if denial := card and self._denial(card):
            self.tally.skip(denial.reason)
            return []
        memory, source = self._memory(number, line)
        stored = fresh.get(memory.id) or memory_queries.get(self._store.index, memory.id)
        said = (memory.kind, memory.title, memory.body)
        if stored and (stored.kind, stored.title, stored.body) != said:
            self.tally.conflicts += 1
            return []
        if stored or self._store.ledger.taken([source]):  # An erased memory leaves its key.
            self.tally.existing += 1
            return []
        self.tally.inserted += 1
        fresh[memory.id] = memory
        flags = (flag for flag in get_args(Flag) if flag != "done" or memory.kind == "todo")
        marks = first_marks(memory.id, DEVICE, [flag for flag in flags if getattr(line, flag)])
        if line.retracted:
            marks.append(Draft(MemoryRetracted(memory=memory.id)))
        return [Draft(memory, DEVICE, at, source), *marks]

    def _denial(self, card: ProjectCard) -> gate.Denial | None:
        if card not in self._denials:
            index, remotes = self._store.index, (card.remote,) if card.remote else ()
            known = projects.get(index, card.id) or projects.with_remote(index, card.remote)
            project = known or Project(card.id, card.name, remotes, (card.id,))
            context = context_of_card(index, self._store.settings, project)
            self._denials[card] = context.denial(gate.RECORD)
        return self._denials[card]

    def _memory(self, number: int, line: MemoryLine) -> tuple[MemorySaved, bytes]:
        our_id = line.id if isinstance(line.id, str) and ID.fullmatch(line.id) else None
        other_ids = (id for id in (line.source_id, line.id) if id not in (None, "", our_id))
        their_id = next(other_ids, "")
        memory = MemorySaved(
            id="",
            kind=line.kind,
            title=line.title,
            body=line.body or "",
            origin="import",
            source_id=str(their_id),
            stated=line.stated,
            tentative=line.tentative,
            **{name: getattr(line, name) for name in _CARRIED},
        )
        context, redactor = None if line.everywhere else self._context, self._store.redactor_at(0)
        memory = msgspec.structs.replace(
            validated(memory, redactor),
            files=files_within(context, line.files, redactor),
            sketches=tuple(one for one in line.sketches if not leaves_its_project(one.path)),
            subdirectory="" if leaves_its_project(line.subdirectory) else line.subdirectory,
        )
        memory = placed(memory, context)
        if self._several and isinstance(line.project, ProjectCard):
            memory = msgspec.structs.replace(memory, project=line.project)
        project = memory.project.id if memory.project else ""
        name = memory.source_id or f"{memory.kind}\0{memory.title}\0{memory.body}\0{line.time}"
        id = self._free_id(our_id, project) if our_id else _derived_id(project, name)
        supersedes = tuple(self._free_id(old, project) for old in line.supersedes[:100])
        # A source key outlives erasure, so it is never made from the text.
        place = memory.source_id if memory.source_id and not our_id else f"{self._file}\0{number}"
        source = source_key("jsonl", f"{project}\0{place}".encode(errors="replace").decode())
        return msgspec.structs.replace(memory, id=id, supersedes=supersedes), source

    def _free_id(self, id: str, project: str) -> str:
        """The ID to import a memory under: its own, unless another project uses that."""
        holder = memory_queries.get(self._store.index, id)
        here: tuple[str, ...] = (project,)
        if project and not self._several:
            here += self._context.project.members
        return _derived_id(project, id) if holder and holder.project not in here else id


def _derived_id(project: str, name: str) -> str:
    return imported_id(f"{project}\0{name}")

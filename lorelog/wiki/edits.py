"""Works out what a person changed on a wiki's pages. Finding out writes nothing.

Only what differs from the export counts, so old pages never undo a later change to a memory. And an
edit is made once, so that the page that still shows it cannot make it again after it was undone.
"""

from collections import Counter
from functools import cached_property
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import source_key
from ledger.kinds import MEMORY_KINDS, MemorySaved
from lorelog.importers import markdown_notes
from lorelog.importers.entries import ImportEntry, ImportPlace, headline
from lorelog.memory import export_file, wiki_topics
from lorelog.memory.validation import LONGEST_BODY, validated
from lorelog.memory.wiki_topics import Topics
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import path_in
from lorelog.wiki import pages, reader
from lorelog.wiki.escaping import fingerprint
from lorelog.wiki.manifest import MemoryNote
from lorelog.wiki.pages import MARKS, WORDS, PageSection, fingerprint_of
from lorelog.wiki.reader import PageMemory, Unplaced, Wiki
from projections import memory_queries
from projections.match import GLOBAL
from projections.memories import ID
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter

UNKNOWN = "it is not in this store; it was erased, or --adopt takes it in"


class Edit(msgspec.Struct, kw_only=True):
    path: str
    line: int
    memory: Memory | None = None
    """None for a new memory."""
    kind: str | None = None
    title: str | None = None
    body: str | None = None
    topic: str | None = None
    marks: dict[str, bool] = {}
    retracted: bool | None = None
    everywhere: bool = False
    private: bool = False
    key: bytes
    """The source key of this memory in this state of its page. Applying the edit uses it up."""

    @property
    def actions(self) -> list[str]:
        if self.memory is None:
            return ["added"]
        done = {
            "corrected": (self.kind, self.title, self.body) != (None, None, None),
            "filed": self.topic is not None,
            "marked": bool(self.marks),
            "retracted": self.retracted is True,
            "restored": self.retracted is False,
        }
        return [action for action in done if done[action]]


class EditPlan(msgspec.Struct):
    edits: list[Edit] = []
    unchanged: int = 0
    unplaced: list[Unplaced] = []
    unknown: list[PageMemory] = []
    """The sections whose IDs this store does not have."""


class _CannotPlace(Exception):
    pass


class EditPlanner:
    def __init__(
        self, store: Store, wiki: Wiki, context: ProjectContext | None, topics: Topics
    ) -> None:
        """`context` is the wiki's project, or None for the global memories."""
        self._store, self._wiki, self._context, self._topics = store, wiki, context, topics
        self._visible = context.visible if context else (GLOBAL,)
        self._plan = EditPlan(unplaced=list(wiki.unplaced))
        self._signed = Counter([*wiki.untouched, *(found.section.id for found in wiki.found)])
        self._plan.unchanged = sum(self._signed[id] == 1 for id in wiki.untouched)
        exported = wiki.manifest.memories.values()
        self._missing = {note.id: note for note in exported if note.id not in self._signed}
        self._missing_by_text = {note.text: note for note in self._missing.values()}

    def plan(self) -> EditPlan:
        for found in self._wiki.found:
            try:
                if (edit := self._edit(found)) and edit.actions:
                    self._plan.edits.append(edit)
                else:
                    self._plan.unchanged += 1
            except _CannotPlace as error:
                unplaced = Unplaced(found.page.file, found.section.line, str(error))
                self._plan.unplaced.append(unplaced)
        if not self._wiki.is_whole:  # What is missing may be on the page that was not read.
            return self._plan
        for note in self._missing.values():
            try:
                if edit := self._deletion(note):
                    self._plan.edits.append(edit)
            except _CannotPlace as error:
                self._plan.unplaced.append(Unplaced(self._file(note), 0, f"{note.id} {error}"))
        return self._plan

    def _edit(self, found: PageMemory) -> Edit | None:
        section = found.section
        if not section.id:
            return self._unsigned(found)
        if self._signed[section.id] > 1:
            raise _CannotPlace(f"{section.id} stands {self._signed[section.id]} times; keep one")
        if section.is_unedited:
            return None
        if (memory := memory_queries.get(self._store.index, section.id)) is None:
            self._plan.unknown.append(found)
            note = self._wiki.manifest.memories.get(section.id)
            is_edited = note is None or note.text != section.fingerprint
            is_unsaved = is_edited and self._unused_key(found.page.state, section.id)
            raise _CannotPlace(f"it was edited, but {UNKNOWN}" if is_unsaved else UNKNOWN)
        return self._changes(found, memory, self._as_exported(found, memory))

    def _as_exported(self, found: PageMemory, memory: Memory) -> MemoryNote:
        """The manifest's record of a memory, or else one made from its fixed kind and text."""
        if note := self._wiki.manifest.memories.get(memory.id):
            return note
        text = fingerprint_of(memory)
        if found.is_single_page:
            text = pages.read_single_page(export_file.section(memory)).sections[0].fingerprint
        words = (memory.kind, *(word for word in found.section.words[1:] if word in WORDS))
        return MemoryNote(memory.id, text, words, "", found.topic)

    def _changes(self, found: PageMemory, memory: Memory, was: MemoryNote) -> Edit | None:
        section = found.section
        changed = set(section.words) ^ set(was.words)
        if (section.fingerprint, found.topic) == (was.text, was.topic) and not changed:
            return None
        if not (key := self._unused_key(found.page.state, memory.id)):
            return None
        if self._wiki.manifest.project is not None and memory.project not in self._visible:
            raise _CannotPlace(f"{memory.id} belongs to another project")
        if odd := sorted(changed - {*MEMORY_KINDS, *MARKS, "retracted"}):
            raise _CannotPlace(f"`{odd[0][:40]}` cannot be added to a signature, or taken from it")
        versions = self._versions(memory)
        latest = versions[-1]
        edit = Edit(path=found.page.file, line=section.line, memory=latest, key=key)
        kind = _kind_in(section, memory.kind)
        if section.fingerprint != was.text or kind != memory.kind:
            self._correct(edit, section, kind, versions)
        wishes = {mark: mark in section.words for mark in MARKS if mark in changed}
        edit.marks = {mark: wish for mark, wish in wishes.items() if wish != getattr(latest, mark)}
        if edit.marks.get("done") and kind != "todo":
            raise _CannotPlace("only a todo can be done")
        if "retracted" in changed:
            wish = "retracted" in section.words
            edit.retracted = wish if wish != (latest.state == "retracted") else None
        if found.topic != was.topic:
            self._move(edit, latest, found.topic, was)
        return edit

    def _correct(self, edit: Edit, section: PageSection, kind: str, versions: list[Memory]) -> None:
        """Put the changed kind, title and body in the edit. An untouched part keeps its bytes."""
        memory, new = versions[0], self._vetted(kind, section.title, section.body)
        if any(kind == old.kind and fingerprint_of(new) == fingerprint_of(old) for old in versions):
            return
        if memory.state != "current":
            since = f"replaced by {versions[-1].id}" if len(versions) > 1 else memory.state
            raise _CannotPlace(f"it was edited, but {memory.id} has been {since}")
        edit.kind = None if kind == memory.kind else kind
        edit.title = None if fingerprint(new.title) == fingerprint(memory.title) else section.title
        edit.body = None if fingerprint(new.body) == fingerprint(memory.body) else section.body

    def _move(self, edit: Edit, latest: Memory, topic: str | None, was: MemoryNote) -> None:
        if None in (topic, was.topic) and (topic is None) != latest.archived:
            edit.marks["archived"] = topic is None
        if topic is None:
            return
        if "retracted" in was.words and latest.state == "retracted":
            edit.retracted = False
        name = wiki_topics.topic_name(topic, self._store.redactor)
        if name != self._topics.topic_of(latest):
            edit.topic = name

    def _unsigned(self, found: PageMemory) -> Edit | None:
        section = found.section
        if swallowed := [id for id in ID.findall(section.body) if id in self._missing]:
            raise _CannotPlace(f"it has swallowed {swallowed[0]}; is a code fence left open?")
        lost = self._missing_by_text  # These may only have lost their signatures.
        if lost and (note := lost.pop(section.fingerprint, None)):
            del self._missing[note.id]
            self._signed[note.id] = 1
            signed = msgspec.structs.replace(section, id=note.id, words=note.words)
            return self._edit(msgspec.structs.replace(found, section=signed))
        entry = entry_of(found, ImportPlace())
        if len(body := entry.body.strip()) <= LONGEST_BODY:  # A longer one is refused below.
            body = self._store.redactor.redact(body)
        title = entry.title or headline(body)
        new = self._vetted(entry.kind, title, "" if body == title else body)
        is_known = fingerprint_of(new) in self._texts
        self._texts.add(fingerprint_of(new))
        if is_known or not (key := self._unused_key(found.page.state, section.line)):
            return None
        return Edit(
            path=found.page.file,
            line=section.line,
            kind=new.kind,
            title=new.title,
            body=new.body,
            topic=entry.topic or None,
            marks=dict.fromkeys(entry.flags, True),
            everywhere=self._context is None or "global" in section.words,
            private=entry.private,
            key=key,
        )

    def _deletion(self, note: MemoryNote) -> Edit | None:
        """The edit that retracts a deleted memory, if its page is there and no page has its ID."""
        memory = memory_queries.get(self._store.index, note.id)
        if not memory or memory.project not in self._visible or pages.is_hidden(note.words):
            return None
        if (latest := self._versions(memory)[-1]).state != "current":
            return None
        page = path_in(self._wiki.root, note.page)
        if not (key := self._unused_key(self._wiki.states.get(page, ""), note.id)):
            return None
        if latest != memory:
            raise _CannotPlace(f"was deleted, but has been replaced by {latest.id}")
        if not self._wiki.texts.get(page, "").strip():
            raise _CannotPlace("was on this page, which is gone or empty; it was not retracted")
        if note.id in self._named:
            raise _CannotPlace("has lost its signature, but is still named; it was not retracted")
        if file := self._moved.get(note.id):
            place = well_formed(str(file))
            raise _CannotPlace(f"was moved to {place}, off its wiki's pages; it was not retracted")
        return Edit(path=self._file(note), line=0, memory=memory, retracted=True, key=key)

    def _unused_key(self, page_state: str, place: str | int) -> bytes | None:
        key = source_key("wiki", f"{page_state}:{place}")
        return None if self._store.ledger.taken([key]) else key

    def _versions(self, memory: Memory) -> list[Memory]:
        """A memory and its corrections, oldest first."""
        versions = [memory]
        while later := memory_queries.successors(self._store.index, versions[-1].id):
            successor = memory_queries.get(self._store.index, later[-1])
            if successor is None or successor in versions:
                break
            versions.append(successor)
        return versions

    def _vetted(self, kind: str, title: str, body: str) -> MemorySaved:
        memory = MemorySaved(id="", kind=kind, title=title, body=body)
        try:
            return validated(memory, self._store.redactor)
        except LorelogError as error:
            raise _CannotPlace(error.message) from error

    def _file(self, note: MemoryNote) -> str:
        return well_formed(str(path_in(self._wiki.root, note.page)))

    @cached_property
    def _named(self) -> set[str]:
        return {id for text in self._wiki.texts.values() for id in ID.findall(text)}

    @cached_property
    def _moved(self) -> dict[str, Path]:
        return reader.moved_memories(self._wiki.root)

    @cached_property
    def _texts(self) -> set[str]:
        """Fingerprints of the project's memories, even hidden ones, so rereading adds nothing."""
        only = MemoryFilter(projects=self._visible, states=EVERY_STATE)
        return set(map(fingerprint_of, memory_queries.each(self._store.index, only)))


def entry_of(found: PageMemory, place: ImportPlace) -> ImportEntry:
    """Turn a page's section into an entry to import as a new memory."""
    section, topic = found.section, "" if found.is_single_page else found.topic or ""
    flags = [mark for mark in MARKS if mark in section.words]
    if found.topic is None:
        flags.append("archived")
    entry = ImportEntry(
        name=f"{found.page.state}:{section.line}",
        file=found.page.file,
        line=section.line,
        place=ImportPlace(everywhere=True) if "global" in section.words else place,
        kind=_kind_in(section, wiki_topics.kind_filed_under(topic) or "lesson"),
        title=section.title,
        body=section.body,
        at=times.parse(section.date) or found.page.at,
        private="private" in section.words,
        inferred=False,
        known_by_text=True,
        id=section.id,
        topic=topic,
        flags=tuple(flags),
    )
    return markdown_notes.from_item(section.body, entry) if section.is_item else entry


def _kind_in(section: PageSection, otherwise: str) -> str:
    return next((word for word in section.words if word in MEMORY_KINDS), otherwise)

"""Imports Markdown for `import markdown`, as edited wikis, a mehmory store or plain notes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec import field

from ledger.errors import LorelogError, StorageError
from ledger.event import Draft
from ledger.kinds import Flag, Withheld
from lorelog.importers import markdown_notes, mehmory
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import read_markdown, try_read_markdown
from lorelog.importers.import_run import ImportOptions, ImportReport, ImportRun
from lorelog.importers.project_matching import ProjectMatcher
from lorelog.memory import saving, status
from lorelog.memory.answer_cache import AnswerCache
from lorelog.memory.wiki_topics import Topics
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import find
from lorelog.store import Store
from lorelog.text import retitling
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import files_below, title_from_name
from lorelog.wiki import manifest, pages, reader
from lorelog.wiki.contradictions import (
    Contradiction,
    WikiClaim,
    checksums_of,
    contradictions,
    disputed,
)
from lorelog.wiki.edits import Edit, EditPlanner, entry_of
from lorelog.wiki.links import BrokenLink, broken_links
from lorelog.wiki.manifest import Manifest
from lorelog.wiki.reader import Unplaced, Wiki
from lorelog.wiki.writer import context_for
from projections import memory_queries, projects
from projections.match import GLOBAL
from projections.memory_queries import Memory, MemoryFilter

_PAST = ("summary", "todo", "attempt")
"""The kinds of memory that tell what happened, and so cannot contradict each other."""


class WikiChange(msgspec.Struct, frozen=True):
    id: str | None
    """The memory's ID afterwards. In a dry run it is the present one, or None."""
    actions: list[str]
    title: str
    path: str
    line: int
    left_out: tuple[str, ...] = ()
    """The sentences of the body that said what a new title has corrected."""


class MarkdownReport(ImportReport):
    """The report of a Markdown import. For a wiki, `existing` counts the unchanged memories."""

    corrected: int = 0
    filed: int = 0
    marked: int = 0
    retracted: int = 0
    restored: int = 0
    changes: list[WikiChange] = field(default_factory=list)
    unplaced: list[Unplaced] = field(default_factory=list)
    broken_links: list[BrokenLink] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)


class MarkdownImport:
    def __init__(
        self,
        store: Store,
        context: ProjectContext,
        options: ImportOptions,
        mapped: dict[str, str],
        *,
        adopt: bool,
    ) -> None:
        """`context` is the project for plain notes, and for additions to an unknown wiki."""
        self._store, self._context, self._options = store, context, options
        self._mapped, self._adopt = mapped, adopt
        self._report = MarkdownReport(dry_run=options.dry_run)
        self._runs: dict[str, tuple[ProjectMatcher, ImportRun]] = {}
        """One run for each source, so that one `import undo` takes back what several wikis gave."""
        self._texts: dict[Path, str] = {}
        self._touched: dict[str, tuple[str, ...]] = {}
        self._predicted: dict[str, tuple[str, WikiClaim | None]] = {}
        """In a dry run, the project and future claim of each place or ID. None means hidden."""

    def run(self, path: Path) -> MarkdownReport:
        path.stat()
        path = path.resolve()
        files = list(files_below(path)) if path.is_dir() else [path]
        if roots := reader.wikis_at(path):
            top = min(roots[0], path, key=lambda folder: len(folder.parts))
            self._import_wikis(roots, files)
        elif store := mehmory.store_holding(path):
            top = store
            self._import_entries(mehmory.SOURCE, self._in_mehmory(store, files))
        elif files:
            top = path if path.is_dir() else path.parent
            self._import_notes(top, files, is_named=not path.is_dir())
        else:
            raise LorelogError("not_found", f"{path} holds no Markdown files.", "Check the path.")
        self._report.broken_links = list(broken_links(top, self._texts))
        self._texts.clear()  # The search for contradictions can use the room.
        self._find_contradictions()
        return self._report

    def _import_wikis(self, roots: Sequence[Path], files: Sequence[Path]) -> None:
        for root in roots:
            self._import_wiki(reader.read_wiki(root, manifest.load(root), self._store.index))
        for file in files:
            if not any(reader.is_page(root, file) for root in roots):
                reason = "it is no page of a wiki; move it to `topics/`, or import it by its name"
                self._report.unplaced.append(Unplaced(well_formed(str(file)), 0, reason))

    def _import_wiki(self, wiki: Wiki) -> None:
        store, report, topics = self._store, self._report, Topics(self._store)
        context = context_for(store, wiki.manifest.project) or self._context
        is_global = wiki.manifest.project == GLOBAL
        plan = EditPlanner(store, wiki, None if is_global else context, topics).plan()
        self._texts |= wiki.texts
        self._touch(None if is_global else context)
        report.existing += plan.unchanged
        adopted = {(f.page.file, f.section.line): f for f in plan.unknown if self._adopt}
        report.unplaced += [one for one in plan.unplaced if (one.path, one.line) not in adopted]
        in_use = (f for f in adopted.values() if not pages.is_hidden(f.section.words))
        entries = (entry_of(found, self._place(context)) for found in in_use)
        self._import_entries(markdown_notes.SOURCE, entries)
        for edit in plan.edits:
            id = edit.memory.id if edit.memory else None
            title = store.redactor.redact(edit.title or (edit.memory.title if edit.memory else ""))
            try:
                if self._options.dry_run:
                    self._predict_edit(edit, context)
                else:
                    id = _apply(store, edit, context, topics)
            except StorageError:
                raise
            except LorelogError as error:
                report.unplaced.append(Unplaced(edit.path, edit.line, error.message))
                continue
            old = edit.memory
            body = edit.body if edit.body is not None or old is None else old.body
            lost = retitling.body_after(old, title, body or "").left_out if old else ()
            report.changes.append(WikiChange(id, edit.actions, title, edit.path, edit.line, lost))
            for action in edit.actions:
                counter = "inserted" if action == "added" else action
                setattr(report, counter, getattr(report, counter) + 1)

    def _import_notes(self, top: Path, files: Sequence[Path], *, is_named: bool) -> None:
        """Import files as plain notes. An exported page is read for edits even outside a wiki."""
        ours, entries = Wiki(top, Manifest()), list[ImportEntry]()
        for file in files:
            page = (
                read_markdown(file, reader.LARGEST_PAGE)
                if is_named
                else try_read_markdown(file, self._report)
            )
            if page is None or pages.GENERATED in page.text:
                continue
            if (is_single := pages.is_single_page(page.text)) or pages.is_wiki_page(page.text):
                reader.add_page(ours, file, page, is_single=is_single)
            else:
                self._texts[file] = page.text
                place = self._place(self._context)
                entries += markdown_notes.entries(page, place, fallback_topic=title_from_name(file))
        self._touch(self._context)
        if ours.texts:
            self._import_wiki(ours)
        self._import_entries(markdown_notes.SOURCE, entries)

    def _in_mehmory(self, root: Path, files: Sequence[Path]) -> Iterator[ImportEntry]:
        index = self._store.index
        members = [id for project in projects.every(index) for id in project.members]
        folders = [location.path for location in projects.locations(index, members)]
        here = self._context.checkout.root if self._context.checkout else os.getcwd()
        store = mehmory.Mehmory(root, [*folders, here])
        for file in files:
            if file.parent != root and (page := try_read_markdown(file, self._report)):
                self._texts[file] = page.text
                if store.holds_memories(file):
                    yield from store.entries(file, page)

    def _import_entries(self, source: str, entries: Iterable[ImportEntry]) -> None:
        if source not in self._runs:
            matcher = ProjectMatcher(self._store, source, self._mapped)
            run = ImportRun(self._store, source, matcher, self._options, self._report)
            self._runs[source] = matcher, run
        (matcher, run), taken = self._runs[source], list(entries)
        run.take(taken)
        for entry in taken:
            self._touch(context := matcher.context(entry.place))
            if self._options.dry_run and entry.kind not in _PAST and "archived" not in entry.flags:
                where = f"{entry.file}:{entry.line}"
                project = context.project.id if context else GLOBAL
                self._predicted[where] = project, self._claim(where, entry.title, entry.body)

    def _predict_edit(self, edit: Edit, context: ProjectContext) -> None:
        if old := edit.memory:
            where, project, kind = old.id, old.project, edit.kind or old.kind
            title, body = edit.title or old.title, old.body if edit.body is None else edit.body
            is_hidden = old.state != "current" if edit.retracted is None else edit.retracted
            is_out = is_hidden or edit.marks.get("archived", old.archived)
        else:
            where, kind = f"{edit.path}:{edit.line}", edit.kind or ""
            project = GLOBAL if edit.everywhere else context.project.id
            title, body, is_out = edit.title or "", edit.body or "", "archived" in edit.marks
        claim = None if is_out or kind in _PAST else self._claim(where, title, body)
        self._predicted[where] = project, claim

    def _claim(self, where: str, title: str, body: str) -> WikiClaim:
        return WikiClaim(where, *map(self._store.redactor.redact, (title, body)))

    def _place(self, context: ProjectContext) -> ImportPlace:
        if context.checkout:
            return ImportPlace(directory=context.checkout.root)
        return ImportPlace(project=context.project.id)

    def _touch(self, context: ProjectContext | None) -> None:
        project = context.project.id if context else GLOBAL
        self._touched[project] = context.visible if context else (GLOBAL,)

    def _find_contradictions(self) -> None:
        cache, found = AnswerCache(self._store, checksums_of), list[Contradiction]()
        for visible in self._touched.values():
            found += contradictions(self._disputed_claims(visible, cache))
        cache.save()
        self._report.contradictions = list(dict.fromkeys(found))

    def _disputed_claims(self, visible: tuple[str, ...], cache: AnswerCache) -> Iterator[WikiClaim]:
        index = self._store.index
        stored = memory_queries.each(index, MemoryFilter(projects=visible), oldest_first=True)
        in_use = (m for m in stored if not m.archived and m.kind not in _PAST)
        checksums = {memory.id: cache.checksums_of(memory) for memory in in_use}
        predicted = {}
        for where, (project, claim) in self._predicted.items():
            if project in visible:
                predicted[where], checksums[where] = claim, checksums_of(claim) if claim else b""
        for where in disputed(checksums):
            if said := predicted.get(where) or memory_queries.get(index, where):
                yield WikiClaim(where, said.title, said.body)


def _apply(store: Store, edit: Edit, context: ProjectContext, topics: Topics) -> str:
    """Apply one edit as the matching command would, and return the memory's present ID.

    After a crash, a repeat finishes it.
    """
    with store.writing():
        memory = edit.memory or _add(store, edit, context)
        if edit.retracted is False:
            status.restore(store, memory)
        if "corrected" in edit.actions:
            receipt = saving.edit(store, memory, edit.kind, edit.title, edit.body)
            memory = find(store.index, receipt.id)
        if edit.topic is not None:
            topics.file(memory, edit.topic)
        for mark, value in edit.marks.items():
            status.mark(store, memory, cast(Flag, mark), value)
        if edit.retracted:
            status.retract(store, memory, "deleted from the wiki")
        store.append([Draft(Withheld(), source=edit.key)])
    return memory.id


def _add(store: Store, edit: Edit, context: ProjectContext) -> Memory:
    request = saving.SaveRequest(
        kind=edit.kind or "",
        title=edit.title or "",
        body=edit.body or "",
        everywhere=edit.everywhere,
        private=edit.private,
    )
    return find(store.index, saving.save(store, context, request).id)

"""`import markdown`: sorts what it finds into wikis, a mehmory store and plain notes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import field

from ledger.errors import LorelogError, StorageError
from lorelog.importers import markdown_notes, mehmory
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import page_at, readable_page
from lorelog.importers.import_run import ImportOptions, ImportReport, ImportRun
from lorelog.importers.project_matching import ProjectMatcher
from lorelog.memory.wiki_topics import Topics
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import files_below, title_from_name
from lorelog.wiki import apply_edits, pages, reader
from lorelog.wiki.contradictions import Contradiction, WikiClaim, contradictions
from lorelog.wiki.edits import Edit, EditPlanner, entry_of
from lorelog.wiki.links import BrokenLink, broken_links
from lorelog.wiki.manifest import Manifest
from lorelog.wiki.reader import Unplaced, Wiki
from lorelog.wiki.writer import site_for
from projections import memory_queries, projects
from projections.match import GLOBAL
from projections.memory_queries import MemoryFilter

_PAST = ("summary", "todo", "attempt")
"""These kinds tell what happened, which cannot contradict."""


class WikiChange(msgspec.Struct, frozen=True):
    id: str | None
    """The memory's ID afterwards. In a dry run it is the present one, or None."""
    actions: list[str]
    title: str
    path: str
    line: int


class MarkdownReport(ImportReport):
    """For a wiki, `existing` counts the memories that were left as they are."""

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
        """`context` takes plain notes, and what is new in a wiki of an unknown project."""
        self._store, self._context, self._options = store, context, options
        self._mapped, self._adopt = mapped, adopt
        self._findings = MarkdownReport(dry_run=options.dry_run)
        self._runs: dict[str, tuple[ProjectMatcher, ImportRun]] = {}
        """One for each source, so that one `import undo` takes back what several wikis gave."""
        self._texts: dict[Path, str] = {}
        self._touched: dict[str, tuple[str, ...]] = {}
        self._foreseen: dict[str, tuple[str, WikiClaim | None]] = {}
        """What a dry run would make of each place or ID, with its project. None is out of use."""

    def run(self, path: Path) -> MarkdownReport:
        path.stat()
        path = path.resolve()
        files = list(files_below(path)) if path.is_dir() else [path]
        if roots := reader.wikis_at(path):
            top = min(roots[0], path, key=lambda folder: len(folder.parts))
            self._take_wikis(roots, files)
        elif store := mehmory.store_holding(path):
            top = store
            self._take(mehmory.SOURCE, self._in_mehmory(store, files))
        elif files:
            top = path if path.is_dir() else path.parent
            self._take_notes(top, files, is_named=not path.is_dir())
        else:
            raise LorelogError("not_found", f"{path} holds no Markdown files.", "Check the path.")
        self._findings.broken_links = list(broken_links(top, self._texts))
        self._find_contradictions()
        return self._findings

    def _take_wikis(self, roots: Sequence[Path], files: Sequence[Path]) -> None:
        for root in roots:
            self._take_wiki(reader.read_wiki(root))
        for file in files:
            if not any(reader.is_page(root, file) for root in roots):
                reason = "it is no page of a wiki; move it to `topics/`, or import it by its name"
                self._findings.unplaced.append(Unplaced(well_formed(str(file)), 0, reason))

    def _take_wiki(self, wiki: Wiki) -> None:
        store, findings, topics = self._store, self._findings, Topics(self._store)
        context = site_for(store, wiki.manifest.project) or self._context
        is_global = wiki.manifest.project == GLOBAL
        plan = EditPlanner(store, wiki, None if is_global else context, topics).plan()
        self._texts |= wiki.texts
        self._touch(None if is_global else context)
        findings.existing += plan.unchanged
        adopted = {(f.page.file, f.section.line): f for f in plan.unknown if self._adopt}
        findings.unplaced += [one for one in plan.unplaced if (one.path, one.line) not in adopted]
        in_use = (f for f in adopted.values() if not pages.is_hidden(f.section.words))
        self._take(
            markdown_notes.SOURCE, (entry_of(found, self._place(context)) for found in in_use)
        )
        for edit in plan.edits:
            id = edit.memory.id if edit.memory else None
            title = store.redactor.redact(edit.title or (edit.memory.title if edit.memory else ""))
            try:
                if self._options.dry_run:
                    self._foresee_edit(edit, context)
                else:
                    id = apply_edits.apply(store, edit, context, topics)
            except StorageError:
                raise
            except LorelogError as error:
                findings.unplaced.append(Unplaced(edit.path, edit.line, error.message))
                continue
            findings.changes.append(WikiChange(id, edit.actions, title, edit.path, edit.line))
            for action in edit.actions:
                counter = "inserted" if action == "added" else action
                setattr(findings, counter, getattr(findings, counter) + 1)

    def _take_notes(self, top: Path, files: Sequence[Path], *, is_named: bool) -> None:
        """A page that we wrote is read for its edits, even apart from its wiki."""
        ours, entries = Wiki(top, Manifest()), list[ImportEntry]()
        for file in files:
            page = (
                page_at(file, reader.LARGEST_PAGE)
                if is_named
                else readable_page(file, self._findings)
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
            self._take_wiki(ours)
        self._take(markdown_notes.SOURCE, iter(entries))

    def _in_mehmory(self, root: Path, files: Sequence[Path]) -> Iterator[ImportEntry]:
        index = self._store.index
        members = [id for project in projects.every(index) for id in project.members]
        folders = [location.path for location in projects.locations(index, members)]
        store = mehmory.Mehmory(
            root, [*folders, self._context.checkout.root if self._context.checkout else os.getcwd()]
        )
        for file in files:
            if file.parent != root and (page := readable_page(file, self._findings)):
                self._texts[file] = page.text
                if store.holds_memories(file):
                    yield from store.entries(file, page)

    def _take(self, source: str, entries: Iterator[ImportEntry]) -> None:
        if source not in self._runs:
            matcher = ProjectMatcher(self._store, source, self._mapped)
            run = ImportRun(self._store, source, matcher, self._options, self._findings)
            self._runs[source] = matcher, run
        (matcher, run), taken = self._runs[source], list(entries)
        run.take(taken)
        for entry in taken:
            self._touch(context := matcher.context(entry.place))
            if self._options.dry_run and entry.kind not in _PAST and "archived" not in entry.flags:
                where, project = (
                    f"{entry.file}:{entry.line}",
                    context.project.id if context else GLOBAL,
                )
                self._foreseen[where] = project, self._claim(where, entry.title, entry.body)

    def _foresee_edit(self, edit: Edit, context: ProjectContext) -> None:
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
        self._foreseen[where] = project, claim

    def _claim(self, where: str, title: str, body: str) -> WikiClaim:
        return WikiClaim(where, *map(self._store.redactor.redact, (title, body)))

    def _place(self, context: ProjectContext) -> ImportPlace:
        return (
            ImportPlace(directory=context.checkout.root)
            if context.checkout
            else ImportPlace(project=context.project.id)
        )

    def _touch(self, context: ProjectContext | None) -> None:
        self._touched[context.project.id if context else GLOBAL] = (
            context.visible if context else (GLOBAL,)
        )

    def _find_contradictions(self) -> None:
        found: dict[Contradiction, None] = {}
        for visible in self._touched.values():
            stored = memory_queries.newest(self._store.index, MemoryFilter(projects=visible), -1)
            in_use = (m for m in reversed(stored) if not m.archived and m.kind not in _PAST)
            claims: dict[str, WikiClaim | None] = {
                m.id: WikiClaim(m.id, m.title, m.body) for m in in_use
            }
            for where, (project, claim) in self._foreseen.items():
                if project in visible:
                    claims[where] = claim
            found |= dict.fromkeys(contradictions(filter(None, claims.values())))
        self._findings.contradictions = list(found)

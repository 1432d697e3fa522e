"""Finds a wiki's pages on disk, and the memories and stray text on them."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.importers.files import MarkdownFile, read_markdown
from lorelog.memory import wiki_topics
from lorelog.text import textfile
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import blocks, files_below, name_in, title_from_name
from lorelog.wiki import manifest, pages
from lorelog.wiki.escaping import fingerprint
from lorelog.wiki.manifest import Manifest
from lorelog.wiki.pages import ARCHIVE, INBOX, INDEX, LOG, TOPICS, PageSection
from projections.index import Index
from projections.memory_queries import lacking

LARGEST_PAGE = 64 << 20

_CONFLICT = re.compile(r"^={7}[ \t]*$", re.MULTILINE)
"""A merge conflict's divider. In a memory's own text, such a line is escaped or fenced."""


class Unplaced(msgspec.Struct, frozen=True):
    path: str
    line: int
    """0 for the file as a whole."""
    reason: str


class PageMemory(msgspec.Struct, frozen=True):
    section: PageSection
    page: MarkdownFile
    topic: str | None
    """None on the archive's page."""
    is_single_page: bool = False
    """Such a page has no topics, and no archive."""


class Wiki(msgspec.Struct):
    root: Path
    manifest: Manifest
    unknown: set[str] = set()
    """The IDs in the manifest that this store does not have."""
    found: list[PageMemory] = []
    untouched: list[str] = []
    """The IDs on the pages that are as they were exported. Those pages are not parsed."""
    texts: dict[Path, str] = {}
    """The text of each page that was read."""
    states: dict[Path, str] = {}
    """For each page that may hold memories, a stamp that changes whenever its file does."""
    unplaced: list[Unplaced] = []
    is_whole: bool = True
    """False if a page could not be read, so that any memory may be on it."""


def wikis_at(path: Path) -> list[Path]:
    """The root of the wiki that the path is in, or the roots of those below it."""
    folder = path if path.is_dir() else path.parent
    for above in (folder, *folder.parents[:3]):
        if manifest.is_wiki(above) and (above == path or is_page(above, path)):
            path = above
            break
    indexes = (
        (file for file in files_below(path) if file.name in (INDEX, INBOX)) if path.is_dir() else ()
    )
    folders = {path, *(file.parent for file in indexes)}
    return sorted(filter(manifest.is_wiki, folders))


def is_page(root: Path, file: Path) -> bool:
    return file.is_relative_to(root / TOPICS) or (
        file.parent == root and file.name in (INDEX, INBOX, ARCHIVE, LOG)
    )


def files_of(root: Path) -> list[Path]:
    named = [root / name for name in (INDEX, INBOX, ARCHIVE, LOG) if (root / name).exists()]
    files = named + (list(files_below(root / TOPICS)) if (root / TOPICS).is_dir() else [])
    require_no_links((root / TOPICS, *files))
    return files


def require_no_links(paths: Iterable[Path]) -> None:
    """Refuse symbolic links, since a wiki may come from a stranger's repository."""
    if link := next(filter(Path.is_symlink, paths), None):
        message = f"{link} is a symbolic link, which may lead out of the wiki."
        raise LorelogError("unsafe_link", message, "Replace it. Nothing was changed.")


def moved_memories(root: Path) -> dict[str, Path]:
    """Find memories moved out of this wiki's pages into nearby files. Returns files by ID."""
    is_listed = manifest.is_wiki(root.parent) and manifest.load(root.parent).project is None
    top = root.parent if is_listed else root
    others = (manifest.load(other) for other in wikis_at(top) if other != root)
    exported_there = {id for other in others for id in other.memories}
    return {
        id: file
        for file in files_below(top)
        if not (is_page(root, file) or file.is_symlink())
        for id in pages.signed_ids(text_of(file)) - exported_there
    }


def text_of(file: Path) -> str:
    """A file's text, or "" if it cannot be read."""
    try:
        textfile.require_regular_file(file)
        return textfile.read_text(file, LARGEST_PAGE, textfile.decode_prose)
    except (LorelogError, OSError):
        return ""


def read_wiki(root: Path, record: Manifest, index: Index) -> Wiki:
    wiki, exported_on = Wiki(root, record, lacking(index, record.memories)), dict[str, set[str]]()
    for note in wiki.manifest.memories.values():
        exported_on.setdefault(note.page, set()).add(note.id)
    for file in files_of(root):
        try:
            page = read_markdown(file, LARGEST_PAGE)
        except (LorelogError, OSError) as error:
            reason = well_formed(explained(error).message)
            wiki.unplaced.append(Unplaced(well_formed(str(file)), 0, reason))
            wiki.is_whole = False
            continue
        exported = wiki.manifest.pages.get(name := name_in(root, file))
        is_untouched = exported == fingerprint(page.text)
        if name not in (INDEX, LOG):
            ids = exported_on.get(name) if is_untouched and not page.fields else None
            if ids and ids == pages.signed_ids(page.text) and ids.isdisjoint(wiki.unknown):
                wiki.texts[file], wiki.states[file] = page.text, page.state
                wiki.untouched += ids
            else:
                add_page(wiki, file, page)
            continue
        if file.name == INDEX or not is_untouched:  # The log links to no page but the index's.
            wiki.texts[file] = page.text
        if page.fields or (exported and not is_untouched):
            reason = "lorelog writes this page, so edits to it are not read"
            wiki.unplaced.append(Unplaced(page.file, 0, reason))
    return wiki


def add_page(wiki: Wiki, file: Path, page: MarkdownFile, *, is_single: bool = False) -> None:
    wiki.texts[file], wiki.states[file] = page.text, page.state
    name = file.relative_to(wiki.root).as_posix()
    if line := _conflict_in(page.text):
        reason = "a merge conflict, so the page was not read"
        wiki.unplaced.append(Unplaced(page.file, line, reason))
        wiki.is_whole = False
        return
    if page.fields:
        wiki.unplaced.append(Unplaced(page.file, 1, "front matter, which an export does not keep"))

    def topic_under(title: str) -> str | None:
        return {INBOX: wiki_topics.INBOX, ARCHIVE: None}.get(name, title)

    def is_unedited(section: PageSection, title: str) -> bool:
        note = wiki.manifest.memories.get(section.id)
        if note is None or note.id in wiki.unknown or not title:
            return False
        now = (section.fingerprint, section.words, topic_under(title))
        return now == (note.text, note.words, note.topic)

    content = pages.read_single_page(page.text) if is_single else pages.read(page.text, is_unedited)
    topic = topic_under(content.title or title_from_name(file))
    wiki.found += [PageMemory(section, page, topic, is_single) for section in content.sections]
    wiki.unplaced += [Unplaced(page.file, line, reason) for line, reason in content.strays]


def _conflict_in(text: str) -> int | None:
    if "\n<<<<<<< " not in f"\n{text}":
        return None
    code = [range(block.start, block.end) for block in blocks(text) if block.kind == "code"]
    lines = (text.count("\n", 0, found.start()) for found in _CONFLICT.finditer(text))
    return next((line + 1 for line in lines if not any(line in fence for fence in code)), None)

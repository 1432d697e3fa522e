"""Lays memories out as a wiki. The same memories always give the same bytes.

Links are relative and lead to whole pages, which is what both GitHub and Obsidian follow.
To save memory, pages are rendered one at a time, and their memories' texts are read only then.
"""

import re
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from urllib.parse import quote

import msgspec

from ledger.database import pages as batches
from lorelog.memory import wiki_topics
from lorelog.memory.wiki_topics import Topics
from lorelog.text import times
from lorelog.wiki import manifest, pages
from lorelog.wiki.escaping import escape_title, fingerprint, one_line
from lorelog.wiki.manifest import Manifest, MemoryNote
from lorelog.wiki.pages import ABOUT, ARCHIVE, GENERATED, INBOX, INDEX, LOG, TOPICS
from projections.index import Index
from projections.memory_queries import Memory, at_positions

_READ_AT_ONCE = 500
_RESERVED = (TOPICS, "claude", "agents", "gemini", "aux", "con", "nul", "prn")
"""Where case is ignored, an agent obeys `claude.md`. Git on Windows cannot check out `aux.md`."""
_HOW_TO_EDIT = (
    "On the pages that this one links to, you can change a memory's heading or text, move it to "
    "another page, delete it, or add a heading or a list item of your own. "
    "`lorelog import markdown` then stores your changes."
)


class Entry(msgspec.Struct, frozen=True, gc=False):
    """A memory without its text: enough to place it on a page, and to read it again."""

    id: str
    at: int
    position: int
    project: str
    topic: str | None
    """None for the archive's page."""
    pinned: bool


class Layout(msgspec.Struct):
    manifest: Manifest
    """It gains its notes as the pages are rendered."""
    pages: dict[str, Iterable[str]]
    """Each page's paragraphs by its path. They can be gone through only once."""
    page_of: dict[str, str] = {}
    """The path of each memory's page."""

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Render each file, with its path. The manifest comes last."""
        for path in self.pages:
            yield path, self._rendered(path)
        yield manifest.NAME, self.manifest.encoded()

    def _rendered(self, path: str) -> bytes:
        text = "\n\n".join(filter(None, self.pages[path]))
        self.manifest.pages[path] = fingerprint(text)
        text += "\n"
        return text.encode()


def entry_of(memory: Memory, filed: Topics) -> Entry:
    is_archived = memory.archived or memory.state != "current"
    topic = None if is_archived else sys.intern(one_line(filed.topic_of(memory)))
    project = sys.intern(memory.project)
    return Entry(memory.id, memory.at, memory.position, project, topic, memory.pinned)


def project_wiki(
    index: Index, name: str, record: Manifest, entries: Iterable[Entry], filed: Topics
) -> Layout:
    """Lay out a project's wiki. The order is by time and ID, which all devices share."""
    entries = sorted(entries, key=lambda entry: (entry.at, entry.id))
    slugged = slugs({entry.topic: entry.topic for entry in entries if entry.topic})
    paths = {None: ARCHIVE, wiki_topics.INBOX: INBOX}
    paths |= {topic: f"{TOPICS}/{slug}.md" for topic, slug in slugged.items()}
    on_page: dict[str, list[Entry]] = {path: [] for path in paths.values()}
    for entry in entries:
        on_page[paths[entry.topic]].append(entry)

    titles = {path: topic or path.removesuffix(".md").title() for topic, path in paths.items()}
    layout = Layout(record, {}, {entry.id: paths[entry.topic] for entry in entries})
    for topic, path in paths.items():
        sections = _sections(_read(index, on_page[path]), path, topic, filed, record)
        layout.pages[path] = chain(_head(path, titles[path]), sections)
    layout.pages[INDEX] = _index(index, name, titles, on_page)
    layout.pages[LOG] = _log(_read(index, entries), layout.page_of, filed)
    return layout


def list_of_projects(names: Mapping[str, str]) -> Layout:
    """Lay out the index page that links to each project's wiki. `names` is keyed by folder."""
    links = (f"- {_link(names[folder], f'{folder}/{INDEX}')}" for folder in sorted(names))
    return Layout(Manifest(), {INDEX: ["# Projects", "\n".join(links), GENERATED]})


def slugs(names: Mapping[str, str]) -> dict[str, str]:
    """A file name for each key, from its name. Those that would share one get a checksum too."""
    plain = {key: _slug(name) for key, name in names.items()}
    taken = Counter([*plain.values(), *_RESERVED])
    return {
        key: slug if taken[slug] == 1 else f"{slug}-{zlib.crc32(key.encode()):08x}"
        for key, slug in plain.items()
    }


def _slug(name: str) -> str:
    folded = unicodedata.normalize("NFC", name).lower()
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else "-" for c in folded)
    return re.sub("-+", "-", kept)[:50].strip("-") or "untitled"


def _read(index: Index, entries: Iterable[Entry]) -> Iterator[Memory]:
    """Yield the entries' memories in order, less any that have been erased since."""
    for batch in batches(entries, _READ_AT_ONCE):
        memories = at_positions(index, [entry.position for entry in batch])
        found = {memory.id: memory for memory in memories}
        yield from (found[entry.id] for entry in batch if entry.id in found)


def _head(path: str, title: str) -> list[str]:
    up = "../" * path.count("/")
    navigation = " · ".join(filter(None, (f"[Index]({up}{INDEX})", ABOUT.get(path))))
    return [f"# {escape_title(title)}", navigation]


def _sections(
    memories: Iterable[Memory], path: str, topic: str | None, filed: Topics, record: Manifest
) -> Iterator[str]:
    """Render a page's memories, and note each one in the manifest."""
    for memory in memories:
        private = filed.is_private(memory)
        words = pages.words_of(memory, private=private)
        record.add(MemoryNote(memory.id, pages.fingerprint_of(memory), words, path, topic))
        yield pages.written(memory, private=private)


def _index(
    index: Index, name: str, titles: Mapping[str, str], on_page: Mapping[str, list[Entry]]
) -> Iterator[str]:
    def listed(paths: Iterable[str]) -> str:
        return "\n".join(f"- {_link(titles[p], p)} ({len(on_page[p]):,})" for p in paths)

    yield f"# {escape_title(name)}"
    pinned = [
        f"- {_link(memory.title, path)}"
        for path in sorted(on_page.keys() - {ARCHIVE})
        for memory in _read(index, (entry for entry in on_page[path] if entry.pinned))
    ]
    if pinned:
        yield from ("## Pinned", "\n".join(pinned))
    if topics := sorted(path for path in on_page if path not in ABOUT):
        yield from ("## Topics", listed(topics))
    yield from ("## More", f"{listed(ABOUT)}\n- [Log]({LOG})", _HOW_TO_EDIT, GENERATED)


def _log(memories: Iterable[Memory], page_of: Mapping[str, str], filed: Topics) -> Iterator[str]:
    yield from ("# Log", f"[Index]({INDEX}) · {GENERATED}")
    for day, of_day in groupby(memories, lambda memory: times.iso(memory.at)[:10]):
        yield f"## {day}"
        yield "\n".join(
            f"- {'Corrected' if filed.is_correction(memory) else 'New'} {memory.kind}: "
            + _link(memory.title, page_of[memory.id])
            for memory in of_day
        )


def _link(text: str, path: str) -> str:
    return f"[{escape_title(text)}]({quote(path)})"

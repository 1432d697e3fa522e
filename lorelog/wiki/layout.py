"""Lays memories out as a wiki. The same memories always give the same bytes.

Links are relative and lead to whole pages, which is what both GitHub and Obsidian follow.
"""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from urllib.parse import quote

from lorelog.memory import wiki_topics
from lorelog.memory.wiki_topics import Topics
from lorelog.text import times
from lorelog.wiki import manifest, pages
from lorelog.wiki.escaping import escape_title, fingerprint, one_line
from lorelog.wiki.manifest import Manifest, MemoryNote
from lorelog.wiki.pages import ABOUT, ARCHIVE, GENERATED, INBOX, INDEX, LOG, TOPICS
from projections.memory_queries import Memory

Files = dict[str, str]

_RESERVED = (TOPICS, "claude", "agents", "gemini", "aux", "con", "nul", "prn")
"""Where case is ignored, an agent obeys `claude.md`. Git on Windows cannot check out `aux.md`."""
_HOW_TO_EDIT = (
    "On the pages that this one links to, you can change a memory's heading or text, move it to "
    "another page, delete it, or add a heading or a list item of your own. "
    "`lorelog import markdown` then stores your changes."
)


def _note(memory: Memory, page: str, topic: str | None, filed: Topics) -> MemoryNote:
    words = pages.words_of(memory, private=filed.is_private(memory))
    return MemoryNote(memory.id, pages.fingerprint_of(memory), words, page, topic)


def project_wiki(
    name: str, project: str, memories: Sequence[Memory], filed: Topics, pool: str
) -> Files:
    """Render a project's wiki, by path. The order is by time and ID, which all devices share."""
    memories = sorted(memories, key=lambda memory: (memory.at, memory.id))
    topics = {
        m.id: None if m.archived or m.state != "current" else one_line(filed.topic_of(m))
        for m in memories
    }
    slugged = slugs({topic: topic for topic in topics.values() if topic})
    paths = {None: ARCHIVE, wiki_topics.INBOX: INBOX} | {
        t: f"{TOPICS}/{slugged[t]}.md" for t in slugged
    }
    page_of = {id: paths[topic] for id, topic in topics.items()}
    on_page: dict[str, list[Memory]] = {path: [] for path in paths.values()}
    for memory in memories:
        on_page[page_of[memory.id]].append(memory)

    titles = {path: topic or path.removesuffix(".md").title() for topic, path in paths.items()}
    files = {path: _page(path, titles[path], on_page[path], filed) for path in on_page}
    files[INDEX] = _text(_index(name, titles, on_page))
    files[LOG] = _text(_log(memories, page_of, filed))
    notes = {m.id: _note(m, page_of[m.id], topics[m.id], filed) for m in memories}
    return _with_manifest(files, Manifest(project, memories=notes, pool=pool))


def list_of_projects(names: Mapping[str, str]) -> Files:
    """Render the index page that links to each project's wiki. `names` is keyed by folder."""
    links = (f"- {_link(names[folder], f'{folder}/{INDEX}')}" for folder in sorted(names))
    return _with_manifest({INDEX: _text(["# Projects", "\n".join(links), GENERATED])}, Manifest())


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


def _page(path: str, title: str, memories: Iterable[Memory], filed: Topics) -> str:
    up = "../" * path.count("/")
    navigation = " · ".join(filter(None, (f"[Index]({up}{INDEX})", ABOUT.get(path))))
    sections = (pages.written(memory, private=filed.is_private(memory)) for memory in memories)
    return _text([f"# {escape_title(title)}", navigation, *sections])


def _index(
    name: str, titles: Mapping[str, str], on_page: Mapping[str, list[Memory]]
) -> Iterator[str]:
    def listed(paths: Iterable[str]) -> str:
        return "\n".join(f"- {_link(titles[p], p)} ({len(on_page[p]):,})" for p in paths)

    yield f"# {escape_title(name)}"
    in_use = [(m, path) for path in sorted(on_page) if path != ARCHIVE for m in on_page[path]]
    if pinned := [f"- {_link(memory.title, path)}" for memory, path in in_use if memory.pinned]:
        yield from ("## Pinned", "\n".join(pinned))
    if topics := sorted(path for path in on_page if path not in ABOUT):
        yield from ("## Topics", listed(topics))
    yield from ("## More", f"{listed(ABOUT)}\n- [Log]({LOG})", _HOW_TO_EDIT, GENERATED)


def _log(memories: Sequence[Memory], page_of: Mapping[str, str], filed: Topics) -> Iterator[str]:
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


def _text(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _with_manifest(files: Files, notes: Manifest) -> Files:
    notes.pages = {path: fingerprint(text) for path, text in files.items()}
    return files | {manifest.NAME: notes.text()}

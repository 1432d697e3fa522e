"""Reads and writes the record of what an export wrote, which tells edits from later changes here.

It lies beside the pages, and has a line for each page and each memory, so that Git can merge it.
"""

from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec

from ledger.errors import LorelogError
from lorelog.text.jsonl import UnreadableRecord, parse, read_lines

NAME = ".lorelog-wiki.jsonl"
FORMAT = 1

T = TypeVar("T")


class ManifestHead(msgspec.Struct, frozen=True, tag="wiki", omit_defaults=True):
    format: int
    project: str | None
    """Empty for the global memories, and None for a mere list of projects."""
    pool: str = ""
    """Set if it shows a team's memories."""


class PageNote(msgspec.Struct, frozen=True, tag="page"):
    path: str
    text: str
    """A fingerprint of the exported text."""


class MemoryNote(msgspec.Struct, frozen=True, tag="memory"):
    id: str
    text: str
    """A fingerprint of the exported text."""
    words: tuple[str, ...]
    page: str
    topic: str | None
    """None on the archive's page."""


class Manifest(msgspec.Struct):
    project: str | None = None
    pages: dict[str, str] = {}
    memories: dict[str, MemoryNote] = {}
    pool: str = ""

    def add(self, note: MemoryNote) -> None:
        """Add a note. Notes share the values that repeat, which halves a large manifest's size."""
        words, page, topic = _shared((note.words, note.page, note.topic))
        self.memories[note.id] = MemoryNote(note.id, note.text, words, page, topic)

    def encoded(self) -> bytes:
        lines = (
            ManifestHead(FORMAT, self.project, self.pool),
            *(PageNote(path, self.pages[path]) for path in sorted(self.pages)),
            *(self.memories[id] for id in sorted(self.memories)),
        )
        return msgspec.json.Encoder().encode_lines(lines)


_LINE = msgspec.json.Decoder(ManifestHead | PageNote | MemoryNote)


def load(root: Path) -> Manifest:
    """Read a wiki's manifest, skipping unreadable lines such as a merge conflict's markers.

    The memory of a skipped line is compared with the store, and is never taken for deleted.
    """
    manifest = Manifest()
    for written in read_lines(root / NAME) if (root / NAME).exists() else ():
        try:
            line = parse(_LINE, written.data)
        except UnreadableRecord:
            continue
        match line:
            case ManifestHead(format=format) if format > FORMAT:
                message = f"The wiki in {root} was written by a later version."
                raise LorelogError("newer_format", message, "Upgrade lorelog.")
            case ManifestHead():
                manifest.project, manifest.pool = line.project, line.pool
            case PageNote():
                manifest.pages[line.path] = line.text
            case MemoryNote():
                manifest.add(line)
    return manifest


def is_wiki(folder: Path) -> bool:
    return (folder / NAME).is_file()


@lru_cache(maxsize=1_024)
def _shared(value: T) -> T:
    """Return an earlier equal value in place of this one."""
    return value

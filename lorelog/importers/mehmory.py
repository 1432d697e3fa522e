"""Reads a mehmory store: `global/`, `projects/KEY/` and `agents/NAME/`, each a small wiki."""

import os
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from lorelog.git.remote_urls import normalise
from lorelog.importers import markdown_notes
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import MarkdownFile
from lorelog.text import times
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import title_from_name

SOURCE = "mehmory"

_SCOPES = ("global", "projects", "agents")
_FOLDERS = ("pages", "archive")
_BOOKKEEPING = ("index.md", "log.md")
_CAPTURED = re.compile(r"[-*] (.*)<!--\s*mehmory ([^<>]*)-->\s*")
_PLACEHOLDER = re.compile(
    r"^(?:Your preferences, tools, and style guide for memory\.|- TODO: Add your preferences here"
    r"|Captured entries awaiting integration\.|Seeded by `mehmory onboard`\. Run .*)$",
    re.MULTILINE,
)
"""The lines that mehmory puts on a new page."""


def store_holding(path: Path) -> Path | None:
    """Return the root of the mehmory store that is or contains this path, if there is one."""
    for folder in (path, *path.parents):
        has_scopes = (folder / "global").is_dir() or (folder / "projects").is_dir()
        marks = ("SCHEMA.md", "global/identity.md", "global/inbox.md")
        is_marked = folder.name == ".mehmory" or any(os.path.isfile(folder / m) for m in marks)
        is_within = folder == path or path.relative_to(folder).parts[0] in _SCOPES
        if has_scopes and is_within and is_marked:
            return folder
    return None


class Mehmory:
    def __init__(self, root: Path, folders: Iterable[str]) -> None:
        """Open a store. A project with no remote is keyed by a hash, which `folders` may match."""
        self._root = root
        self._hashed = {f"local/{sha256(os.fsencode(f)).hexdigest()[:12]}": f for f in folders}

    def holds_memories(self, file: Path) -> bool:
        parts = file.relative_to(self._root).parts
        is_page = file.parent.name in _FOLDERS
        return len(parts) > 1 and parts[0] in _SCOPES and (is_page or file.name not in _BOOKKEEPING)

    def entries(self, file: Path, page: MarkdownFile) -> Iterator[ImportEntry]:
        place, page = self._place(file), replace(page, text=_PLACEHOLDER.sub("", page.text))
        if file.name == "inbox.md" and file.parent.name not in _FOLDERS:
            yield from _inbox(page, place)
            return
        for entry in markdown_notes.entries(page, place, fallback_topic=title_from_name(file)):
            if file.name == "identity.md" and entry.kind == "lesson":
                entry = replace(entry, kind="preference")
            archived = ("archived",) if file.parent.name == "archive" else ()
            yield replace(entry, inferred=True, flags=entry.flags + archived)

    def _place(self, file: Path) -> ImportPlace:
        scope = file.parent.parent if file.parent.name in _FOLDERS else file.parent
        top, *rest = scope.relative_to(self._root).parts
        key = well_formed("/".join(rest))
        if top == "global":
            return ImportPlace(everywhere=True, keys=("global",))
        if top == "agents":
            return ImportPlace(keys=(f"agents/{key}",))
        remote = normalise(key, self._root) if "." in key.partition("/")[0] else ""
        remote = "" if remote.startswith("local/") else remote
        return ImportPlace(directory=self._hashed.get(key, ""), remote=remote, keys=(key,))


def _inbox(page: MarkdownFile, place: ImportPlace) -> Iterator[ImportEntry]:
    """Yield an inbox's entries. A captured line's comment gives its ID, session, agent and time."""
    lines = page.text.split("\n")
    for number, line in enumerate(lines):
        if captured := _CAPTURED.fullmatch(line):
            facts = dict(pair.partition("=")[::2] for pair in captured[2].split())
            lines[number] = ""
            yield ImportEntry(
                name=f"{place.keys[0]}/{facts.get('id') or number}",
                file=page.file,
                line=number + 1,
                place=place,
                body=re.sub(r"(--!?)\\>", r"\1>", captured[1]).replace("\\n", "\n"),
                at=times.parse(facts.get("ts", "")) or page.at,
                agent=facts.get("host", "claude").removesuffix("-code")[:256],
                session=facts.get("src", "")[:256],
            )
    by_hand = markdown_notes.entries(replace(page, text="\n".join(lines)), place, fallback_topic="")
    yield from (replace(entry, topic="") for entry in by_hand)

"""Reads Claude Code's auto-memory: `projects/FOLDER/memory/*.md`, a memory to a file."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import require_folder, try_read_markdown
from lorelog.importers.sessions import place_in
from lorelog.text import jsonl, times
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import files_below

SOURCE = "claude"

_KINDS = {"user": "preference", "feedback": "preference"}
_WRITING_CALL = re.compile(rb'"name": ?"(?:Write|Edit|MultiEdit|Bash)"')
_MEMORY_FILE = re.compile(rb"/([\w-]+)/memory/([^\s\"']{1,200}\.md)")


class _Line(msgspec.Struct, rename="camel"):
    timestamp: str
    session_id: str = ""


_LINE = msgspec.json.Decoder(_Line)


def entries(projects: Path, tally: Tally) -> Iterator[ImportEntry]:
    require_folder(projects, "Claude Code's projects", "Set CLAUDE_CONFIG_DIR, or give --dir.")
    writes = cache(partial(_writes_in, projects))

    def writes_to(name: str) -> list[tuple[str, int]]:
        return writes().get(name, [])

    for folder in sorted(f for f in projects.iterdir() if os.path.isdir(f / "memory")):
        key = well_formed(folder.name)
        place = replace(_place_of(folder), keys=(key,))
        try:
            files = [file for file in files_below(folder / "memory") if file.name != "MEMORY.md"]
        except OSError as error:
            tally.fail(well_formed(str(folder)), 0, error.strerror or "unreadable")
            continue
        for file in files:
            if page := try_read_markdown(file, tally):
                name = f"{key}/{file.relative_to(folder / 'memory')}"
                yield ImportEntry(
                    name=name,
                    file=page.file,
                    place=place,
                    kind=_KINDS.get(page.fields.get("type", "").lower(), "lesson"),
                    title=_title(page.fields),
                    body=page.text,
                    at=page.at,
                    agent="claude",
                    session=page.fields.get("originsessionid", "")[:256],
                    writes=partial(writes_to, name),
                )


def _writes_in(projects: Path) -> dict[str, list[tuple[str, int]]]:
    """When each memory was written, by the transcripts. A file's own date tells only the last."""
    writes: dict[str, list[tuple[str, int]]] = {}
    for transcript in projects.rglob("*.jsonl"):
        with suppress(OSError, LorelogError):
            for data in (line.data or b"" for line in jsonl.read_lines(transcript)):
                if b"/memory/" in data and _WRITING_CALL.search(data):
                    with suppress(jsonl.UnreadableRecord):
                        line = jsonl.parse(_LINE, data)
                        write = line.session_id, times.parse(line.timestamp) or 0
                        for parts in _MEMORY_FILE.findall(data):
                            writes.setdefault(os.fsdecode(b"/".join(parts)), []).append(write)
    return writes


def _title(fields: dict[str, str]) -> str:
    """Build a title from the front matter. A slug-like name only repeats the file's, so goes."""
    name, description = fields.get("name", ""), fields.get("description", "")
    if description and (re.fullmatch(r"[a-z0-9_-]*", name) or name in description):
        return description
    return f"{name}: {description}" if description else name


def _place_of(folder: Path) -> ImportPlace:
    """Find the directory of a project folder, from its transcripts or else its dashed name."""
    files = sorted(file for file in folder.glob("*.jsonl") if file.is_file())
    told = (place_in(Transcript(str(file), "claude", file.stem, "")) for file in files)
    if place := next(filter(None, told), None):
        return place
    found = list(_directories_named(folder.name, ""))
    return ImportPlace(directory=found[0]) if len(found) == 1 else ImportPlace()


def _directories_named(name: str, below: str) -> Iterator[str]:
    with suppress(OSError):
        for child in os.listdir(f"{below}/"):
            path = f"{below}/{child}"
            spelled = re.sub(r"[^A-Za-z0-9]", "-", path)
            if spelled == name and os.path.isdir(path):
                yield path
            elif name.startswith(f"{spelled}-"):
                yield from _directories_named(name, path)

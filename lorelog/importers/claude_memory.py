"""Reads Claude Code's auto-memory: `projects/FOLDER/memory/*.md`, a memory to a file."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import require_folder, try_read_markdown
from lorelog.importers.sessions import place_in
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import files_below

SOURCE = "claude"

_KINDS = {"user": "preference", "feedback": "preference"}


def entries(projects: Path, tally: Tally) -> Iterator[ImportEntry]:
    require_folder(projects, "Claude Code's projects", "Set CLAUDE_CONFIG_DIR, or give --dir.")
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
                yield ImportEntry(
                    name=f"{key}/{file.relative_to(folder / 'memory')}",
                    file=page.file,
                    place=place,
                    kind=_KINDS.get(page.fields.get("type", "").lower(), "lesson"),
                    title=_title(page.fields),
                    body=page.text,
                    at=page.at,
                    agent="claude",
                    session=page.fields.get("originsessionid", "")[:256],
                )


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

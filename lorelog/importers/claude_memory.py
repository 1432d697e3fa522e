"""Reads Claude Code's auto-memory: `projects/FOLDER/memory/*.md`, or a folder that is chosen."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.agents.decoding import try_read
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.importers import markdown_notes
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import MarkdownFile, require_folder, try_read_markdown
from lorelog.importers.sessions import place_in
from lorelog.text import jsonl, times
from lorelog.text.jsonl import well_formed
from lorelog.text.markdown import files_below

SOURCE = "claude"

_KINDS = {"user": "preference", "feedback": "preference"}
_WRITING_CALL = re.compile(rb'"name": ?"(?:Write|Edit|MultiEdit|Bash)"')
_INDEX = "MEMORY.md"
_INDEX_LINE = re.compile(
    r"^(?:[-*+] |\d+\. )?(?:See )?\**(?:\[[^\]\n]*\]\(([^)\n]+\.md)\)|`?([\w./-]+\.md)\b).*",
    re.MULTILINE,
)
"""A line that starts by naming a file."""

_Writes = dict[str, list[tuple[str, int]]]


class _Settings(msgspec.Struct, rename="camel"):
    auto_memory_directory: str | None = None


class _Line(msgspec.Struct, rename="camel"):
    timestamp: str
    session_id: str = ""


_LINE = msgspec.json.Decoder(_Line)


def entries(projects: Path, tally: Tally) -> Iterator[ImportEntry]:
    require_folder(projects, "Claude Code's projects", "Set CLAUDE_CONFIG_DIR, or give --dir.")
    writes = cache(partial(_writes_in, projects))
    copied = set[tuple[str, str]]()
    for folder, place in _memory_folders(projects):
        try:
            files = list(files_below(folder))
        except OSError as error:
            tally.fail(well_formed(str(folder)), 0, error.strerror or "unreadable")
            continue
        is_shared = os.path.isabs(place.keys[0])
        for file in files:
            relative, page = str(file.relative_to(folder)), try_read_markdown(file, tally)
            if page is None or (is_shared and (relative, page.text) in copied):
                continue
            copied.add((relative, page.text))
            session = page.fields.get("originsessionid", "")[:256]
            for entry in _in_file(file, page, f"{place.keys[0]}/{relative}"):
                yield replace(
                    entry,
                    place=_place_of_session(projects, session, place) if is_shared else place,
                    agent="claude",
                    inferred=True,
                    session=session,
                    writes=partial(_writes_to, writes, folder, relative),
                )


def _in_file(file: Path, page: MarkdownFile, name: str) -> Iterator[ImportEntry]:
    """Yield a topic file's one memory, or the notes that `MEMORY.md` has beside its index."""
    if file.name == _INDEX:
        text = _INDEX_LINE.sub(
            lambda line: "" if os.path.isfile(file.parent / (line[1] or line[2])) else line[0],
            page.text,
        )
        notes = markdown_notes.entries(replace(page, text=text), ImportPlace(), fallback_topic="")
        yield from (replace(note, topic="", replaces=()) for note in notes)
        return
    yield ImportEntry(
        name=name,
        file=page.file,
        place=ImportPlace(),
        kind=_KINDS.get(page.fields.get("type", "").lower(), "lesson"),
        title=_title(page.fields),
        body=page.text,
        at=page.at,
    )


def _memory_folders(projects: Path) -> Iterator[tuple[Path, ImportPlace]]:
    """Yield each folder of memories with its place. One that projects share has its path as key."""
    usual, chosen = [], dict[Path, list[ImportPlace]]()
    for folder in sorted(filter(os.path.isdir, projects.iterdir())):
        place = replace(_place_of(folder), keys=(well_formed(folder.name),))
        if os.path.isdir(folder / "memory"):
            usual.append((folder / "memory", place))
        if place.directory and (own := _chosen_in(Path(place.directory, ".claude"))):
            chosen.setdefault(own, []).append(place)
    if for_all := _chosen_in(projects.parent):
        chosen[for_all] = []
    for folder, _ in usual:
        chosen.pop(folder.resolve(), None)
    # Of two files with one name the first is kept, and a project's chosen folder has the later.
    yield from ((folder, places[0]) for folder, places in chosen.items() if len(places) == 1)
    yield from usual
    for folder in (folder for folder, places in chosen.items() if len(places) != 1):
        yield folder, ImportPlace(keys=(well_formed(str(folder)),))


def _chosen_in(settings: Path) -> Path | None:
    """Return the folder that `autoMemoryDirectory` names, if Claude Code has used it."""
    for name in ("settings.local.json", "settings.json"):
        if (found := try_read(_Settings, settings / name)) and found.auto_memory_directory:
            folder = expanded(found.auto_memory_directory)
            is_used = folder.is_absolute() and os.path.isfile(folder / _INDEX)
            return folder.resolve() if is_used else None
    return None


def _place_of_session(projects: Path, session: str, otherwise: ImportPlace) -> ImportPlace:
    files = projects.glob(f"*/{session}.jsonl") if re.fullmatch(r"[\w-]{1,64}", session) else ()
    return replace(_told_by(files) or otherwise, keys=otherwise.keys)


def _writes_to(writes: Callable[[str], _Writes], folder: Path, file: str) -> list[tuple[str, int]]:
    """Return the writes to a file. A chosen folder may be spelt with `~`, so its name decides."""
    is_usual = folder.name == "memory" and folder.parent.name.startswith("-")
    return writes(folder.name).get(f"{folder.parent.name}/{file}" if is_usual else file, [])


def _writes_in(projects: Path, folder: str) -> _Writes:
    """When each memory was written, by the transcripts. A file's own date tells only the last.

    Each write below a folder of this name is listed under `FILE` and under `PARENT/FILE`.
    """
    writes: _Writes = {}
    mark = os.fsencode(f"/{folder}/")
    paths = re.compile(rb"(?<![\w-])([\w-]*)" + re.escape(mark) + rb"([^\s\"']{1,200}\.md)")
    for transcript in projects.rglob("*.jsonl"):
        with suppress(OSError, LorelogError):
            for data in (line.data or b"" for line in jsonl.read_lines(transcript)):
                if mark in data and _WRITING_CALL.search(data):
                    with suppress(jsonl.UnreadableRecord):
                        line = jsonl.parse(_LINE, data)
                        write = line.session_id, times.parse(line.timestamp) or 0
                        for parent, file in paths.findall(data):
                            for name in (file, b"%s/%s" % (parent, file)):
                                writes.setdefault(os.fsdecode(name), []).append(write)
    return writes


def _title(fields: dict[str, str]) -> str:
    """Build a title from the front matter. A slug-like name only repeats the file's, so goes."""
    name, description = fields.get("name", ""), fields.get("description", "")
    if description and (re.fullmatch(r"[a-z0-9_-]*", name) or name in description):
        return description
    return f"{name}: {description}" if description else name


def _place_of(folder: Path) -> ImportPlace:
    """Find the directory of a project folder, from its transcripts or else its dashed name."""
    if place := _told_by(folder.glob("*.jsonl")):
        return place
    found = list(_directories_named(folder.name, ""))
    return ImportPlace(directory=found[0]) if len(found) == 1 else ImportPlace()


def _told_by(transcripts: Iterable[Path]) -> ImportPlace | None:
    files = sorted(filter(os.path.isfile, transcripts))
    told = (place_in(Transcript(str(file), "claude", file.stem, "")) for file in files)
    return next(filter(None, told), None)


def _directories_named(name: str, below: str) -> Iterator[str]:
    with suppress(OSError):
        for child in os.listdir(f"{below}/"):
            path = f"{below}/{child}"
            spelled = re.sub(r"[^A-Za-z0-9]", "-", path)
            if spelled == name and os.path.isdir(path):
                yield path
            elif name.startswith(f"{spelled}-"):
                yield from _directories_named(name, path)

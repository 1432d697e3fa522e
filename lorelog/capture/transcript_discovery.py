"""Finds the transcripts that an agent has left on disk, and the projects they belong to."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from lorelog.agents.registry import format_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.transcript import TranscriptContext
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.policy.project_context import ProjectContext, context_at
from lorelog.policy.project_lookup import Clues
from lorelog.store import Store
from lorelog.text.jsonl import UnreadableRecord, read_lines, well_formed
from lorelog.text.textfile import require_regular_file

UNPLACED = "its directory is not known; name the file, from that directory"

_LINES_TO_FIND_A_DIRECTORY = 200


class ProjectHistory(msgspec.Struct):
    project_context: ProjectContext
    transcripts: list[Transcript] = []
    size: int = 0


def named_file(path: Path, agent: str, session: str = "", cwd: str = "") -> list[Transcript]:
    """Return the sessions in a file that the user named. An unreadable file raises an error."""
    session, cwd = well_formed(session), well_formed(cwd or os.getcwd())
    return [
        Transcript(found.path, agent, session or found.session, found.cwd or cwd)
        for found in _found_in(path, agent)
    ]


def transcripts_in(
    paths: Sequence[Path], agent: str, tally: Tally, since: int | None = None
) -> list[Transcript]:
    """Find the transcripts in files and folders, oldest first, so a fork follows its origin."""
    storage, here = format_of(agent).storage, well_formed(os.getcwd())
    found = [
        each._replace(cwd=each.cwd or here)
        for path in paths
        if not path.is_dir()
        for each in _found_in(path, agent)
    ]
    for folder in filter(Path.is_dir, paths):
        for file in _walk(os.path.realpath(folder), storage, tally):
            try:
                found += storage.found_in(file)
            except FileNotFoundError:
                continue
            except OSError as error:
                tally.fail(file, 0, error.strerror or "unreadable")
    named = {os.path.realpath(path) for path in paths}
    transcripts = []
    for each in sorted(found, key=lambda each: (each.modified, each.path)):
        if since is not None and each.modified // 1000 < since and each.path not in named:
            continue
        if each.cwd or not storage.names_directory:
            transcripts.append(Transcript(each.path, agent, each.session, each.cwd or here))
        else:
            tally.fail(each.path, 0, UNPLACED)
    return transcripts


def history_paths(agent: str) -> list[Path]:
    return [place for place in format_of(agent).history(os.environ) if place.exists()]


def size_of(transcript: Transcript) -> int:
    """Return a transcript's size in bytes, or 0 if it cannot be read."""
    with suppress(LorelogError, OSError, UnicodeError):
        return transcript.storage.extent(Path(transcript.path)).size
    return 0


def by_project(store: Store, transcripts: Sequence[Transcript]) -> list[ProjectHistory]:
    """Group transcripts by project, largest first. Each is read only until it names a directory."""
    places = dict(_places_of(transcripts))
    nearby = {folder for folder, _ in places.values()}
    contexts = {
        (folder, clues): context_at(
            store.index, store.settings, folder, clues._replace(nearby=lambda: nearby)
        )
        for folder, clues in set(places.values())
    }
    found: dict[str, ProjectHistory] = {}
    for transcript, place in places.items():
        project = found.setdefault(contexts[place].project.id, ProjectHistory(contexts[place]))
        project.transcripts.append(transcript)
        project.size += size_of(transcript)
    return sorted(found.values(), key=lambda project: -project.size)


def folders_of(transcripts: Iterable[Transcript]) -> set[str]:
    """Return the directories that the transcripts began in."""
    return {folder for _, (folder, _) in _places_of(transcripts)}


def _places_of(transcripts: Iterable[Transcript]) -> Iterator[tuple[Transcript, tuple[str, Clues]]]:
    for transcript in transcripts:
        with suppress(LorelogError, OSError):
            if place := place_of(transcript):
                yield transcript, place


def _found_in(path: Path, agent: str) -> list[StoredSession]:
    require_regular_file(path)
    path.open("rb").close()
    real = os.path.realpath(path)
    if well_formed(real) != real:
        raise LorelogError("invalid_path", f"The name of {real} is not UTF-8.", "Rename the file.")
    return format_of(agent).storage.found_in(real)


def _walk(folder: str, storage: Storage, tally: Tally) -> Iterator[str]:
    """Yield the transcript files below a folder. Links and pipes are counted and skipped."""
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        tally.fail(well_formed(folder), 0, error.strerror or "unreadable")
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, storage, tally)
        elif entry.is_symlink():
            tally.fail(well_formed(entry.path), 0, "a link")
        elif storage.is_transcript(entry.path):
            if entry.is_file() and well_formed(entry.path) == entry.path:
                yield entry.path
            else:
                tally.fail(well_formed(entry.path), 0, "not a regular file with a UTF-8 name")


def place_of(transcript: Transcript) -> tuple[str, Clues] | None:
    """Return the directory that a transcript began in, with any remote and branch that it names."""
    if transcript.storage.names_directory:
        return transcript.cwd, Clues()
    parser = format_of(transcript.agent).parser(TranscriptContext(transcript.session, ""), b"")
    for line in islice(read_lines(Path(transcript.path)), _LINES_TO_FIND_A_DIRECTORY):
        with suppress(UnreadableRecord):
            parser.feed(line.data)
        if parser.context.cwd:
            return parser.context.cwd, Clues(parser.context.remote, parser.context.branch)
    return None

"""Finds the transcripts that an agent has left on disk, and which projects they are of."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from lorelog.agents.table import format_of
from lorelog.agents.transcript import Context
from lorelog.capture.cursors import Transcript
from lorelog.capture.sites import Site, site_at
from lorelog.capture.tally import Tally
from lorelog.jsonl import Unreadable, read_lines, well_formed
from lorelog.store import Store
from lorelog.textfile import require_regular_file

_LINES_TO_FIND_A_DIRECTORY = 200


class ProjectHistory(msgspec.Struct):
    site: Site
    transcripts: list[Transcript] = []
    size: int = 0


def named_file(path: Path, agent: str, session: str = "", cwd: str = "") -> Transcript:
    """A file that the user names must be readable: that is an error, and not a counted skip."""
    require_regular_file(path)
    path.open("rb").close()
    real = os.path.realpath(path)
    if well_formed(real) != real:
        raise LorelogError("invalid_path", f"The name of {real} is not UTF-8.", "Rename the file.")
    return Transcript(real, agent, *map(well_formed, (session or path.stem, cwd or os.getcwd())))


def transcripts_in(
    paths: Sequence[Path], agent: str, tally: Tally, since: int | None = None
) -> list[Transcript]:
    """These files, and those below these folders, oldest first: a fork then follows its origin."""
    named = [named_file(path, agent) for path in paths if not path.is_dir()]
    found = []
    for folder in filter(Path.is_dir, paths):
        for path in _walk(os.path.realpath(folder), tally):
            with suppress(FileNotFoundError):
                modified = os.stat(path).st_mtime_ns // 1000
                if since is None or modified >= since:
                    found.append((modified, path))
    cwd = well_formed(os.getcwd())
    return named + [Transcript(path, agent, Path(path).stem, cwd) for _, path in sorted(found)]


def by_project(store: Store, transcripts: Iterable[Transcript]) -> list[ProjectHistory]:
    """Largest first. Each file is read only as far as the line that names its directory."""
    sites: dict[tuple[str, str], Site] = {}
    found: dict[str, ProjectHistory] = {}
    for transcript in transcripts:
        with suppress(OSError):
            if (place := place_of(transcript)) is None:
                continue
            if place not in sites:
                sites[place] = site_at(store.index, store.settings, *place)
            project = found.setdefault(sites[place].project.id, ProjectHistory(sites[place]))
            project.transcripts.append(transcript)
            project.size += os.path.getsize(transcript.path)
    return sorted(found.values(), key=lambda project: -project.size)


def _walk(folder: str, tally: Tally) -> Iterator[str]:
    """Links, which may lead anywhere, and pipes are counted and left."""
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        tally.fail(well_formed(folder), 0, error.strerror or "unreadable")
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, tally)
        elif entry.is_symlink():
            tally.fail(well_formed(entry.path), 0, "a link")
        elif entry.name.endswith(".jsonl"):
            if entry.is_file() and well_formed(entry.path) == entry.path:
                yield entry.path
            else:
                tally.fail(well_formed(entry.path), 0, "not a regular file with a UTF-8 name")


def place_of(transcript: Transcript) -> tuple[str, str] | None:
    """The directory that a transcript began in, and its remote if it names one."""
    parser = format_of(transcript.agent).parser(Context(transcript.session, ""), b"")
    for line in islice(read_lines(Path(transcript.path)), _LINES_TO_FIND_A_DIRECTORY):
        with suppress(Unreadable):
            parser.feed(line.data)
        if parser.context.cwd:
            return parser.context.cwd, parser.context.remote
    return None

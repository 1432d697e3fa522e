"""Where an agent keeps its sessions, as the reader sees it: each one is lines that grow."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from lorelog.text.jsonl import JsonLine, read_lines
from lorelog.text.textfile import require_regular_file

_SAMPLE_BYTES = 512


class Extent(NamedTuple):
    size: int
    modified: int
    """In nanoseconds."""


class StoredSession(NamedTuple):
    path: str
    session: str
    modified: int
    cwd: str = ""


class Storage:
    """One session to a file of JSON Lines. A fault of the source is an OSError that names it."""

    endings: ClassVar[tuple[str, ...]] = (".jsonl",)
    names_directory: ClassVar[bool] = False
    """True if `found_in` is what tells a session's directory, and not the lines."""

    def is_transcript(self, path: str) -> bool:
        """Whether a file that lies in a folder of history is to be read."""
        return path.endswith(self.endings)

    def file_of(self, path: str) -> str:
        return path

    def found_in(self, file: str) -> list[StoredSession]:
        return [StoredSession(file, Path(file).stem, os.stat(file).st_mtime_ns)]

    def extent(self, path: Path) -> Extent:
        require_regular_file(path)
        status = path.stat()
        return Extent(status.st_size, status.st_mtime_ns)

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        return read_lines(path, start)

    def checksum(self, path: Path, end: int) -> int:
        """Of the start and of what lies before `end`, which tells growth from replacement."""
        with path.open("rb", buffering=0) as file:
            head = file.read(min(end, _SAMPLE_BYTES))
            file.seek(max(0, end - _SAMPLE_BYTES))
            return zlib.crc32(head + file.read(min(end, _SAMPLE_BYTES)))

    def subagents(self, path: Path) -> list[Path]:
        """Other transcripts of the same session, which no hook may have named."""
        return []

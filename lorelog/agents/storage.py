"""Presents an agent's stored sessions to the reader, each as a growing list of lines."""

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
    """Reads sessions kept one to a JSON Lines file. A failure is an OSError naming the file."""

    endings: ClassVar[tuple[str, ...]] = (".jsonl",)
    names_directory: ClassVar[bool] = False
    """True if a session's directory comes from `found_in`, and not from its lines."""

    def is_transcript(self, path: str) -> bool:
        """Whether a file in the agent's history folder is a transcript."""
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
        """Hash the first bytes and those before `end`, to tell a grown file from a replaced one."""
        with path.open("rb", buffering=0) as file:
            head = file.read(min(end, _SAMPLE_BYTES))
            file.seek(max(0, end - _SAMPLE_BYTES))
            return zlib.crc32(head + file.read(min(end, _SAMPLE_BYTES)))

    def subagents(self, path: Path) -> list[Path]:
        """Return the transcripts of this session's subagents, which no hook may have named."""
        return []

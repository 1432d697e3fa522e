"""Adds to a new memory the fingerprints of the files that it is about."""

import os
import re

import msgspec

from ledger.kinds import FileSketch, MemorySaved
from lorelog.recall.file_fingerprints import MOST_SKETCHES, sketch_of
from lorelog.redaction.redactor import Redactor
from lorelog.text.times import SECOND

_SAME_MOMENT = 300 * SECOND
_COMMAND = re.compile(r"`[^`\s]+ [^`]*`")
_PATH = re.compile(r"(?<![\w./~-])(?:[\w.-]{1,100}/){0,12}[\w.-]{1,100}\.\w{1,8}\b")


def with_file_sketches(
    memory: MemorySaved, root: str, redactor: Redactor, at: int | None = None
) -> MemorySaved:
    """Return the memory with sketches of its listed files, or else of files that its text names.

    The text of an inferred memory is not searched. `at` is when it was learned, if not just now.
    A file that was written later no longer shows what it held then, so only its path is kept.
    """
    claim = f"{memory.title}\n{memory.body[:4_000]}"
    sketches = []
    if memory.kind != "summary":  # What happened stays true.
        paths = memory.files or ([] if memory.inferred else _named_files(claim, root, memory))
        for path in paths[:MOST_SKETCHES]:
            is_secret = redactor.redact(path) != path
            if not is_secret and (sketch := sketch_of(root, path, claim, redactor.redact)):
                is_later = at is not None and _written_at(root, path) > at + _SAME_MOMENT
                sketches.append(FileSketch(path=path) if is_later else sketch)
    return msgspec.structs.replace(memory, sketches=tuple(sketches))


def _named_files(claim: str, root: str, memory: MemorySaved) -> list[str]:
    """The existing files that a text names, apart from the arguments of quoted commands."""
    found = []
    for name in _PATH.findall(_COMMAND.sub(" ", claim))[:100]:
        options = (os.path.normpath(f"./{folder}/{name}") for folder in (memory.subdirectory, ""))
        found += [path for path in options if os.path.isfile(f"{root}/{path}")][:1]
    return list(dict.fromkeys(found))


def _written_at(root: str, path: str) -> int:
    try:
        return os.stat(f"{root}/{path}").st_mtime_ns // 1_000
    except (OSError, ValueError):
        return 0

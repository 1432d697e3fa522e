"""Checks and normalises every new memory, whoever writes it."""

import base64
import os
import re
from collections.abc import Iterable

import msgspec

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import MEMORY_KINDS, Flag, MemoryMarked, MemorySaved
from ledger.labels import digest
from lorelog.policy.project_context import ProjectContext
from lorelog.redaction.redactor import Redactor
from lorelog.text.jsonl import well_formed

LONGEST_TITLE = 1_000
LONGEST_BODY = 131_072
MOST_FILES = 100
LONGEST_PATH = 1_000
_ROOTED = re.compile(r"/|(?:\.\.|~)(?:/|$)|[A-Za-z][\w+.-]*:[\\/]")
"""How a path begins that is absolute, leads up, or has a home, a drive or a scheme."""


def new_id(seed: bytes | None = None) -> str:
    return "mem_" + base64.b32encode((seed or os.urandom(10))[:10]).decode().lower()


def imported_id(name: str) -> str:
    """The memory ID for an imported record, which is the same on every import."""
    return new_id(digest(b"import", name.encode()))


def validated(memory: MemorySaved, redactor: Redactor) -> MemorySaved:
    """Return the memory redacted and with a one-line title, or raise if it is invalid."""
    kind, title = memory.kind.strip().lower(), " ".join(well_formed(memory.title).split())
    body = well_formed(memory.body).strip()
    if kind not in MEMORY_KINDS:
        raise _invalid(f"`kind` must be one of {', '.join(MEMORY_KINDS)}.", "kind")
    if not title:
        raise _invalid("The title is empty.", "title")
    if len(title) > LONGEST_TITLE:
        raise _invalid(f"The title is longer than {LONGEST_TITLE:,} characters.", "title")
    if len(body.encode()) > LONGEST_BODY:
        raise _invalid(f"The body is larger than {LONGEST_BODY // 1024} KiB.", "body")
    if len(memory.files) > MOST_FILES or any(len(file) > LONGEST_PATH for file in memory.files):
        raise _invalid(f"A memory names at most {MOST_FILES} files, of 1,000 characters each.")
    return msgspec.structs.replace(
        memory,
        kind=kind,
        title=redactor.redact(title),
        body=redactor.redact(body),
        subdirectory=redactor.redact(memory.subdirectory),
        branch=redactor.redact(memory.branch),
        files=tuple(map(redactor.redact, memory.files)),
    )


def placed(memory: MemorySaved, context: ProjectContext | None) -> MemorySaved:
    """Put the memory in a project or, for None, make it global, so that it names none."""
    if context:
        return msgspec.structs.replace(memory, project=context.card)
    return msgspec.structs.replace(
        memory, project=None, subdirectory="", branch="", commit="", files=(), sketches=()
    )


def leaves_its_project(path: str) -> bool:
    """Whether a path points outside the project. A memory may sync, so it names no such path."""
    return bool(_ROOTED.match(os.path.normpath(path)))


def files_within(
    context: ProjectContext | None, files: Iterable[str], redactor: Redactor
) -> tuple[str, ...]:
    """The imported file names that lie in the project, redacted and relative to its root."""
    root = context.checkout.root if context and context.checkout else None
    found = []
    for file in filter(None, files):
        file = well_formed(file).replace("\0", "")
        if root and os.path.isabs(file):
            file = os.path.relpath(file, root)
        if not leaves_its_project(file) and len(file) <= LONGEST_PATH:
            found.append(redactor.redact(os.path.normpath(file)))
    return tuple(dict.fromkeys(found))[:MOST_FILES]


def first_marks(id: str, scope: bytes, flags: Iterable[Flag]) -> list[Draft]:
    marks = (MemoryMarked(memory=id, flag=flag, value=True, revision=1) for flag in flags)
    return [Draft(mark, scope) for mark in marks]


def _invalid(message: str, field: str = "") -> LorelogError:
    return LorelogError("invalid_memory", message, "Nothing was saved.", field=field)

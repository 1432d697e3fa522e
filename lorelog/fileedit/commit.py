"""Stores drafts: all of them or none, and never over a change made since they were read."""

import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ledger.errors import LorelogError
from ledger.files import replacing
from lorelog.fileedit.drafts import FileDraft, read
from lorelog.system.files import copy_owner


def store(drafts: list[FileDraft], undo: ExitStack) -> list[Path]:
    """Write the drafts, and return the folders made. Unwinding `undo` puts everything back."""
    for draft in drafts:
        _require_unchanged(draft.path, draft.before)
        if draft.before is not None and not os.access(draft.path, os.W_OK):
            raise LorelogError(
                "read_only",
                f"{draft.path} is read-only.",
                "Nothing was changed. Make it writable, or choose another --scope.",
            )
    made: list[Path] = []
    undo.callback(remove_empty, made)
    for draft in drafts:
        for folder in reversed(draft.path.parents):
            if not folder.is_dir():
                folder.mkdir()
                made.append(folder)
        exists = draft.before is not None
        mode = stat.S_IMODE(draft.path.stat().st_mode) if exists else draft.new_mode
        after = draft.after
        _replace_content(draft.path, draft.before, after, mode)
        undo.callback(_put_back, draft.path, after, draft.before, mode)
    return made


def store_one(draft: FileDraft) -> None:
    with ExitStack() as undo:
        store([draft], undo)
        undo.pop_all()


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _put_back(path: Path, ours: bytes | None, original: bytes | None, mode: int) -> None:
    try:
        _replace_content(path, ours, original, mode)
    except (OSError, LorelogError) as error:
        raise LorelogError(
            "not_rolled_back",
            f"The command failed half-way, and {path} could not be put back: {error}",
            "The file is whole. Run install or uninstall again to finish.",
        ) from error


def _replace_content(path: Path, old: bytes | None, new: bytes | None, mode: int) -> None:
    if new is None:
        _require_unchanged(path, old)
        path.unlink()
    elif old is not None and path.stat().st_nlink > 1:
        _require_unchanged(path, old)
        _overwrite(path, old, new)
    else:
        with replacing(path, mode) as draft:
            draft.write_bytes(new)
            if old is not None:
                copy_owner(path, draft)
            _require_unchanged(path, old)


def _overwrite(path: Path, old: bytes, new: bytes) -> None:
    """Rewrite a file in place, since a rename would part it from its other hard links."""

    def fill(content: bytes) -> None:
        with path.open("r+b") as file:
            file.write(content)
            file.truncate()

    try:
        fill(new)
    except OSError:
        fill(old)
        raise


def _require_unchanged(path: Path, content: bytes | None) -> None:
    if read(path) != content:
        raise LorelogError(
            "changed_meanwhile",
            f"{path} was changed by another program after lorelog read it.",
            "Nothing was changed. Run the command again; if this repeats, close the agent first.",
        )

"""Brings a base's index level with its files, reading only those that changed.

Files are committed a few at a time, so a search finds them at once and a killed build resumes.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec

from ledger.errors import DamagedDatabase, LorelogError
from ledger.event import now
from ledger.files import FileLock, make_private_directory
from lorelog.config.paths import Paths
from lorelog.knowledge import walking
from lorelog.knowledge.bases import Base
from lorelog.knowledge.chunking import chunks_of
from lorelog.knowledge.masking import Masker
from lorelog.knowledge.walking import Skipped, Walk
from lorelog.store import Store
from projections.knowledge import About, KnowledgeIndex, Reading

MOST_FILES = 200_000
_CHARACTERS_IN_A_COMMIT = 2_000_000
_FILES_IN_A_COMMIT = 500


class Refresh(msgspec.Struct):
    read: int = 0
    removed: int = 0
    remaining: int = 0
    """Files that were left for the next one."""
    was_damaged: bool = False


def index_of(paths: Paths, base_id: str) -> KnowledgeIndex:
    return KnowledgeIndex(paths.knowledge / base_id)


@contextmanager
def writing(paths: Paths, base: Base, patience: float) -> Iterator[KnowledgeIndex]:
    """One process at a time writes a base. Readers take no lock."""
    for folder in (paths.knowledge, paths.knowledge / base.id):
        if not folder.is_dir():
            make_private_directory(folder)
    lock = FileLock(paths.knowledge / base.id / "build.lock")
    if not lock.acquire(patience):
        raise LorelogError("busy", f"`{base.name}` is being built.", "It answers meanwhile.")
    try:
        with closing(index_of(paths, base.id)) as index:
            yield index
    finally:
        lock.release()


def refresh(
    store: Store,
    base: Base,
    *,
    seconds: float = float("inf"),
    full: bool = False,
    reached: Callable[[int, int], None] = lambda done, total: None,
) -> Refresh:
    """It stops after about so many `seconds`. A damaged index is made afresh."""
    deadline = time.monotonic() + seconds
    with writing(store.paths, base, seconds) as index:
        try:
            return _refresh(store, base, index, deadline, full, reached)
        except DamagedDatabase:
            index.delete()
            result = _refresh(store, base, index, deadline, full, reached)
            return msgspec.structs.replace(result, was_damaged=True)


def root_problem(base: Base) -> LorelogError | None:
    hint = "Put it back, or remove the base with `lorelog knowledge remove`."
    if not os.path.isdir(base.root):
        return LorelogError("root_missing", f"The folder {base.root} is missing.", hint)
    if os.path.realpath(base.root) != base.root:  # Nobody agreed to where it leads.
        return LorelogError("root_missing", f"{base.root} has become a link.", hint)
    if not os.access(base.root, os.R_OK | os.X_OK):
        return LorelogError(
            "root_unreadable", f"{base.root} cannot be read.", "Check its permissions."
        )
    return None


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _refresh(
    store: Store,
    base: Base,
    index: KnowledgeIndex,
    deadline: float,
    full: bool,
    reached: Callable[[int, int], None],
) -> Refresh:
    if problem := root_problem(base):  # What is indexed stays: a disk may only be unmounted.
        raise problem
    index.create()
    masker, before, walk = Masker(store), index.about(), Walk(base, store.paths.data)
    if full or before.masks != masker.fingerprint:
        owes = before.owes_a_purge or before.masks not in ("", masker.fingerprint)
        index.distrust(before := About(masker.fingerprint, False, {}, before.changed_at, owes))
    known, changed = index.stamps(), []
    for count, (path, stamp) in enumerate(walk.files()):
        if count >= MOST_FILES:
            message = f"{base.root} has over {MOST_FILES:,} files."
            raise LorelogError("too_large", message, "Add it again, with --include or --exclude.")
        if masker.is_withheld(path):
            walk.skipped["erased"] += 1
        elif known.pop(path, None) != stamp:
            changed.append((path, stamp))
    result = Refresh(removed=len(known), remaining=len(changed))
    index.remove(known)
    for batch in _batches(base, masker, changed):
        index.store(batch)
        result.read, result.remaining = result.read + len(batch), result.remaining - len(batch)
        reached(result.read, len(changed))
        if time.monotonic() > deadline:
            break
    owes = before.owes_a_purge and (result.remaining > 0 or not index.purge())
    after = About(
        masker.fingerprint, not result.remaining, dict(walk.skipped), before.changed_at, owes
    )
    if result.read or result.removed or after != before:
        index.set_about(msgspec.structs.replace(after, changed_at=now()))
    return result


def _batches(base: Base, masker: Masker, changed: list[tuple[str, str]]) -> Iterator[list[Reading]]:
    batch, size = [], 0
    for path, stamp in changed:
        trusted = stamp if walking.is_settled(stamp) else ""
        try:
            text = masker.masked(walking.read(base, path))
            batch.append(Reading(path, trusted, digest_of(text), "", list(chunks_of(path, text))))
            size += len(text)
        except Skipped as why:
            batch.append(Reading(path, trusted, b"", why.args[0], []))
        if size >= _CHARACTERS_IN_A_COMMIT or len(batch) >= _FILES_IN_A_COMMIT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

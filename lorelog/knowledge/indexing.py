"""Brings a knowledge base's index up to date, reading only the files that changed.

Files are committed a few at a time, so a search finds them at once and a killed build resumes.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import filterfalse

import msgspec
from msgspec.structs import replace

from ledger.database import weighed_pages
from ledger.errors import DamagedDatabase, LorelogError
from ledger.event import now
from ledger.files import LOCK_PATIENCE, FileLock, make_private_directory
from lorelog.config.paths import Paths
from lorelog.knowledge import bases, file_walk
from lorelog.knowledge.bases import Base
from lorelog.knowledge.chunking import chunks_of
from lorelog.knowledge.file_walk import Skipped, Walk
from lorelog.knowledge.masking import Masker
from lorelog.recall.vector_files import knowledge_index_of
from lorelog.store import Store
from projections.knowledge import UNREADABLE, About, FileReading, KnowledgeIndex

MOST_FILES = 200_000
MOST_NAMED = 10
_CHARACTERS_IN_A_COMMIT = 2_000_000
_FILES_IN_A_COMMIT = 500


class Refresh(msgspec.Struct):
    read: int = 0
    removed: int = 0
    remaining: int = 0
    """The number of changed files that were left for the next refresh."""
    was_damaged: bool = False


@contextmanager
def writing(paths: Paths, base: Base, patience: float) -> Iterator[KnowledgeIndex]:
    """Open a base's index under its write lock. Readers take no lock."""
    _require_folder(paths, base)
    lock = FileLock(paths.knowledge / base.id / "build.lock")
    if not lock.acquire(patience):
        raise LorelogError("busy", f"`{base.name}` is being built.", "It answers meanwhile.")
    try:
        with closing(knowledge_index_of(paths, base.id)) as index:
            yield index
    finally:
        lock.release()


def refresh(
    store: Store,
    base: Base,
    *,
    seconds: float = float("inf"),
    patience: float | None = None,
    full: bool = False,
    reached: Callable[[int, int], None] = lambda done, total: None,
) -> Refresh:
    """Index a base's new and changed files, and drop those that are gone. Damage is repaired.

    It reads for about so many `seconds`, and waits as long, or its `patience`, for another build.
    """
    if problem := file_walk.root_problem(base):  # What is indexed stays: a disk may be unmounted.
        raise problem
    if not (folder := store.paths.knowledge / base.id).is_dir():
        make_private_directory(folder.parent)
        make_private_directory(folder)
        bases.prune(store)  # The base may have been removed just before its folder was made.
    with writing(store.paths, base, seconds if patience is None else patience) as index:
        try:
            return _refresh(store, base, index, seconds, full, reached)
        except DamagedDatabase:
            index.delete()
            result = _refresh(store, base, index, seconds, full, reached)
            return replace(result, was_damaged=True)


def drop_vectors(store: Store, base: Base) -> None:
    if (store.paths.knowledge / base.id).is_dir():
        with writing(store.paths, base, LOCK_PATIENCE) as index:
            index.vectors.delete()


def too_many_files(base: Base) -> LorelogError:
    message = f"{base.root} has over {MOST_FILES:,} files."
    return LorelogError("too_large", message, "Remove it, and add it with --include or --exclude.")


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _require_folder(paths: Paths, base: Base) -> None:
    if not (paths.knowledge / base.id).is_dir():
        message = f"`{base.name}` has just been removed."
        raise LorelogError("removed", message, "Nothing is indexed.")


def _refresh(
    store: Store,
    base: Base,
    index: KnowledgeIndex,
    seconds: float,
    full: bool,
    reached: Callable[[int, int], None],
) -> Refresh:
    index.create()
    masker, before = Masker(store), index.about()
    walk = Walk(base, store.paths.data, partial(bases.is_restricted, store, base))
    if full or before.masks != masker.fingerprint:
        owes = before.owes_a_purge or before.masks not in ("", masker.fingerprint)
        before = replace(before, masks=masker.fingerprint, complete=False, owes_a_purge=owes)
        index.distrust(before)
    known, changed = index.stamps(), []
    for count, (path, stamp) in enumerate(walk.files()):
        if count >= MOST_FILES:
            index.set_about(replace(before, has_too_many=True))
            raise too_many_files(base)
        if masker.is_withheld(path):
            walk.skipped["erased"] += 1
        elif (was := known.pop(path, None)) != stamp and not _still_unreadable(base, path, was):
            changed.append((path, stamp))
    result = Refresh(removed=len(known), remaining=len(changed))
    deadline = time.monotonic() + seconds
    index.remove(known)
    readings = (_reading(base, masker, path, stamp) for path, stamp in changed)
    for batch in weighed_pages(readings, _FILES_IN_A_COMMIT, _length_of, _CHARACTERS_IN_A_COMMIT):
        _require_folder(store.paths, base)
        index.store(batch)
        result.read += len(batch)
        result.remaining -= len(batch)
        reached(result.read, len(changed))
        if time.monotonic() > deadline:
            break
    folders = sorted(filterfalse(masker.is_withheld, walk.unreadable_folders))
    after = About(
        masks=masker.fingerprint,
        complete=not result.remaining,
        skipped=dict(walk.skipped),
        changed_at=before.changed_at,
        owes_a_purge=before.owes_a_purge and (result.remaining > 0 or not index.purge()),
        unreadable_folders=folders[:MOST_NAMED],
    )
    if result.read or result.removed or after != before:
        index.set_about(replace(after, changed_at=now()))
    return result


def _still_unreadable(base: Base, path: str, stamp_before: str | None) -> bool:
    """Whether a file that could not be read still cannot. Its stamp would not show the change."""
    if stamp_before == UNREADABLE:
        try:
            file_walk.read(base, path)
        except Skipped as why:
            return bool(why.args[0] == UNREADABLE)
    return False


def _reading(base: Base, masker: Masker, path: str, stamp: str) -> FileReading:
    trusted = stamp if file_walk.is_settled(stamp) else ""
    try:
        text = masker.masked(file_walk.read(base, path))
    except Skipped as why:
        return FileReading(path, trusted, b"", why.args[0], [])
    return FileReading(path, trusted, digest_of(text), "", list(chunks_of(path, text)))


def _length_of(reading: FileReading) -> int:
    return sum(len(chunk.text) for chunk in reading.chunks)

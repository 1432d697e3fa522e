"""Takes an erased text out of the indexes. The files are the user's, and are only named."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import chain

from msgspec.structs import replace

from ledger.errors import DamagedDatabase, LorelogError, explained
from ledger.event import Draft
from lorelog.knowledge import bases, file_walk, indexing, masking
from lorelog.knowledge.bases import Base
from lorelog.knowledge.file_walk import Skipped, Walk
from lorelog.recall import vector_files
from lorelog.store import Store

Finder = Callable[[str], bool]

_PATIENCE = 300.0


def files_holding(store: Store, holds: Finder) -> list[str]:
    """The files of all knowledge bases that have a text, or had it when they were indexed."""
    return sorted(
        {*_matching_lines(store, holds, _on_disk), *_matching_lines(store, holds, _indexed)}
    )


def erase(store: Store, holds: Finder) -> tuple[list[str], list[str]]:
    """Remove the lines that hold a text from every knowledge index.

    The lines stay out wherever they move, until they are edited.
    So do lines that only an index has now, since a disk or a branch may come back.
    Returns the files on disk that still hold the text, and the indexes that may, with the reason.
    """
    on_disk, unreached = _matching_lines(store, holds, _on_disk), []
    if found := [*on_disk.values(), *_matching_lines(store, holds, _indexed).values()]:
        store.append([Draft(masking.withholding(chain.from_iterable(found)))])
    for base in bases.every(store):
        try:
            if (store.paths.knowledge / base.id).is_dir():
                _clear(store, base, holds)
        except (LorelogError, OSError) as error:
            unreached.append(f"{store.paths.knowledge / base.id}: {explained(error).message}")
    return sorted(on_disk), unreached


def _matching_lines(
    store: Store, holds: Finder, texts: Callable[[Store, Base], Iterator[tuple[str, str]]]
) -> dict[str, list[str]]:
    """For each file that has the text, the lines that do, and its path if that does."""
    found = {}
    for base in bases.every(store):
        with suppress(LorelogError, OSError):
            for path, text in texts(store, base):
                if lines := [*filter(holds, [path]), *_lines_holding(text, holds)]:
                    found[f"{base.root}/{path}"] = lines
    return found


def _on_disk(store: Store, base: Base) -> Iterator[tuple[str, str]]:
    for path, _ in (walk := Walk(base, store.paths.data)).files():
        try:
            yield path, file_walk.read(base, path)
        except Skipped:
            yield path, ""
    yield from ((folder, "") for folder in walk.unreadable_folders)


def _indexed(store: Store, base: Base) -> Iterator[tuple[str, str]]:
    with closing(vector_files.knowledge_index_of(store.paths, base.id)) as index:
        yield from index.whole_files()


def _clear(store: Store, base: Base, holds: Finder) -> None:
    """Remove a text from one base's index, and purge the free pages, which may hold old text."""
    with indexing.writing(store.paths, base, _PATIENCE) as index:
        try:
            index.remove([path for path, text in index.whole_files() if holds(path) or holds(text)])
            index.set_about(replace(index.about(), unreadable_folders=[]))
            if not index.purge():
                index.delete()  # A reader stands in the way, and an index can be made again.
        except DamagedDatabase:
            index.delete()
    with suppress(LorelogError, OSError):  # It is clean already; a refresh puts the rest back.
        indexing.refresh(store, base)


def _lines_holding(text: str, holds: Finder) -> Iterator[str]:
    """Each shortest run of lines with the text, which may be wrapped over several."""
    lines, start = text.split("\n") if holds(text) else [], 0
    while run := _first_run(lines, start, holds):
        yield from filter(str.strip, lines[run.start : run.stop])
        start = max(run.start + 1, run.stop - 1)  # The next may begin where this one ends.


def _first_run(lines: list[str], start: int, holds: Finder) -> range | None:
    """The first shortest run of lines from `start` that holds the text.

    The search looks at most twice as far as it must, so many runs cost little more than one.
    """

    def have_it(first: int, end: int) -> bool:
        return holds("\n".join(lines[first:end]))

    reach = 1
    while not have_it(start, start + reach):
        if start + reach >= len(lines):
            return None
        reach *= 2
    end = start + bisect_left(range(start, start + reach), True, key=lambda n: have_it(start, n))
    after = start + bisect_left(range(start, end), True, key=lambda n: not have_it(n, end))
    return range(after - 1, end)

"""Takes an erased text out of the indexes. The files are the user's, and are only named."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ledger.errors import DamagedDatabase, LorelogError, explained
from ledger.event import Draft
from lorelog.knowledge import bases, building, masking, walking
from lorelog.knowledge.bases import Base
from lorelog.knowledge.walking import Skipped, Walk
from lorelog.store import Store

Finder = Callable[[str], bool]

_PATIENCE = 300.0


class Outcome(NamedTuple):
    files: list[str]
    """Those that still hold it."""
    unreached: list[str]


def files_holding(store: Store, holds: Finder) -> dict[str, list[str]]:
    """For each file of each base that has the text, the lines that do."""
    found: dict[str, list[str]] = {}
    for base in bases.every(store):
        with suppress(OSError):
            for path, _ in Walk(base, store.paths.data).files():
                lines = [path] if holds(path) else []
                with suppress(Skipped):
                    lines += _lines_holding(walking.read(base, path), holds)
                if lines:
                    found[f"{base.root}/{path}"] = lines
    return found


def erase(store: Store, holds: Finder) -> Outcome:
    """Those lines stay out of every index, wherever they move, until they are edited."""
    found, unreached = files_holding(store, holds), []
    if found:
        store.append(
            [Draft(masking.withholding(line for lines in found.values() for line in lines))]
        )
    for base in bases.every(store):
        try:
            _clear(store, base, holds)
        except (LorelogError, OSError) as error:
            unreached.append(f"{store.paths.knowledge / base.id}: {explained(error).message}")
    return Outcome(sorted(found), unreached)


def _clear(store: Store, base: Base, holds: Finder) -> None:
    """Free pages may hold what a file once said, so it is purged even if no row has the text."""
    with building.writing(store.paths, base, _PATIENCE) as index:
        try:
            index.remove([path for path, text in index.whole_files() if holds(path) or holds(text)])
            if not index.purge():
                index.delete()  # A reader stands in the way, and an index can be made again.
        except DamagedDatabase:
            index.delete()
    with suppress(LorelogError):  # It is clean already. The next refresh puts the rest back.
        building.refresh(store, base)


def _lines_holding(text: str, holds: Finder) -> Iterator[str]:
    """Each shortest run of lines with the text, which may be wrapped over several."""
    lines = text.split("\n") if holds(text) else []
    while holds("\n".join(lines)):
        end = bisect_left(range(len(lines) + 1), True, key=lambda n: holds("\n".join(lines[:n])))
        start = (
            bisect_left(range(end + 1), True, key=lambda n: not holds("\n".join(lines[n:end]))) - 1
        )
        yield from filter(str.strip, lines[start:end])
        del lines[:end]

"""Keeps the ledgers that restores replaced, erases from them, and reads their past erasures."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from ledger import database
from ledger.backup import back_up
from ledger.database import Database
from ledger.errors import DamagedDatabase, LorelogError, explained
from ledger.files import FileLock, make_private_directory
from ledger.kinds import Erased
from ledger.store import Ledger, check_format
from lorelog.config.paths import Paths
from lorelog.erasure.plan import ErasureTarget, plan_in


def keep_current(paths: Paths) -> Path | None:
    """Copy the ledger aside before a restore, or move it if it is damaged, and return the path."""
    if not paths.ledger.exists():
        return None
    make_private_directory(paths.replaced_ledgers)
    name = f"ledger-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.db"
    kept = paths.replaced_ledgers / name
    try:
        with closing(Database(paths.ledger)) as current:
            check_format(current)
            back_up(current, kept)
    except DamagedDatabase:
        for old, new in zip(database.files_of(paths.ledger), database.files_of(kept), strict=True):
            if old.exists():
                old.rename(new)
    return kept


def staging_file(paths: Paths) -> Path:
    return paths.data / "restoring.db"


def delete_leftovers(paths: Paths) -> None:
    """Delete the copies that a killed restore was making. The caller holds the ledger's lock."""
    database.delete(staging_file(paths))
    for draft in paths.replaced_ledgers.glob(".ledger-*.tmp*"):
        draft.unlink(missing_ok=True)


def erasures(paths: Paths, lock: FileLock) -> list[Erased]:
    """Return the erasures of every readable replaced ledger, since the latest may lack some."""
    found: list[Erased] = []
    for path in _files(paths):
        with suppress(LorelogError), closing(Ledger(path, lock, paths.ledger_key)) as ledger:
            found += erasures_in(ledger)
    return found


def erasures_in(ledger: Ledger) -> Iterator[Erased]:
    bodies = (event.body for event in ledger.read(kinds=[Erased.KIND]))
    return (body for body in bodies if isinstance(body, Erased))


def target_of(done: Iterable[Erased]) -> ErasureTarget:
    """Return a target of the events that these erasures destroyed, leaving out retention's."""
    return ErasureTarget(
        events=frozenset(id for one in done if not one.retention for id in one.ids)
    )


def erase(paths: Paths, live: Ledger, target: ErasureTarget) -> list[str]:
    """Erase the target from replaced ledgers, and return those that may still hold it, and why.

    An empty target stands for all that the live ledger has erased, and so finishes earlier runs.
    """
    files, unreached = _files(paths), []
    if files and target == ErasureTarget():
        target = target_of(erasures_in(live))
    for path in files:
        try:
            with closing(Ledger(path, live.lock, paths.ledger_key)) as ledger:
                if (planned := plan_in(ledger, target)).positions:
                    ledger.erase(planned.positions, [*planned.remainders, *planned.retractions])
                if not ledger.database.purge():
                    unreached.append(f"{path}: another program is reading it")
        except (LorelogError, OSError) as failure:
            error = explained(failure)
            is_lost = isinstance(error, DamagedDatabase) or error.code == "damaged"
            cause = "it is damaged, so delete it" if is_lost else error.message
            unreached.append(f"{path}: {cause}")
    return unreached


def _files(paths: Paths) -> list[Path]:
    return sorted(paths.replaced_ledgers.glob("*.db"))

"""Replaces the ledger with a backup, and keeps a copy of the ledger that it replaces."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from ledger import database
from ledger.backup import forget_home, opened, require_intact
from ledger.database import Database
from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft
from ledger.files import FileLock, make_private_directory
from ledger.kinds import (
    Erased,
    Withheld,
)
from ledger.store import Ledger
from lorelog.app import restore_survey
from lorelog.config.paths import Paths
from lorelog.erasure import replaced_ledgers, tombstones
from lorelog.erasure.plan import plan_in
from lorelog.recall import vector_files
from lorelog.retention import pruned_captures
from projections.index import Index
from relay.client.chain import inherit_duties

_PRUNED_IN_A_COMMIT = 500


class Restored(msgspec.Struct, frozen=True):
    events: int
    kept: Path | None
    """Where the ledger that was replaced now is."""
    erased_again: int
    carried_over: bool
    """False if the replaced ledger was too damaged to tell its erasures, pauses and rules."""


def restore(paths: Paths, backup_file: Path) -> Restored:
    """Restore the ledger from a backup in one commit, so a crash leaves the old or the new.

    A backup knows nothing of later erasures, rules and retractions. Without them it would bring
    erased text back, read private transcripts and share again, so they are carried over.
    """
    make_private_directory(paths.data)
    lock = FileLock(paths.write_lock)
    staging = replaced_ledgers.staging_file(paths)
    with opened(backup_file) as backup, lock:
        require_intact(backup)
        replaced_ledgers.delete_leftovers(paths)
        try:
            with closing(Database(staging)) as copy:
                backup.copy_to(copy)
                forget_home(copy)
            with closing(Ledger(staging, lock, paths.ledger_key)) as staged:
                kept = replaced_ledgers.keep_current(paths)
                unseen = _carry_over(kept, staged, paths) if kept else []
                erasures = [*replaced_ledgers.erasures(paths, lock), Erased(ids=(*(unseen or ()),))]
                erased, carried_over = _erase_again(staged, erasures), unseen is not None
                with closing(Ledger(paths.ledger, lock, paths.ledger_key)) as ledger:
                    staged.database.copy_to(ledger.database)
                    ledger.database.empty_log()
                    with closing(Index(paths.index, ledger)) as index:
                        index.replace()
                    vector_files.delete_all(paths, ledger)
                    return Restored(ledger.head().position, kept, erased, carried_over)
        finally:
            database.delete(staging)


def _carry_over(kept: Path, staged: Ledger, paths: Paths) -> list[bytes] | None:
    """Copy the old ledger's choices, withdrawals and erased source keys. None if it is unreadable.

    Returns the IDs of the backup's events that hold an erased text, and that the erasure never saw.
    """
    try:
        with closing(Ledger(kept, staged.lock, paths.ledger_key)) as old:
            erasures = replaced_ledgers.erasures_in(old)
            erased = old.with_ids({id for erasure in erasures for id in erasure.ids})
            inherit_duties(old, staged, [e.id for e in erased if e.header.scope != DEVICE])
            unseen = [*tombstones.holding_erased_text(old, restore_survey.unknown_to(old, staged))]
            erased += restore_survey.sources_of_erased(old, staged.database, erased)
            staged.copy_from(old, restore_survey.survey(old, staged.database)[0])
    except LorelogError:
        return None
    staged.append([Draft(Withheld(), source=e.header.source) for e in erased if e.header.source])
    return unseen


def _erase_again(staged: Ledger, erasures: Sequence[Erased]) -> int:
    """Repeat erasures in the restored ledger, and count the events, less retention's removals."""
    plan = plan_in(staged, replaced_ledgers.target_of(erasures))
    if plan.positions:
        staged.erase(plan.positions, [*plan.remainders, *plan.retractions])
    # What retention removed may hold a text that was erased since, when it could not be seen.
    expired = dict.fromkeys(id for erasure in erasures if erasure.retention for id in erasure.ids)
    for page in database.pages(expired, _PRUNED_IN_A_COMMIT):
        events = sorted(staged.with_ids(page), key=lambda event: event.position)
        pruned_captures.prune(staged, events)
    if plan.positions or expired:
        staged.database.purge()
    return len(plan.positions)

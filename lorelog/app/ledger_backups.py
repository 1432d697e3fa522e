"""Backs the ledger up to a file, and restores a backup that may come from another home."""

import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ledger import backup as backups
from ledger import database
from ledger.database import Database
from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, now
from ledger.files import FileLock, make_private_directory
from ledger.kinds import Erased, Withheld
from ledger.store import Ledger
from lorelog.app import home_move, restore_survey
from lorelog.app.restore_survey import Losses
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.erasure import replaced_ledgers, tombstones
from lorelog.erasure.plan import plan_in
from lorelog.memory.export_file import require_outside
from lorelog.recall import vector_files
from lorelog.retention import pruned_captures
from lorelog.store import Store, identity_file
from lorelog.text import times
from lorelog.text.jsonl import well_formed
from projections.index import Index
from relay.client.chain import inherit_duties

_PRUNED_IN_A_COMMIT = 500


class BackupFile(NamedTuple):
    file: Path
    events: int
    home: str
    """The home directory in which the backup was made, or an empty string if that is unknown."""
    move: home_move.Move | None
    losses: Losses | None
    """What a restore would lose. None if the present ledger is too damaged to tell."""


class Restored(msgspec.Struct, frozen=True):
    events: int
    kept: Path | None
    """Where the ledger that was replaced now is."""
    erased_again: int
    carried_over: bool
    """False if the replaced ledger was too damaged to tell its erasures, pauses and rules."""


class RestoreOutcome(NamedTuple):
    restored: Restored
    rehomed: home_move.HomeMoveResult | None
    stray_rules: list[str]
    """The rules that name folders which are not on this machine."""
    lacks_keys: bool


def back_up(store: Store, path: Path, *, force: bool) -> tuple[Path, int]:
    """Copy the ledger to a file, or into a folder. Return the file and its number of events."""
    if path.is_dir():
        path /= f"lorelog-{re.sub('[-:]', '', times.iso(now())[:19])}.db"
    require_outside(store.paths, path)
    if path.exists() and not (force and path.is_file()):
        raise LorelogError("exists", f"{path} exists.", "Choose another name, or add --force.")
    make_private_directory(path.resolve().parent)
    return path, backups.back_up(store.ledger.database, path.resolve(), _home())


def inspect(paths: Paths, file: Path, old_home: Path | None) -> BackupFile:
    """Count a backup's events and what it lacks, and see whether it was made in another home."""
    with backups.opened(file) as found:
        events, losses = backups.events_in(found), _losses(paths, found)
        old = well_formed(os.path.abspath(old_home)) if old_home else backups.home_of(found)
    move = home_move.Move(old, _home()) if old not in ("", "/", _home()) else None
    return BackupFile(file, events, old, move, losses)


def restore(paths: Paths, backup: BackupFile) -> RestoreOutcome:
    """Replace the ledger with a backup, and apply the backup's folders to this home directory."""
    restored = _replace_ledger(paths, backup.file)
    with Store(paths, Settings()) as store:  # Settings that do not load are no obstacle.
        store.index.refresh()
        rehomed = home_move.move_home(store, backup.move) if backup.move else None
        stray = [] if backup.home else home_move.rules_elsewhere(store, _home())
        lacks_keys = not paths.identity.exists() and bool(identity_file.device_names(store))
    return RestoreOutcome(restored, rehomed, stray, lacks_keys)


def _replace_ledger(paths: Paths, backup_file: Path) -> Restored:
    """Replace the ledger in one commit, so a crash leaves the old or the new, and keep a copy.

    A backup knows nothing of later erasures, rules and retractions. Without them it would bring
    erased text back, read private transcripts and share again, so they are carried over.
    """
    make_private_directory(paths.data)
    lock = FileLock(paths.write_lock)
    staging = replaced_ledgers.staging_file(paths)
    with backups.opened(backup_file) as backup, lock:
        backups.require_intact(backup)
        replaced_ledgers.delete_leftovers(paths)
        try:
            with closing(Database(staging)) as copy:
                backup.copy_to(copy)
                backups.forget_home(copy)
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


def _losses(paths: Paths, backup: Database) -> Losses | None:
    if not paths.ledger.exists():
        return Losses()
    lock = FileLock(paths.write_lock)
    with suppress(LorelogError), closing(Ledger(paths.ledger, lock, paths.ledger_key)) as current:
        return restore_survey.survey(current, backup)[1]
    return None


def _home() -> str:
    return well_formed(os.path.realpath(Path.home()))

"""Backs the ledger up to a file, and restores a backup that may come from another home."""

import os
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ledger import backup as backups
from ledger.database import Database
from ledger.errors import LorelogError
from ledger.event import now
from ledger.files import FileLock, make_private_directory
from ledger.store import Ledger
from lorelog.app import home_move, restore_backup
from lorelog.app.restore_survey import Losses, survey
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.memory.export_file import require_outside
from lorelog.store import Store, identity_file
from lorelog.text import times
from lorelog.text.jsonl import well_formed


class BackupFile(NamedTuple):
    file: Path
    events: int
    home: str
    """The home directory in which the backup was made, or an empty string if that is unknown."""
    move: home_move.Move | None
    losses: Losses | None
    """What a restore would lose. None if the present ledger is too damaged to tell."""


class RestoreOutcome(NamedTuple):
    restored: restore_backup.Restored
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
    restored = restore_backup.restore(paths, backup.file)
    with Store(paths, Settings()) as store:  # Settings that do not load are no obstacle.
        store.index.refresh()
        rehomed = home_move.move_home(store, backup.move) if backup.move else None
        stray = [] if backup.home else home_move.rules_elsewhere(store, _home())
        lacks_keys = not paths.identity.exists() and bool(identity_file.device_names(store))
    return RestoreOutcome(restored, rehomed, stray, lacks_keys)


def _losses(paths: Paths, backup: Database) -> Losses | None:
    if not paths.ledger.exists():
        return Losses()
    lock = FileLock(paths.write_lock)
    with suppress(LorelogError), closing(Ledger(paths.ledger, lock, paths.ledger_key)) as current:
        return survey(current, backup)[1]
    return None


def _home() -> str:
    return well_formed(os.path.realpath(Path.home()))

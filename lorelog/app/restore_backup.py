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
    AgentPaused,
    AgentResumed,
    Erased,
    ImportUndone,
    LinesWithheld,
    Paused,
    PoolBound,
    ProjectRuled,
    ProvidersForbidden,
    Resumed,
    ValueBanned,
    Withheld,
)
from ledger.store import Ledger
from lorelog.config.paths import Paths
from lorelog.erasure import replaced_ledgers
from lorelog.erasure.plan import plan_in
from lorelog.recall import vector_files
from lorelog.retention import pruned_captures
from projections.index import Index
from relay.client.chain import inherit_duties

_PRUNED_IN_A_COMMIT = 500
_CHOICES = (
    ImportUndone,
    Paused,
    Resumed,
    AgentPaused,
    AgentResumed,
    ProjectRuled,
    ProvidersForbidden,
    PoolBound,
    ValueBanned,
    Withheld,
    LinesWithheld,
)


class Restored(msgspec.Struct, frozen=True):
    events: int
    kept: Path | None
    """Where the ledger that was replaced now is."""
    erased_again: int
    carried_over: bool
    """False if the replaced ledger was too damaged to tell its erasures, pauses and rules."""


def restore(paths: Paths, backup_file: Path) -> Restored:
    """Restore the ledger from a backup in one commit, so a crash leaves the old or the new.

    A backup knows nothing of later erasures, pauses, rules and bindings. Without them it would
    bring erased text back, read private transcripts and share again, so they are carried over.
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
                carried_over = kept is None or _carry_over(kept, staged, paths)
                erased = _erase_again(staged, replaced_ledgers.erasures(paths, lock))
                with closing(Ledger(paths.ledger, lock, paths.ledger_key)) as ledger:
                    staged.database.copy_to(ledger.database)
                    ledger.database.empty_log()
                    with closing(Index(paths.index, ledger)) as index:
                        index.replace()
                    vector_files.delete_all(paths, ledger)
                    return Restored(ledger.head().position, kept, erased, carried_over)
        finally:
            database.delete(staging)


def _carry_over(kept: Path, staged: Ledger, paths: Paths) -> bool:
    """Copy the old ledger's privacy choices and erased source keys. False if it is unreadable."""
    try:
        with closing(Ledger(kept, staged.lock, paths.ledger_key)) as old:
            choices = list(old.read(kinds=[kind.KIND for kind in _CHOICES]))
            erasures = replaced_ledgers.erasures_in(old)
            erased = old.with_ids({id for erasure in erasures for id in erasure.ids})
            inherit_duties(old, staged, [e.id for e in erased if e.header.scope != DEVICE])
    except LorelogError:
        return False
    known = {event.id for event in staged.with_ids([event.id for event in choices])}
    staged.append(
        [
            *(
                Draft(event.body, event.header.scope, event.header.at, event.header.source)
                for event in choices
                if event.body is not None and event.id not in known
            ),
            *(Draft(Withheld(), source=e.header.source) for e in erased if e.header.source),
        ]
    )
    return True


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

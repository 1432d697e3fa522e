"""Keeps installs current across upgrades of lorelog."""

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.agents.registry import INSTALLABLE, installer_of
from lorelog.agents.setup import receipts
from lorelog.agents.setup.plan import FileChange
from lorelog.config.paths import Paths


class Update(msgspec.Struct, frozen=True):
    agent: str
    changes: list[FileChange] = []
    notes: list[str] = []
    error: dict[str, str] | None = None


def update_installs(paths: Paths, *, asked: bool, dry_run: bool = False) -> list[Update]:
    """Update outdated installs, and return those that changed or failed. One failure stops none.

    A project's files are changed only when the user has `asked`.
    """
    updates = []
    for install in receipts.load(paths.data).installs:
        if install.agent not in INSTALLABLE or not (asked or install.options.scope == "user"):
            continue
        try:
            plan = installer_of(install.agent).plan_update(paths, install.options, asked=asked)
            if plan and plan.changes:
                if not dry_run:
                    plan.apply()
                updates.append(Update(install.agent, plan.changes, plan.notes))
        except (LorelogError, OSError) as error:
            updates.append(Update(install.agent, error=explained(error).as_json()))
    return updates

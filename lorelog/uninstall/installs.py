"""Removes what runs lorelog on this data: agents' installs and the service manager's units."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import get_args

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.agents import launchers
from lorelog.agents.registry import AGENTS, INSTALLABLE, installer_of
from lorelog.agents.setup import receipts
from lorelog.agents.setup.installer import DEFAULTS
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plan import FileChange
from lorelog.agents.setup.receipts import Install
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.service import unit_files, units
from lorelog.service.unit_files import Role


class InstallRemoval(msgspec.Struct):
    changes: dict[str, list[FileChange]] = {}
    """The changes by agent. A change that several agents share is under the first."""
    units: list[Path] = []
    service: bool = False
    """Whether the service was running."""
    notes: list[str] = []
    errors: list[dict[str, str]] = []
    """The failures, each of which leaves something that may still run lorelog."""

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.units or self.service)


def remove(paths: Paths, *, dry_run: bool) -> InstallRemoval:
    """Disconnect the agents, remove the units and stop the service.

    A step that fails does not stop the others. Whatever serves another data directory is left.
    """
    removal = InstallRemoval(service=control.status(paths).running)
    _disconnect_agents(paths, removal, dry_run)
    for role, system in product(get_args(Role), (False, True)):
        with _noting_failure(removal):
            _remove_unit(paths, units.locate(role, system=system), removal, dry_run)
    if not dry_run:
        with _noting_failure(removal):
            launchers.remove_hook_script(paths)
            control.stop(paths)
            paths.socket.unlink(missing_ok=True)
    removal.notes = list(dict.fromkeys(removal.notes))
    return removal


def _disconnect_agents(paths: Paths, removal: InstallRemoval, dry_run: bool) -> None:
    ours, staying = _installs(paths, removal)
    seen = list[FileChange]()
    for agent, options in ours:
        with _noting_failure(removal):
            plan = installer_of(agent).plan_uninstall(paths, options, staying)
            if not dry_run:
                plan.apply()
            if new := [change for change in plan.changes if change not in seen]:
                removal.changes.setdefault(agent, []).extend(new)
                seen += new
            removal.notes += plan.notes


def _installs(
    paths: Paths, removal: InstallRemoval
) -> tuple[list[tuple[str, InstallOptions]], list[Install]]:
    """Return the installs that use this data directory, and those that use another.

    Receipts can be lost, so the usual places are looked at too. An install whose data directory
    is gone, as after a move, counts as ours.
    """
    listed = [(each.agent, each.options) for each in receipts.load(paths.data).installs]
    ours, staying = [], list[Install]()
    for agent, options in dict.fromkeys([*listed, *((name, DEFAULTS) for name in INSTALLABLE)]):
        if agent not in INSTALLABLE:
            continue
        try:
            data = installer_of(agent).data_served(paths, options)
        except (LorelogError, OSError):
            data = None  # If it is listed, its plan names the cause.
        if data and data != paths.data and os.path.isdir(data):
            staying += receipts.load(data).installs
            removal.notes.append(
                f"{AGENTS[agent]} uses other data, so it stays connected. For that, run: "
                + shlex.join(["lorelog", "--data-dir", str(data), "uninstall"])
            )
        elif data or (agent, options) in listed:
            ours.append((agent, options))
    return ours, staying


def _remove_unit(paths: Paths, unit: units.Unit, removal: InstallRemoval, dry_run: bool) -> None:
    if not (unit.path.is_file() and unit_files.serves(unit.path.read_bytes(), paths.data)):
        return
    units.installed(unit)  # It refuses one that has been edited.
    if not os.access(unit.path.parent, os.W_OK):
        raise LorelogError(
            "needs_root",
            f"You cannot remove {unit.path}.",
            "Run `lorelog serve uninstall --system` for its role, with sudo.",
        )
    if not dry_run and (outcome := units.uninstall(unit)).problem:
        commands = "; ".join(outcome.to_run)
        removal.notes.append(f"{outcome.problem} If that unit is still running: {commands}")
    removal.units.append(unit.path)


@contextmanager
def _noting_failure(removal: InstallRemoval) -> Iterator[None]:
    try:
        yield
    except (LorelogError, OSError) as failure:
        if (error := explained(failure).as_json()) not in removal.errors:
            removal.errors.append(error)

"""`lorelog uninstall`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from lorelog.agents.registry import AGENTS
from lorelog.cli.invocation import Invocation, invoked, yes_option
from lorelog.cli.output import note, say
from lorelog.config.paths import Paths
from lorelog.text.amounts import counted, size

if TYPE_CHECKING:
    from lorelog.uninstall.installs import InstallRemoval

_NAMED_STRANGERS = 5


class Purge(msgspec.Struct, frozen=True, kw_only=True):
    data_files: int
    bytes: int
    settings: list[Path]
    keyring: bool
    """Whether the system keyring holds this device's key."""
    left: list[Path]
    """What lies in the data directory and is not lorelog's."""
    warnings: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.data_files or self.settings)


@click.command()
@click.option("--purge", is_flag=True, help="Also delete your memories, settings and keys.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@yes_option
@invoked
def uninstall(cli: Invocation, purge: bool, dry_run: bool, yes: bool) -> int:
    """Take lorelog out of every agent, and stop its service. Your memories are kept.

    It shows what it will do, and asks. `lorelog init` connects the agents again.

    Example: lorelog uninstall --purge --dry-run
    """
    from lorelog.uninstall import installs, package, purge_data

    paths = cli.paths
    removal = installs.remove(paths, dry_run=True)
    doomed = _purge_of(paths) if purge else None
    plan = "\n\n".join([*_removal_plan(removal), *(_purge_plan(paths, doomed) if doomed else ())])
    destroys = bool(doomed and not doomed.is_empty)
    acts, purged = destroys or not removal.is_empty, False
    if not dry_run:
        if acts:
            question = "Delete all this for good?" if destroys else "Make these changes?"
            cli.confirm(f"{plan}\n", question, yes)
        removal = installs.remove(paths, dry_run=False)
        if purged := destroys and not removal.errors:  # Else the next hook would make it anew.
            removal.errors += purge_data.purge(paths)
    command = package.removal_command()

    def render(_: object) -> None:
        if dry_run or not acts:
            say(plan or "No agent is connected, and the service is not running.")
        for text in removal.notes:
            say(text)
        for error in removal.errors:
            note(f"Error: {error['message']} {error['hint']}")
        if dry_run:
            say("This was a dry run: nothing was changed.")
        elif removal.errors and not purged:
            say("The rest is disconnected, and no data was deleted. Mend that, and run this again.")
        else:
            _say_farewell(paths, removal, purged, purge, command)

    outcome = {"dry_run": dry_run, "purge": doomed, "purged": purged, "remove_package": command}
    cli.emit(msgspec.structs.asdict(removal) | outcome, render)
    return 1 if removal.errors else 0


def _purge_of(paths: Paths) -> Purge:
    from lorelog.uninstall import data_loss, files, purge_data

    warnings, found = data_loss.warnings(paths), files.find(paths)
    return Purge(
        data_files=len(found.data),
        bytes=found.size,
        settings=found.settings,
        keyring=purge_data.keyring_holder(paths) is not None,
        left=found.strangers,
        warnings=warnings,
    )


def _removal_plan(removal: "InstallRemoval") -> list[str]:
    from lorelog.agents.setup.plan import described

    sections = [f"{AGENTS[agent]}:\n{described(each)}" for agent, each in removal.changes.items()]
    steps = [f"Stop and remove the unit {unit}" for unit in removal.units]
    steps += ["Stop the service"] * removal.service
    return sections + ["\n".join(steps)] * bool(steps)


def _purge_plan(paths: Paths, purge: Purge) -> list[str]:
    steps = [f"Delete {file}" for file in purge.settings]
    if purge.data_files:
        amount = f"{counted(purge.data_files, 'file')}, {size(purge.bytes)}"
        steps.append(f"Delete lorelog's data in {paths.data} ({amount})")
    if purge.keyring:
        steps.append("Delete this device's key from the system keyring")
    if purge.left:
        names = [str(path.relative_to(paths.data)) for path in purge.left[:_NAMED_STRANGERS]]
        more = len(purge.left) - len(names)
        listed = ", ".join(names) + (f" and {more:,} more" if more else "")
        steps.append(f"Leave in {paths.data} what lorelog did not make: {listed}")
    warnings = "\n".join(f"Warning: {text}" for text in purge.warnings)
    return [text for text in ("\n".join(steps), warnings) if text]


def _say_farewell(
    paths: Paths, removal: "InstallRemoval", purged: bool, asked_to_purge: bool, command: str
) -> None:
    if removal.changes:
        say("lorelog is out of your agents. Restart those that are open.")
    if purged:
        say("Its data and settings are deleted. Backups, exports and recovery kits are not.")
    elif paths.ledger.exists() and not asked_to_purge:
        say(f"Your memories are kept in {paths.data}. `lorelog uninstall --purge` deletes them.")
    say(f"To remove the program itself: {command}")

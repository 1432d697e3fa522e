"""`lorelog uninstall`."""

from typing import TYPE_CHECKING

import click
import msgspec

from lorelog.agents.registry import AGENTS
from lorelog.agents.setup.plan import describe_changes
from lorelog.cli.invocation import Command, Invocation, confirming, flag
from lorelog.cli.output import note, say
from lorelog.config.paths import Paths
from lorelog.text.amounts import counted, size

if TYPE_CHECKING:
    from lorelog.uninstall.installs import InstallRemoval
    from lorelog.uninstall.purge_data import Purge

_MOST_NAMED_FILES = 5


@click.command(cls=Command)
@flag("--purge", help="Also delete your memories, settings and keys.")
@flag("--dry-run", help="Only show what would change.")
@confirming
def uninstall(cli: Invocation, purge: bool, dry_run: bool) -> int:
    """Take lorelog out of every agent, and stop its service. Your memories are kept.

    It shows what it will do, and asks. `lorelog init` connects the agents again.

    Example: lorelog uninstall --purge --dry-run
    """
    from lorelog.uninstall import installs, package, purge_data

    paths = cli.paths
    removal = installs.remove(paths, dry_run=True)
    to_purge = purge_data.plan(paths) if purge else None
    plan = "\n\n".join(
        [*_removal_plan(removal), *(_purge_plan(paths, to_purge) if to_purge else ())]
    )
    destroys = bool(to_purge and not to_purge.is_empty)
    acts, purged = destroys or not removal.is_empty, False
    if not dry_run:
        if acts:
            question = "Delete all this for good?" if destroys else "Make these changes?"
            cli.confirm(f"{plan}\n", question)
        removal = installs.remove(paths, dry_run=False)
        if purged := destroys and not removal.errors:  # Else the next hook would make it anew.
            removal.errors += purge_data.purge(paths)
    command = package.removal_command()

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
        _print_outcome(paths, removal, purged, purge, command)
    outcome = {"dry_run": dry_run, "purge": to_purge, "purged": purged, "remove_package": command}
    cli.emit(msgspec.structs.asdict(removal) | outcome)
    return 1 if removal.errors else 0


def _removal_plan(removal: "InstallRemoval") -> list[str]:
    sections = [
        f"{AGENTS[agent]}:\n{describe_changes(each)}" for agent, each in removal.changes.items()
    ]
    steps = [f"Stop and remove the unit {unit}" for unit in removal.units]
    steps += ["Stop the service"] * removal.service
    return sections + ["\n".join(steps)] * bool(steps)


def _purge_plan(paths: Paths, purge: "Purge") -> list[str]:
    steps = [f"Delete {file}" for file in purge.settings]
    if purge.data_files:
        amount = f"{counted(purge.data_files, 'file')}, {size(purge.bytes)}"
        steps.append(f"Delete lorelog's data in {paths.data} ({amount})")
    if purge.keyring:
        steps.append("Delete this device's key from the system keyring")
    if purge.left:
        names = [str(path.relative_to(paths.data)) for path in purge.left[:_MOST_NAMED_FILES]]
        more = len(purge.left) - len(names)
        listed = ", ".join(names) + (f" and {more:,} more" if more else "")
        steps.append(f"Leave in {paths.data} what lorelog did not make: {listed}")
    warnings = "\n".join(f"Warning: {text}" for text in purge.warnings)
    return [text for text in ("\n".join(steps), warnings) if text]


def _print_outcome(
    paths: Paths, removal: "InstallRemoval", purged: bool, asked_to_purge: bool, command: str
) -> None:
    if removal.changes:
        say("lorelog is out of your agents. Restart those that are open.")
    if purged:
        say("Its data and settings are deleted. Backups, exports and recovery kits are not.")
    elif paths.ledger.exists() and not asked_to_purge:
        say(f"Your memories are kept in {paths.data}. `lorelog uninstall --purge` deletes them.")
    say(f"To remove the program itself: {command}")

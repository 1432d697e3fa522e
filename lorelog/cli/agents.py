"""`lorelog agents`."""

import click

from lorelog.agents.install_updates import Update, update_installs
from lorelog.agents.registry import AGENTS
from lorelog.agents.setup.plan import describe_changes
from lorelog.cli.invocation import Invocation, RunnableGroup, confirming, flag
from lorelog.cli.output import say, table
from lorelog.health.agents import AgentStatus, is_connected, statuses
from lorelog.text.amounts import counted


@click.group(cls=RunnableGroup, invoke_without_command=True)
def agents(cli: Invocation) -> None:
    """Show which agents are here, connected, current and recorded. It changes nothing.

    Example: lorelog agents
    """
    found = statuses(cli.store)
    rows = [
        (each.name, "yes" if each.found else "no", each.standing, _capture(each), each.sessions)
        for each in found
    ]
    table(("Agent", "Here", "Install", "Capture", "Sessions"), rows)
    for each in found:
        if each.found or is_connected(each.checks):
            for fix in dict.fromkeys(check.fix for check in each.checks if check.fix):
                say(f"{each.name}: {fix}")
    cli.emit({"agents": found})


@agents.command()
@flag("--dry-run", help="Only show what would change.")
@confirming
def update(cli: Invocation, dry_run: bool) -> int:
    """Bring outdated hooks, servers and skills up to date, in every scope. It adds none.

    Example: lorelog agents update --dry-run
    """
    updates = update_installs(cli.paths, asked=True, dry_run=True)
    said = _describe(updates)
    if not dry_run and any(update.changes for update in updates):
        cli.confirm(said, "Make these changes?", default=True)
        updates = update_installs(cli.paths, asked=True)
        said = "\n".join(["Updated.", *dict.fromkeys(_remarks(updates))])
    cli.emit({"dry_run": dry_run, "updates": updates}, said)
    return 1 if any(update.error for update in updates) else 0


def _describe(updates: list[Update]) -> str:
    lines = [f"{AGENTS[u.agent]}:\n{describe_changes(u.changes)}" for u in updates if u.changes]
    lines += _remarks(updates)
    return "\n".join(lines) or "Nothing needs to change. `lorelog agents` shows what is missing."


def _remarks(updates: list[Update]) -> list[str]:
    errors = [f"{AGENTS[u.agent]}: {u.error['message']}" for u in updates if u.error]
    return errors + [text for update in updates for text in update.notes]


def _capture(status: AgentStatus) -> str:
    state = "paused" if status.paused else "on" if status.capturing else "off"
    paused = len(status.paused_sessions)
    return f"{state}; {counted(paused, 'session')} paused" if paused else state

"""`lorelog AGENT install` and `lorelog AGENT uninstall`."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from lorelog.agents.registry import AGENTS, installer_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plan import FileChange, InstallPlan
from lorelog.cli.invocation import FILE, Command, Invocation, confirming


class InstallResult(msgspec.Struct, frozen=True):
    agent: str
    dry_run: bool
    changes: list[FileChange]
    notes: list[str]


def install_command(agent: str) -> click.Command:
    installer, title = installer_of(agent), AGENTS[agent]

    @confirming
    def install(cli: Invocation, dry_run: bool, **choices: Any) -> None:
        plan = installer.plan_install(cli.paths, _install_options(**choices))
        done = f"lorelog is installed in {title}. Sessions that start from now on use it."
        _apply_and_report(cli, plan, InstallResult(agent, dry_run, plan.changes, plan.notes), done)

    summary = f"""Add lorelog's hooks, MCP server and skills to {title}.

    Your other settings stay as they are, and a second run changes nothing.

    Example: lorelog {agent} install --dry-run
    """
    trust = click.Option(["--no-trust-tools"], is_flag=True, help="Do not approve our tools.")
    return _command(install, summary, [*_options(installer), trust])


def uninstall_command(agent: str) -> click.Command:
    installer, title = installer_of(agent), AGENTS[agent]

    @confirming
    def uninstall(cli: Invocation, dry_run: bool, **choices: Any) -> None:
        plan = installer.plan_uninstall(cli.paths, _install_options(**choices))
        done = f"lorelog is removed from {title}. Your memories are kept."
        _apply_and_report(cli, plan, InstallResult(agent, dry_run, plan.changes, plan.notes), done)

    scope = "project" if "project" in installer.scopes else "user"
    summary = f"""Take lorelog out of {title}'s settings. Your memories are kept.

    Name the scope that you installed in.

    Example: lorelog {agent} uninstall --scope {scope}
    """
    return _command(uninstall, summary, _options(installer))


def _apply_and_report(
    cli: Invocation, plan: InstallPlan, outcome: InstallResult, done: str
) -> None:
    acts = bool(plan.changes) and not outcome.dry_run
    if acts:
        cli.confirm(plan.describe(), "Make these changes?", default=True)
    if not outcome.dry_run:
        plan.apply()
    lines = [done if acts else plan.describe(), *plan.notes]
    if outcome.dry_run:
        lines.append("This was a dry run: nothing was changed.")
    cli.emit(outcome, "\n".join(lines))


def _command(run: Callable[..., object], summary: str, own: list[click.Option]) -> click.Command:
    dry_run = click.Option(
        ["--dry-run", "--print-only"], is_flag=True, help="Only show what would change."
    )
    return click.command(cls=Command, help=summary, params=[*own, dry_run])(run)


def _options(installer: Installer) -> list[click.Option]:
    own = []
    if installer.takes_settings:
        summary = "A file for the hooks, in place of the scope's own."
        own.append(click.Option(["--settings"], type=FILE, help=summary))
    if installer.home_option:
        moved = f"${installer.home_variable}/{installer.below_variable}".rstrip("/")
        summary = f"The agent's folder. [default: {moved}, or ~/{installer.usual_home}]"
        own.append(click.Option([installer.home_option, "agent_home"], type=FILE, help=summary))
    return [
        click.Option(
            ["--scope"],
            type=click.Choice(installer.scopes),
            default="user",
            help="For all your projects, or for one.",
        ),
        click.Option(["--project-dir"], type=FILE, help="That project. [default: this directory]"),
        *own,
        click.Option(["--skills-dir"], type=FILE, help="Another folder of skills."),
        click.Option(["--no-skill"], is_flag=True, help="Leave the skills alone."),
    ]


def _install_options(no_skill: bool, no_trust_tools: bool = False, **places: Any) -> InstallOptions:
    return InstallOptions(skill=not no_skill, trust_tools=not no_trust_tools, **places)

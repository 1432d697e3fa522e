"""`lorelog claude …`, and the same for each other agent."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ledger.errors import LorelogError
from lorelog import hook
from lorelog.agents.homes import HOMES
from lorelog.agents.launchers import hook_arguments
from lorelog.agents.registry import AGENTS, INSTALLABLE, installer_of
from lorelog.agents.setup.installer import Installer
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plan import InstallPlan
from lorelog.cli.invocation import FILE, Command, Invocation, confirming, flag
from lorelog.cli.output import exit_status, note, print_intake, say
from lorelog.text import times

dry_run_option = flag("--dry-run", "--print-only", help="Only show what would change.")


def agent_group(agent: str) -> click.Group:
    if agent not in INSTALLABLE:
        summary = f"Read {AGENTS[agent]}'s history.\n\nExample: lorelog {agent} import"
        return click.Group(agent, [_import_command(agent)], help=summary)
    makers = (_install_command, _uninstall_command, _import_command, _hook_command)
    summary = f"Connect {AGENTS[agent]}, and read its history.\n\nExample: lorelog {agent} install"
    return click.Group(agent, [make(agent) for make in makers], help=summary)


def _import_command(agent: str) -> click.Command:
    has_memories = agent in ("claude", "codex")
    pointer = f"For the memories that it keeps itself, run `lorelog import {agent}`." * has_memories
    summary = f"""Read {AGENTS[agent]}'s past sessions: all, or these files and folders.

    Importing again adds only what is new. {pointer}

    Example: lorelog {agent} import --since 90d
    """

    @click.command("import", cls=Command, help=summary)
    @click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
    @click.option("--since", metavar="WHEN", help="Only sessions changed since: a date, or 30d.")
    @click.option("--sessions-dir", "folders", type=FILE, multiple=True, help="The same as a PATH.")
    # A script may ask for archived sessions, which are among the usual ones.
    @click.option("--archived", is_flag=True, expose_value=False, hidden=True)
    def import_history(
        cli: Invocation, paths: tuple[Path, ...], folders: tuple[Path, ...], since: str | None
    ) -> int:
        from lorelog.app.ingest import IngestResult
        from lorelog.capture import transcript_discovery
        from lorelog.cli.capture import run_import

        result = IngestResult()
        places = (paths + folders) or transcript_discovery.history_paths(agent)
        found = transcript_discovery.transcripts_in(
            places, agent, result, times.parse_option(since)
        )
        cli.emit(run_import(cli, found, result), print_intake)
        if pointer:
            note(pointer)
        return exit_status(result)

    return import_history


def _hook_command(agent: str) -> click.Command:
    summary = f"""Handle one hook event from standard input. It always exits 0.

    `install` sets up a faster command that does the same.

    Example: lorelog {agent} hook < event.json
    """
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}

    @click.command("hook", cls=Command, help=summary, context_settings=lenient)
    def handle(cli: Invocation) -> None:
        with suppress(LorelogError):  # Broken settings may hide where the data is.
            hook.main(hook_arguments(cli.paths, agent))

    return handle


def _install_command(agent: str) -> click.Command:
    installer, title = installer_of(agent), AGENTS[agent]
    summary = f"""Add lorelog's hooks, MCP server and skills to {title}.

    Your other settings stay as they are, and a second run changes nothing.

    Example: lorelog {agent} install --dry-run
    """

    @click.command(cls=Command, help=summary, params=_place_options(installer))
    @flag("--no-trust-tools", help="Do not approve our tools.")
    @dry_run_option
    @confirming
    def install(
        cli: Invocation, dry_run: bool, no_skill: bool, no_trust_tools: bool, **places: Any
    ) -> None:
        options = InstallOptions(skill=not no_skill, trust_tools=not no_trust_tools, **places)
        done = f"lorelog is installed in {title}. Sessions that start from now on use it."
        _apply(cli, agent, installer.plan_install(cli.paths, options), done, dry_run=dry_run)

    return install


def _uninstall_command(agent: str) -> click.Command:
    installer, title = installer_of(agent), AGENTS[agent]
    scope = "project" if "project" in installer.scopes else "user"
    summary = f"""Take lorelog out of {title}'s settings. Your memories are kept.

    Name the scope that you installed in.

    Example: lorelog {agent} uninstall --scope {scope}
    """

    @click.command(cls=Command, help=summary, params=_place_options(installer))
    @dry_run_option
    @confirming
    def uninstall(cli: Invocation, dry_run: bool, no_skill: bool, **places: Any) -> None:
        plan = installer.plan_uninstall(cli.paths, InstallOptions(skill=not no_skill, **places))
        done = f"lorelog is removed from {title}. Your memories are kept."
        _apply(cli, agent, plan, done, dry_run=dry_run)

    return uninstall


def _apply(cli: Invocation, agent: str, plan: InstallPlan, done: str, *, dry_run: bool) -> None:
    acts = bool(plan.changes) and not dry_run
    if acts:
        cli.confirm(plan.describe(), "Make these changes?", default=True)
    if not dry_run:
        plan.apply()
    say("\n".join([done if acts else plan.describe(), *plan.notes]))
    if dry_run:
        say("This was a dry run: nothing was changed.")
    cli.emit({"agent": agent, "dry_run": dry_run, "changes": plan.changes, "notes": plan.notes})


def _place_options(installer: Installer) -> list[click.Option]:
    scopes, summary = click.Choice(installer.scopes), "For all your projects, or for one."
    options = [
        click.Option(["--scope"], type=scopes, default="user", help=summary),
        click.Option(["--project-dir"], type=FILE, help="That project. [default: this directory]"),
    ]
    if installer.takes_settings:
        summary = "A file for the hooks, in place of the scope's own."
        options.append(click.Option(["--settings"], type=FILE, help=summary))
    if installer.home_option:
        home = HOMES[installer.agent]
        moved = f"${home.variable}/{home.below_variable}".rstrip("/")
        summary = f"The agent's folder. [default: {moved}, or ~/{home.usual}]"
        options.append(click.Option([installer.home_option, "agent_home"], type=FILE, help=summary))
    options.append(click.Option(["--skills-dir"], type=FILE, help="Another folder of skills."))
    options.append(click.Option(["--no-skill"], is_flag=True, help="Leave the skills alone."))
    return options

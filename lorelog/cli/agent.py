"""`lorelog claude …` and `lorelog codex …`."""

import os
from pathlib import Path

import click

from lorelog import hook, times
from lorelog.agents.table import AGENTS, format_of
from lorelog.cli.install import install_command, uninstall_command
from lorelog.cli.invocation import FILE, Invocation, invoked
from lorelog.launchers import hook_arguments


def agent_group(agent: str) -> click.Group:
    makers = (install_command, uninstall_command, _import_command, _hook_command)
    summary = f"Connect {AGENTS[agent]}, and read its history."
    return click.Group(agent, [make(agent) for make in makers], help=summary)


def _import_command(agent: str) -> click.Command:
    @click.command(
        "import",
        help=f"""Read {AGENTS[agent]}'s past sessions: all, or these files and folders.

        Importing again adds only what is new.

        Example: lorelog {agent} import --since 90d
        """,
    )
    @click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
    @click.option("--since", metavar="WHEN", help="Only files changed since: a date, or 30d.")
    @invoked
    def import_history(cli: Invocation, paths: tuple[Path, ...], since: str | None) -> None:
        from lorelog.capture import history
        from lorelog.capture.intake import Intake
        from lorelog.cli.capture import print_intake, run_import

        result = Intake()
        usual = [folder for folder in format_of(agent).history(os.environ) if folder.is_dir()]
        found = history.transcripts_in(paths or usual, agent, result, times.parse_option(since))
        cli.emit(run_import(cli, found, result), print_intake)

    return import_history


def _hook_command(agent: str) -> click.Command:
    @click.command(
        "hook",
        help="""Handle one hook event from standard input. It always exits 0.

        `install` sets up a faster command that does the same.
        """,
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )
    @invoked
    def handle(cli: Invocation) -> None:
        hook.main(hook_arguments(cli.paths, agent))

    return handle

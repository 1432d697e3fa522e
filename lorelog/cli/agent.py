"""`lorelog claude …`, and the same for each other agent."""

from contextlib import suppress
from pathlib import Path

import click

from ledger.errors import LorelogError
from lorelog import hook
from lorelog.agents.launchers import hook_arguments
from lorelog.agents.registry import AGENTS, INSTALLABLE
from lorelog.cli.install import install_command, uninstall_command
from lorelog.cli.invocation import FILE, Command, Invocation
from lorelog.text import times


def agent_group(agent: str) -> click.Group:
    if agent not in INSTALLABLE:
        summary = f"Read {AGENTS[agent]}'s history.\n\nExample: lorelog {agent} import"
        return click.Group(agent, [_import_command(agent)], help=summary)
    makers = (install_command, uninstall_command, _import_command, _hook_command)
    summary = f"Connect {AGENTS[agent]}, and read its history.\n\nExample: lorelog {agent} install"
    return click.Group(agent, [make(agent) for make in makers], help=summary)


def _import_command(agent: str) -> click.Command:
    has_memories = agent in ("claude", "codex")
    pointer = f"For the memories that it keeps itself, run `lorelog import {agent}`." * has_memories

    @click.command(
        "import",
        cls=Command,
        help=f"""Read {AGENTS[agent]}'s past sessions: all, or these files and folders.

        Importing again adds only what is new. {pointer}

        Example: lorelog {agent} import --since 90d
        """,
    )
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
        from lorelog.cli.output import exit_status, note, print_intake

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
    @click.command(
        "hook",
        cls=Command,
        help=f"""Handle one hook event from standard input. It always exits 0.

        `install` sets up a faster command that does the same.

        Example: lorelog {agent} hook < event.json
        """,
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )
    def handle(cli: Invocation) -> None:
        with suppress(LorelogError):  # Broken settings may hide where the data is.
            hook.main(hook_arguments(cli.paths, agent))

    return handle

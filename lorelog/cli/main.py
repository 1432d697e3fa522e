"""The `lorelog` command: finds the subcommand, and turns every failure into one clear message."""

import importlib
import io
import os
import sys
from itertools import chain, pairwise
from typing import NoReturn

import click

from ledger.errors import LorelogError, explained
from lorelog import __version__
from lorelog.agents.registry import AGENT_NAMES
from lorelog.cli.help_text import suggestion, tidied, write_sections
from lorelog.cli.invocation import path_options
from lorelog.cli.output import print_json
from lorelog.text.terminal import printable

SECTIONS = {
    "Setting up": ("init", "demo", "status", "doctor", "ui", "agents", "completion", "uninstall"),
    "Every day": ("search", "remember", "forget", "review", "report"),
    "Looking closer": ("recall", "session", "knowledge"),
    "What is recorded": (
        *("project", "pause", "resume", "capture", "sweep"),
        *("extract", "repair", "consolidate", "rules"),
    ),
    "Your data": ("export", "import", "erase", "ledger", "rebuild"),
    "Devices and teams": ("identity", "device", "sync", "pool", "member"),
    "Running it": ("config", "serve", "mcp", "relay"),
}
"""The commands other than the agents', under the headings that `help all` gives them."""

_IN_ANOTHER_MODULE = {
    "status": "health",
    "doctor": "health",
    "forget": "remember",
    "pause": "pausing",
    "resume": "pausing",
    "repair": "extract",
    "export": "transfer",
    "import": "transfer",
    "rebuild": "ledger",
    "mcp": "serve",
}
COMMANDS = {name: _IN_ANOTHER_MODULE.get(name, name) for name in chain(*SECTIONS.values())}
"""Each command's module. It is imported only when the command runs, so a search starts quickly."""

USUAL = {
    "init": "Connect your agents, and learn from their history.",
    "search": "Search memories, past sessions and knowledge.",
    "remember": "Save a rule or a fact for your agents.",
    "forget": "Drop a memory, by its ID or its words.",
    "review": "Keep, edit, drop or pin what was learned.",
    "report": "See what this week taught, and what it cost.",
    "ui": "Open your memory in a browser.",
    "pause": "Stop recording this project, until `resume`.",
    "config": "See and change the settings.",
    "doctor": "Check that everything works.",
}
"""The commands that `--help` lists. Their summaries stand here, so that it loads none of them."""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS, *AGENT_NAMES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in AGENT_NAMES:
            from lorelog.cli.agent import agent_group

            return tidied(agent_group(cmd_name))
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"lorelog.cli.{COMMANDS[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return tidied(next(command for command in commands if command.name == cmd_name))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help":
            if args[1:] in ([], ["all"]) and not ctx.resilient_parsing:
                ctx.meta["all_commands"] = bool(args[1:])
                click.echo(ctx.get_help())
                ctx.exit()
            args = [*args[1:], "--help"]
        if not (ctx.resilient_parsing or args[0][:1] == "-" or args[0] in self.list_commands(ctx)):
            ctx.fail(f"No such command {printable(args[0])!r}.{suggestion(self, ctx, args[0])}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if ctx.meta.get("all_commands"):
            write_sections(self, ctx, formatter, {**SECTIONS, "Agents": AGENT_NAMES})
            return
        with formatter.section("Commands"):
            formatter.write_dl([*USUAL.items(), ("help all", "List every command, such as sync.")])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="lorelog %(version)s")
def lorelog() -> None:
    """Memory for coding agents: what one learns, the next one knows.

    Example: lorelog search redis
    """


lorelog.params += path_options(hidden=False)


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The matrices are small; idle threads spin.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:]
    status = run(arguments)
    is_hook = any(pair[0] in AGENT_NAMES and pair[1] == "hook" for pair in pairwise(arguments[:6]))
    sys.exit(0 if is_hook and status == 2 else status)  # Status 2 would block the prompt.


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    as_json = "--json" in options
    try:
        status = lorelog.main(arguments, "lorelog", standalone_mode=False)
    except click.ClickException as error:
        if as_json:
            _report(LorelogError("usage", error.format_message(), "Add --help."), as_json)
        else:
            error.show()
        return error.exit_code
    except click.Abort:
        _report(LorelogError("interrupted", "Interrupted.", "What was finished is kept."), as_json)
        return 1
    except Exception as error:
        if os.environ.get("LORELOG_DEBUG"):
            raise
        _report(explained(error), as_json)
        return 1
    return status or 0


def _report(error: LorelogError, as_json: bool) -> None:
    message, hint = printable(error.message), printable(error.hint)
    if as_json:
        print_json({"error": LorelogError(error.code, message, hint).as_json()})
    else:
        click.echo(f"Error: {message}\n{hint}".rstrip(), err=True)

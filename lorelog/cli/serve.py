"""`lorelog serve` and `lorelog mcp`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.cli.invocation import Command, Group, Invocation, confirming, flag
from lorelog.cli.output import say
from lorelog.cli.serve_remote import RemoteOptions, options_for, remote
from lorelog.client import control

if TYPE_CHECKING:
    from lorelog.service.unit_files import Role
    from lorelog.service.units import Unit, UnitResult

_NAMES = {"remote": "the relay", "local": "this machine's memory service"}

_role = click.argument("role", type=click.Choice(list(_NAMES)), default="remote")
_system = flag("--system", help="The machine's unit, not your login's.")
_dry_run = flag("--dry-run", help="Show the plan and change nothing.")


@click.group(cls=Group, commands=[remote])
def serve() -> None:
    """Run or stop the service. Hooks start it when they need it.

    Example: lorelog serve stop
    """


@serve.command()
@flag("--exit-when-idle", help="Stop after `service.idle_seconds` without a hook.")
def local(cli: Invocation, exit_when_idle: bool) -> None:
    """Run the service in the foreground.

    Example: lorelog serve local --exit-when-idle
    """
    from lorelog.cli import service_entry

    service_entry.serve(cli.paths, exit_when_idle=exit_when_idle)


@serve.command()
def stop(cli: Invocation) -> None:
    """Stop the service. The next hook starts it again.

    Example: lorelog serve stop
    """
    stopped = control.stop(cli.paths)
    cli.emit({"stopped": stopped}, "Stopped." if stopped else "It was not running.")


@serve.command()
@_role
@_system
@click.option("--user", metavar="NAME", help="Whom a --system unit runs as. Never root.")
@_dry_run
@confirming
def install(
    cli: Invocation,
    role: "Role",
    system: bool,
    user: str | None,
    dry_run: bool,
    given: RemoteOptions,
) -> None:
    """Have systemd or launchd keep the relay, or the memory service, running.

    `remote`, the default, is the relay that devices sync through; it takes the options of
    `serve remote`. `local` is this machine's memory service, which hooks otherwise start.

    Example: lorelog serve install remote --listen 127.0.0.1:7792
    """
    from lorelog.service import units

    if user and not system:
        raise click.UsageError("--user needs --system.")
    options = _checked_options(cli, role, given)
    account = units.system_user(user, cli.paths) if system else None
    unit = units.locate(role, system=system)
    job = units.job_for(role, cli.paths, options, account)
    verb = "Replace" if units.would_replace(unit, job) else "Write"
    content = unit.render(job).decode()
    steps = ["Stop the service if a hook has started it."] if role == "local" else []
    steps += [f"Run: {shlex.join(command)}" for command in unit.start]
    plan = "\n".join([f"{verb} {unit.path}, for {_NAMES[role]}:\n", content, *steps])
    result = {"role": role, "path": unit.path, "command": job.command, "content": content}
    if dry_run:
        cli.emit(result | {"written": False, "started": False}, plan)
        return
    _require_rights(unit, system)
    cli.confirm(plan, "Install it?")
    outcome = units.install(unit, job, cli.paths)
    say(f"Wrote {unit.path}.")
    _print_manual_steps(outcome, "It was not started.")
    say(f"To see whether it is running: {shlex.join(unit.status)}\n{unit.advice}".rstrip())
    done = {"written": True, "started": not outcome.problem, "advice": unit.advice}
    cli.emit(result | done | {"problem": outcome.problem, "to_run": outcome.to_run})


# Whatever options `serve remote` has, `serve install` takes too and passes on.
_own = {parameter.name for parameter in install.params}
install.params[1:1] = [option for option in remote.params if option.name not in _own]


@serve.command()
@_role
@_system
@_dry_run
@confirming
def uninstall(cli: Invocation, role: "Role", system: bool, dry_run: bool) -> None:
    """Stop and remove a unit that `serve install` wrote. No data is removed.

    `remote`, the default, is the relay; `local` is this machine's memory service.

    Example: lorelog serve uninstall local
    """
    from lorelog.service import units

    unit = units.locate(role, system=system)
    result = {"role": role, "path": unit.path, "removed": False}
    if units.installed(unit) is None:
        cli.emit(result, f"There is no unit for {_NAMES[role]} at {unit.path}.")
        return
    plan = f"Run: {shlex.join(unit.stop)}\nRemove {unit.path}, the unit for {_NAMES[role]}."
    if dry_run:
        cli.emit(result, plan)
        return
    _require_rights(unit, system)
    cli.confirm(plan, "Remove it?")
    outcome = units.uninstall(unit)
    say(f"Removed {unit.path}.")
    _print_manual_steps(outcome, "It may still be running.")
    done = {"removed": True, "problem": outcome.problem, "to_run": outcome.to_run}
    cli.emit(result | done)


@click.command(cls=Command)
@click.option(
    "--mode",
    type=click.Choice(["memory", "consolidator"], case_sensitive=False),
    default="memory",
    show_default=False,
    help="`consolidator` serves only the tools for tidying.",
)
def mcp(cli: Invocation, mode: str) -> None:
    """Serve the memory tools over MCP on standard input and output.

    Example: lorelog mcp --mode consolidator
    """
    from lorelog.mcp import server

    if mode == "consolidator":
        from lorelog.mcp import consolidator

        server.serve(cli.paths, consolidator.TOOLS, consolidator.INSTRUCTIONS)
    else:
        server.serve(cli.paths)


def _checked_options(cli: Invocation, role: "Role", given: RemoteOptions) -> list[str]:
    """Check the relay's options, and return them as arguments that work from any directory."""
    if given.catch_up:
        raise click.UsageError("A unit would catch up at every start. Use `relay catch-up on`.")
    if given.database:
        given = given._replace(database=_without_password(given.database))
    words: list[str] = []
    for name, value in given._asdict().items():
        if isinstance(value, Path):
            value = expanded(value).absolute()  # Unresolved: renewals move the link.
            value.stat()
        if value not in (None, False):
            words += [f"--{name.replace('_', '-')}", str(value)]
    if role == "remote":
        _require_startable(cli, given)
    elif words:
        raise click.UsageError(f"{words[0]} is an option of the relay, not of `local`.")
    return words


def _without_password(database: str) -> str:
    from relay.server.location import locate

    if isinstance(location := locate(database), Path):
        return str(location)
    if location.has_password:
        raise LorelogError(
            "password_in_url",
            "A password in --database would stand in the unit, and show in `ps`.",
            "Put the URL in a private file, and name that as `remote_database_file`.",
        )
    return location.secret


def _require_startable(cli: Invocation, given: RemoteOptions) -> None:
    """Raise if the relay could not start. Otherwise its unit would restart for ever."""
    from lorelog.config.loading import load
    from lorelog.sync.served_relay import configured_database
    from relay.server.database import require_driver
    from relay.server.location import locate
    from relay.server.options import require_privacy

    settings = load(cli.paths.config_file, {})  # A unit has none of this shell's variables.
    named = given.database
    database = locate(named) if named else configured_database(cli.paths, settings)
    require_driver(database)
    require_privacy(options_for(settings, database, given))


def _require_rights(unit: "Unit", system: bool) -> None:
    if system and not os.access(unit.path.parent, os.W_OK):
        raise LorelogError(
            "needs_root",
            f"You cannot change {unit.path.parent}.",
            "Run it with sudo, naming --data-dir and --config, or leave out --system.",
        )


def _print_manual_steps(outcome: "UnitResult", consequence: str) -> None:
    if outcome.problem:
        say(f"{consequence} {outcome.problem}\nWhere the service manager is running, run:")
        for command in outcome.to_run:
            say(f"  {command}")

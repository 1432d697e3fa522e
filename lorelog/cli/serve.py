"""`lorelog serve` and `lorelog mcp`."""

import click

from lorelog.cli.invocation import Command, Group, Invocation, flag
from lorelog.cli.serve_remote import remote
from lorelog.cli.serve_units import install, uninstall
from lorelog.client import control


@click.group(cls=Group, commands=[remote, install, uninstall])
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

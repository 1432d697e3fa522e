"""Options that say which projects and which times a command is about."""

from collections.abc import Callable
from typing import Any

import click

from ledger.errors import LorelogError
from lorelog.capture.sites import Site, site_at, site_named
from lorelog.cli.invocation import Function, Invocation

LIMIT = click.IntRange(1, 100_000)
OFFSET = click.IntRange(0, 1 << 40)

project_option = click.option(
    "--project", metavar="PROJECT", help="An ID, a name or a directory. [default: this directory's]"
)


class Options:
    """Several click options as one decorator."""

    def __init__(self, *decorators: Callable[[Any], Any]) -> None:
        self._decorators = decorators

    def __call__(self, function: Function) -> Function:
        for decorator in reversed(self._decorators):
            function = decorator(function)
        return function


projects_options = Options(
    project_option, click.option("--all-projects", is_flag=True, help="Every project.")
)
time_options = Options(
    click.option("--since", metavar="WHEN", help="A date, a time, or an age such as 7d."),
    click.option("--until", metavar="WHEN", help="Only what came before this."),
)
period_options = Options(time_options, click.option("--agent", help="Only from this agent."))


def site(cli: Invocation, project: str | None) -> Site:
    if project is not None:
        return site_named(cli.store.index, cli.settings, project)
    try:
        return site_at(cli.store.index, cli.settings, cli.directory)
    except FileNotFoundError:
        raise LorelogError(
            "not_found", "The current directory no longer exists.", "Change to one that does."
        ) from None


def visible(cli: Invocation, project: str | None, all_projects: bool) -> tuple[str, ...] | None:
    """The IDs to filter by, or None for all."""
    if project and all_projects:
        raise click.UsageError("Give --project or --all-projects, not both.")
    return None if all_projects else site(cli, project).visible

"""Options that say which projects and which times a command is about."""

from collections.abc import Callable
from typing import Any

import click

from lorelog.cli.invocation import Function, Invocation
from lorelog.policy.project_context import ProjectContext, context_chosen

LIMIT = click.IntRange(1, 100_000)
OFFSET = click.IntRange(0, 1 << 40)

project_option = click.option(
    "--project", metavar="PROJECT", help="An ID, a name or a directory. [default: this directory's]"
)


class OptionGroup:
    """Several click options as one decorator."""

    def __init__(self, *decorators: Callable[[Any], Any]) -> None:
        self._decorators = decorators

    def __call__(self, function: Function) -> Function:
        for decorator in reversed(self._decorators):
            function = decorator(function)
        return function


projects_options = OptionGroup(
    project_option, click.option("--all-projects", is_flag=True, help="Every project.")
)
time_options = OptionGroup(
    click.option("--since", metavar="WHEN", help="A date, a time, or an age such as 7d."),
    click.option("--until", metavar="WHEN", help="Only what came before this."),
)
period_options = OptionGroup(time_options, click.option("--agent", help="Only from this agent."))


def context(cli: Invocation, project: str | None) -> ProjectContext:
    return context_chosen(cli.store.index, cli.settings, project)


def visible(cli: Invocation, project: str | None, all_projects: bool) -> tuple[str, ...] | None:
    """The IDs to filter by, or None for all."""
    require_one_scope(project, all_projects)
    return None if all_projects else context(cli, project).visible


def require_one_scope(project: str | None, all_projects: bool) -> None:
    if project and all_projects:
        raise click.UsageError("Give --project or --all-projects, not both.")

"""Options that say which projects and which times a command is about."""

from collections.abc import Callable
from typing import Any, NamedTuple

import click

from lorelog.cli.invocation import Function, Invocation, flag
from lorelog.policy.project_context import ProjectContext, context_chosen
from lorelog.text import times
from projections.session_queries import SessionFilter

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


projects_options = OptionGroup(project_option, flag("--all-projects", help="Every project."))
time_options = OptionGroup(
    click.option("--since", metavar="WHEN", help="A date, a time, or an age such as 7d."),
    click.option("--until", metavar="WHEN", help="Only what came before this."),
)
period_options = OptionGroup(time_options, click.option("--agent", help="Only from this agent."))


class Projects(NamedTuple):
    """The values of `projects_options`."""

    project: str | None
    all_projects: bool

    def visible(self, cli: Invocation) -> tuple[str, ...] | None:
        """Return the IDs of the projects to filter by, or None for every project."""
        require_one_scope(*self)
        return None if self.all_projects else context(cli, self.project).visible


class PeriodOptions(NamedTuple):
    """The values of `period_options`."""

    since: str | None
    until: str | None
    agent: str | None

    def session_filter(self, projects: tuple[str, ...] | None) -> SessionFilter:
        since, until = times.parse_option(self.since), times.parse_option(self.until)
        return SessionFilter(projects=projects, agent=self.agent, since=since, until=until)


def context(cli: Invocation, project: str | None) -> ProjectContext:
    return context_chosen(cli.store.index, cli.settings, project)


def require_one_scope(project: str | None, all_projects: bool) -> None:
    if project and all_projects:
        raise click.UsageError("Give --project or --all-projects, not both.")

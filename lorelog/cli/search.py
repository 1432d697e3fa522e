"""`lorelog search`."""

import click

from lorelog.app import search_everything
from lorelog.app.search import MemorySelection
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import note, say


@click.command(cls=Command)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 200), default=10)
@scope.projects_options
def search(cli: Invocation, query: tuple[str, ...], limit: int, where: scope.Projects) -> None:
    """Search memories, past sessions and knowledge, or look up an ID.

    `recall search`, `session search` and `knowledge search` each search one, with more options.

    Example: lorelog search redis timeout
    """
    scope.require_one_scope(*where)
    selection = MemorySelection(project=where.project, all_projects=where.all_projects)
    words = " ".join(query)
    results = search_everything.search(cli.backend, cli.store, words, selection, limit)
    for remark in results.notes:
        note(remark)
    if results.hits:
        say(str(results).rstrip("\n"))
    cli.emit(results)

"""`lorelog recall served` and `feedback`: which memories agents were given, and rating them."""

from typing import cast, get_args

import click

from ledger.kinds import Verdict
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import table
from lorelog.cli.recall_compare import compare
from lorelog.recall.memory_search import find
from lorelog.text import times
from lorelog.text.jsonl import well_formed


@click.command(cls=Command)
@click.option("--session", metavar="ID", default="", help="Only to this session, in any project.")
@click.option("--memory", metavar="ID", help="Only this memory, in any project.")
@click.option("--limit", type=scope.LIMIT, default=50)
@scope.period_options
@scope.projects_options
def served(
    cli: Invocation,
    session: str,
    memory: str | None,
    limit: int,
    period: scope.PeriodOptions,
    where: scope.Projects,
) -> None:
    """Show which memories the hooks gave to which session, newest first.

    Example: lorelog recall served --session f2306703
    """
    from lorelog.recall import deliveries

    if (session or memory) and not where.project:
        where = where._replace(all_projects=True)
    only = period.session_filter(where.visible(cli))
    id = find(cli.store.index, memory).id if memory else ""
    found = deliveries.newest(cli.store, only, well_formed(session), id, limit)

    rows = [
        (
            times.shown(given.time, clock=True),
            f"{given.agent} {given.session[:8]}" + (" (subagent)" if given.subagent else ""),
            given.via,
            given.id,
            given.title,
        )
        for given in found
    ]
    table(("Time", "Session", "Via", "ID", "Title"), rows, "Nothing was served.")
    cli.emit({"served": found})


@click.command(cls=Command)
@click.argument("id")
@click.argument("verdict", type=click.Choice([*get_args(Verdict), "clear"], case_sensitive=False))
def feedback(cli: Invocation, id: str, verdict: str) -> None:
    """Say what a memory was worth, which moves its rank. `clear` takes back all that was said.

    Example: lorelog recall feedback mem_3kq7 irrelevant
    """
    from lorelog.memory.rating import rate

    memory = find(cli.store.index, id)
    chosen = None if verdict == "clear" else cast(Verdict, verdict)
    changed = rate(cli.store, memory, chosen)
    text = f"Rated {memory.id} {chosen}." if chosen else f"{memory.id} has no ratings now."
    cli.emit({"id": memory.id, "verdict": chosen, "changed": changed}, text)


COMMANDS: list[click.Command] = [served, feedback, compare]

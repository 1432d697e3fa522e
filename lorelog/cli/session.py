"""`lorelog session`: past conversations."""

from typing import Any

import click

from lorelog import times
from lorelog.cli import scope
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import fields, note, note_fallback, say, table
from lorelog.recall import sessions
from lorelog.recall.views import Turn
from lorelog.recall.wording import clipped
from projections.session_queries import Filter


@click.group()
def session() -> None:
    """List, search and read past sessions."""


@session.command("list")
@click.option("--limit", type=scope.LIMIT, default=20, show_default=True)
@scope.period_options
@scope.projects_options
@invoked
def list_sessions(cli: Invocation, limit: int, **only: Any) -> None:
    """List sessions, latest first.

    Example: lorelog session list --agent codex --since 7d
    """
    found = sessions.newest(cli.store, _filter(cli, **only), limit)

    def render(_: object) -> None:
        if not found:
            note("No sessions here yet. `lorelog init` starts recording, and imports your history.")
            return
        rows = [(s.id, s.agent, times.shown(s.ended), s.prompts, s.title) for s in found]
        table(("ID", "Agent", "Date", "Prompts", "Began with"), rows)

    cli.emit({"sessions": found}, render)


@session.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--by", type=click.Choice(["session", "turn"]), default="session", show_default=True)
@click.option("--limit", type=scope.LIMIT, default=10, show_default=True)
@scope.period_options
@scope.projects_options
@invoked
def search(cli: Invocation, query: tuple[str, ...], by: str, limit: int, **only: Any) -> None:
    """Search prompts, replies, commands and their output. Queries are as for `recall search`.

    Example: lorelog session search --by turn ECONNREFUSED
    """

    def render(results: sessions.Results) -> None:
        note_fallback(results.fallback)
        if not results.hits:
            note("Nothing found.")
        elif results.match == "any":
            note("No turn has every word. These come closest.")
        for hit in results.hits:
            say(f"{hit.session}  {hit.agent}  {times.shown(hit.time)}  {hit.role}\n  {hit.snippet}")

    text, filter = " ".join(query), _filter(cli, **only)
    found = sessions.search(
        cli.store, text, filter, limit, by_session=by == "session", backend=cli.backend
    )
    cli.emit(found, render)


@session.command()
@click.argument("id")
@click.option(
    "--limit", type=scope.LIMIT, default=500, show_default=True, help="At most this many turns."
)
@click.option("--offset", type=scope.OFFSET, default=0, help="Skip this many turns.")
@click.option("--full", is_flag=True, help="Show the output of tools too.")
@scope.project_option
@invoked
def show(
    cli: Invocation, id: str, limit: int, offset: int, full: bool, project: str | None
) -> None:
    """Show a session's turns, and what was learned from it.

    Example: lorelog session show f2306703
    """

    def render(found: sessions.Conversation) -> None:
        period = " to ".join(times.shown(time, clock=True) for time in (found.started, found.ended))
        fields([("Session", f"{found.id} ({found.agent})"), ("Time", period)])
        for turn in found.turns:
            say(_turn(turn, full))
        if (rest := found.captures - offset - len(found.turns)) > 0:
            note(f"\n{rest} more turns: add --offset {offset + len(found.turns)}.")
        if found.memories:
            say("\nLearned:")
        for memory in found.memories:
            say(f"  {memory.id}  ({memory.kind}) {memory.title}")

    parts = sessions.find(cli.store.index, id, scope.site(cli, project).visible)
    cli.emit(sessions.show(cli.store, parts, limit, offset), render)


def _filter(
    cli: Invocation,
    project: str | None,
    all_projects: bool,
    since: str | None,
    until: str | None,
    agent: str | None,
) -> Filter:
    return Filter(
        projects=scope.visible(cli, project, all_projects),
        agent=agent,
        since=times.parse_option(since),
        until=times.parse_option(until),
    )


def _turn(turn: Turn, full: bool) -> str:
    who = (turn.speaker or turn.role) + (" (subagent)" if turn.subagent else "")
    if turn.tool is None:
        return f"\n[{who}] {turn.text}"
    call = f"  [{turn.tool}{', failed' if turn.failed else ''}] "
    if full:
        return f"{call}{turn.input}\n{turn.text}".rstrip()
    return call + clipped(" ".join((turn.input or "").split()), 120)

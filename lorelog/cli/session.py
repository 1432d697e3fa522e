"""`lorelog session`: past conversations."""

import sys
from typing import Any, get_args

import click
import msgspec

from ledger.errors import LorelogError
from lorelog.cli import scope, session_actions, session_display, session_queries
from lorelog.cli.invocation import Group, Invocation, flag
from lorelog.cli.output import print_json, say
from lorelog.cli.session_queries import answer_of, ask_everywhere, emit_with_reports
from lorelog.sessions import context_text, profiles, queries, session_search
from lorelog.sessions.queries import SessionCriteria
from lorelog.text import times
from lorelog.text.jsonl import well_formed

_USUAL_TURNS = 500

narrowing_options = scope.OptionGroup(
    scope.time_options,
    click.option("--agent", "--harness", help="Only from this agent."),
    click.option("--hint", "hints", multiple=True, metavar="NAME[=VALUE]", help="With this hint."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="With this tag."),
    scope.projects_options,
)


@click.group(cls=Group, commands=session_actions.COMMANDS)
def session() -> None:
    """Find, read, annotate, hand over and resume past sessions.

    Example: lorelog session search clock skew
    """


@session.command("list")
@click.option("--limit", type=scope.LIMIT, default=20)
@narrowing_options
@session_queries.remotes_options
def list_sessions(cli: Invocation, limit: int, **options: Any) -> int:
    """List sessions, latest first.

    Example: lorelog session list --agent codex --since 7d --tag auth
    """
    answers, reports = ask_everywhere(cli, queries.Newest(limit, narrowing(options)), **options)
    found = [
        msgspec.structs.replace(overview, remote=remote)
        for remote, listing in answers
        for overview in listing.sessions
    ]
    fetched = {(one.agent, one.id) for one in found if not one.card_from}
    found = [one for one in found if not (one.card_from and (one.agent, one.id) in fetched)]
    found.sort(key=lambda overview: times.parse(overview.ended) or 0, reverse=True)
    return emit_with_reports(cli, queries.Listing(found[:limit]), session_display.listing, reports)


@session.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--by", type=click.Choice(["session", "turn"]), default="session")
@click.option("--limit", type=scope.LIMIT, default=10)
@click.option("--session", metavar="ID", help="Only in this session.")
@click.option("--role", type=click.Choice(get_args(queries.Role)), help="Only such turns.")
@flag("--phrase", help="Only the query itself, letter for letter.")
@narrowing_options
@session_queries.remotes_options
def search(
    cli: Invocation,
    query: tuple[str, ...],
    by: str,
    limit: int,
    role: queries.Role | None,
    phrase: bool,
    **options: Any,
) -> int:
    """Search hints, tags, prompts, replies, commands and their output.

    Queries are as for `recall search`. Exits 1 if a remote could not answer.

    Example: lorelog session search --by turn ECONNREFUSED
    """
    text = well_formed(" ".join(query))
    question = queries.Search(text, limit, by == "session", narrowing(options), role, phrase)
    answers, reports = ask_everywhere(cli, question, **options)
    found = []
    for remote, results in answers:
        hits = [msgspec.structs.replace(hit, remote=remote) for hit in results.hits]
        found.append(msgspec.structs.replace(results, hits=hits))
    merged = session_search.merged(found, limit)
    return emit_with_reports(cli, merged, session_display.results, reports)


@session.command()
@click.argument("id")
@click.option(
    "--tier",
    type=click.Choice(get_args(profiles.Tier)),
    help="card and brief have no turns; raw has all, with tools' output. [default: excerpt]",
)
@click.option(
    "--limit",
    "--turns",
    type=scope.LIMIT,
    help=f"At most this many turns. [default: {_USUAL_TURNS}]",
)
@click.option("--offset", type=scope.OFFSET, default=0, help="Skip this many turns.")
@click.option("--budget", type=session_actions.BUDGET, help="Only turns that fit so many tokens.")
@flag("--full", help="Show the output of tools too.")
@scope.project_option
@session_queries.one_remote_option
def show(
    cli: Invocation,
    id: str,
    tier: profiles.Tier | None,
    limit: int | None,
    offset: int,
    budget: int | None,
    full: bool,
    project: str | None,
    remote: str | None,
) -> None:
    """Show what a session did, its turns, and what was learned from it.

    Example: lorelog session show f2306703 --tier brief
    """
    limit = limit or (None if tier == "raw" else _USUAL_TURNS)
    shown = "raw" if full and tier in (None, "excerpt") else tier or "excerpt"
    asked = shown if tier or budget else "raw"  # A script that names neither gets whole turns.
    question = queries.Show(well_formed(id), asked, limit, offset, budget)
    found = msgspec.structs.replace(answer_of(cli, question, project, remote), remote=remote)
    cli.emit(found, lambda _: session_display.profile(found, shown, offset))


@session.command()
@click.argument("query", nargs=-1)
@narrowing_options
def browse(
    cli: Invocation, query: tuple[str, ...], projects: scope.Projects, **options: Any
) -> None:
    """Pick a session by searching as you type, and resume it or print its context.

    With --json the choice is only printed.

    Example: lorelog session browse --since 7d clock skew
    """
    if not (cli.can_ask and sys.stderr.isatty()):
        raise LorelogError(
            "no_terminal", "The picker needs a terminal.", "Use `lorelog session search`."
        )
    try:
        from lorelog.cli.picker import Picker
    except ModuleNotFoundError as error:
        raise LorelogError(
            "missing_extra",
            f"The picker needs the package {error.name}.",
            "Install lorelog with its `tui` extra: uv tool install '.[tui]'",
        ) from error
    where = queries.Scope(projects.visible(cli))
    picker = Picker(cli.paths, cli.settings, where, narrowing(options), " ".join(query))
    choice = picker.run()
    if cli.as_json:
        print_json(choice or {"id": None, "action": None})
    elif choice and choice.action == "open":
        session_actions.resume(cli, where.find(cli.store, choice.id), dry_run=False)
    elif choice:
        question = queries.Retell(choice.id, "excerpt", context_text.USUAL_BUDGET)
        say(question.answer(cli.store, where).text)


@session.command(hidden=True)
def answer(cli: Invocation) -> int:
    """Answer the question on standard input, which --remote sends from another machine.

    Example: lorelog session answer < question.json
    """
    from lorelog.sessions import ssh

    request = sys.stdin.buffer.read(ssh.LONGEST_REQUEST + 1)
    response = ssh.respond(cli.store, cli.backend, request)
    print_json(response)
    return int("error" in response)


def narrowing(options: dict[str, Any]) -> SessionCriteria:
    """Build a session filter from the options, and remove from `options` those that it used."""
    agent, id = options.pop("agent"), options.pop("session", None)
    return SessionCriteria(
        agent=agent and well_formed(agent),
        since=times.parse_option(options.pop("since")),
        until=times.parse_option(options.pop("until")),
        session=id and well_formed(id),
        labels=queries.labels_wanted(options.pop("hints"), options.pop("tags")),
    )

"""`lorelog recall`: finding and reading memories."""

from typing import Any

import click

from ledger.errors import LorelogError
from ledger.kinds import MEMORY_KINDS
from lorelog.app.search import MemorySelection, describe, labels_of, notes_on, search_memories
from lorelog.cli import recall_changes, recall_insight, scope
from lorelog.cli.invocation import Group, Invocation, flag
from lorelog.cli.output import announce, fields, note, say, table
from lorelog.recall import memory_search
from lorelog.recall.pools import pool_named
from lorelog.recall.views import Detail, Explanation, MemoryHit
from lorelog.text import times

pool_option = click.option(
    "--pool", metavar="POOL", help="Only this team's; `private` for those of no team."
)
filter_options = scope.OptionGroup(
    click.option("--kind", "kinds", multiple=True, type=click.Choice(MEMORY_KINDS, False)),
    scope.period_options,
    click.option("--as-of", metavar="WHEN", help="Answer from what was known then."),
    click.option("--session", help="Only from the session with this ID."),
    flag("--pinned", help="Only pinned memories."),
    flag("--open", "unfinished", help="Leave out todos that are done."),
    flag("--all", "hidden", help="Retracted and superseded ones too."),
    pool_option,
    scope.projects_options,
)
offset_option = click.option("--offset", type=scope.OFFSET, default=0, help="Skip this many.")


@click.group(cls=Group, commands=[*recall_changes.COMMANDS, *recall_insight.COMMANDS])
def recall() -> None:
    """Find, read and change memories.

    Example: lorelog recall search redis
    """


@recall.command()
@click.argument("query", nargs=-1, required=True)
@flag("--explain", help="Show signals, and what the prompt hook would do.")
@click.option("--limit", type=scope.LIMIT, default=10)
@offset_option
@filter_options
def search(
    cli: Invocation, query: tuple[str, ...], explain: bool, limit: int, offset: int, **only: Any
) -> None:
    """Search memories, by their words and their meaning.

    An identifier, "a phrase", a OR b, prefix* and -unwanted match exactly. Put -- before a query
    that starts with a dash.

    Example: lorelog recall search --kind lesson sqlite busy timeout
    """

    def render(results: memory_search.MemoryResults) -> None:
        for remark in notes_on(cli.store, results, selection):
            note(remark)
        for hit in results.hits:
            say(describe(hit))
            if isinstance(hit.explain, Explanation):
                _print_explanation(hit.score, hit.explain)

    selection, words = selection_of(only), " ".join(query)
    found = search_memories(
        cli.backend, cli.store, words, selection, limit, offset, explain=explain
    )
    cli.emit(found, render)


@recall.command("list")
@click.option("--limit", type=scope.LIMIT, default=50)
@offset_option
@filter_options
def list_memories(cli: Invocation, limit: int, offset: int, **only: Any) -> None:
    """List memories, newest first.

    Example: lorelog recall list --kind todo --open
    """
    selection = selection_of(only)
    wanted, ranking = selection.filter(cli.store), selection.ranking(cli.store)
    hits = memory_search.newest(cli.store.index, wanted, limit, offset, ranking)
    cli.emit({"memories": hits}, lambda _: print_memories(hits))
    for hint in () if hits else selection.hints(cli.store):
        announce(hint)


@recall.command()
@click.option("--anchor", metavar="ID", help="The memory to centre on. [default: the latest]")
@click.option("--before", type=click.IntRange(0, 1000), default=5)
@click.option("--after", type=click.IntRange(0, 1000), default=5)
@filter_options
def timeline(cli: Invocation, anchor: str | None, before: int, after: int, **only: Any) -> None:
    """Show what was learned around a memory, oldest first.

    Example: lorelog recall timeline --anchor mem_3kq7
    """
    centre = memory_search.find(cli.store.index, anchor) if anchor else None
    if centre and centre.project and not only["all_projects"]:
        only["project"] = only["project"] or centre.project
    selection = selection_of(only)
    wanted, ranking = selection.filter(cli.store), selection.ranking(cli.store)
    hits = memory_search.timeline(cli.store.index, centre, wanted, before, after, ranking)
    result = {"anchor": centre.id if centre else None, "memories": hits}
    cli.emit(result, lambda _: print_memories(hits))


@recall.command()
@click.argument("id")
@flag("--payloads", help="Include the captures that it cites.")
@click.option("--project", help="Look only in this project.")
@pool_option
def get(cli: Invocation, id: str, payloads: bool, project: str | None, pool: str | None) -> None:
    """Show one memory, and where it came from.

    Example: lorelog recall get mem_3kq7 --payloads
    """
    projects = None if project is None else scope.context(cli, project).visible
    memory = memory_search.find(cli.store.index, id, projects)
    wanted = pool_named(cli.store.index, pool).pool if pool and pool != "private" else None
    if (wanted not in memory.pools) if wanted else (pool and memory.pools):
        hint = "Leave out --pool."
        raise LorelogError("not_found", f"{memory.id} is not among those of `{pool}`.", hint)
    ranking = MemorySelection(project=project).ranking(cli.store)
    detail = memory_search.detail(cli.store, memory, payloads=payloads, ranking=ranking)
    cli.emit(detail, _print_detail)


def selection_of(options: dict[str, Any]) -> MemorySelection:
    scope.require_one_scope(options["project"], options["all_projects"])
    return MemorySelection(**options)


def print_memories(hits: list[MemoryHit]) -> None:
    none = "No memories here yet. Tell your agent to remember something, or `lorelog recall save`."
    rows = [(hit.id, times.shown(hit.time), labels_of(hit), hit.title) for hit in hits]
    table(("ID", "Date", "Kind", "Title"), rows, none)


def _print_explanation(score: float | None, explanation: Explanation) -> None:
    signals, gate = explanation.signals, explanation.gate
    parts = [f"words {signals.words:.2f}" + (" (all of them)" if signals.every_word else "")]
    if signals.meaning is not None:
        parts.append(f"meaning {signals.meaning:.2f}")
    parts += (f"{name} ×{factor:.2f}" for name, factor in signals.factors.items())
    say(f"  Score {score or 0:.2f}: {', '.join(parts)}")
    figures = [f"relevance {gate.relevance:.2f}, needs {gate.needed:.2f}"] if gate.needed else []
    figures += [f"holds {', '.join(gate.terms)}"] if gate.terms else []
    detail = f" ({'; '.join(figures)})" if figures else ""
    say(f"  Gate {'passes' if gate.passed else 'drops'} it: {gate.reason}{detail}")


def _signer(memory: Detail) -> str:
    """Name who signed a memory. Anyone can choose any name, so the member's ID goes with it."""
    member = f", member {memory.member[:12]}" if memory.member else ""
    return f"{memory.shared_by or 'you'}{member} (key {memory.author[:16]})"


def _seen(memory: Detail) -> str:
    if len(memory.seen) < 2:
        return ""
    first, last = (times.shown(memory.seen[end].time) for end in (0, -1))
    return f"in {len(memory.seen)} sessions, from {first} to {last}"


def _print_detail(memory: Detail) -> None:
    say(f"{memory.title}\n\n{memory.body}\n" if memory.body else f"{memory.title}\n")
    fields(
        ("ID", memory.id),
        ("Kind", labels_of(memory)),
        ("Time", times.shown(memory.time, clock=True)),
        ("Project", memory.project),
        ("Subdirectory", memory.subdirectory),
        ("Branch", memory.branch),
        ("Commit", memory.commit),
        ("Files", ", ".join(memory.files)),
        *(("Stale", f"{path} has {change}") for path, change in memory.stale_files.items()),
        ("Feedback", ", ".join(f"{n} {verdict}" for verdict, n in memory.feedback.items())),
        ("Written by", memory.origin + (" (inferred)" if memory.inferred else "")),
        ("Seen", _seen(memory)),
        ("Session", memory.session and f"{memory.session} ({memory.agent})"),
        ("Pool", memory.pool and f"{memory.pool_name or 'unnamed'} ({memory.pool[:12]})"),
        ("Signed by", _signer(memory)),
        ("Supersedes", ", ".join(memory.supersedes)),
        ("Superseded by", ", ".join(memory.superseded_by)),
        ("Disputed by", ", ".join(memory.disputed_by)),
        ("Retracted", "; ".join(memory.retractions)),
        *(
            (
                "Source",
                f"{source.id[:16]} {source.kind or 'on another device'}"
                + (" (erased)" if source.erased else "")
                + (" (removed by retention)" if source.payload_pruned else ""),
            )
            for source in memory.sources
        ),
    )
    for turn in (source.payload for source in memory.sources if source.payload):
        say(f"\n[{turn.role}] {turn.input or ''}".rstrip() + f"\n{turn.text}")

"""`lorelog knowledge`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import click
import msgspec

from lorelog.app.refresh_knowledge import refresh_base
from lorelog.cli import scope
from lorelog.cli.invocation import Group, Invocation, flag
from lorelog.cli.output import fields, note, open_bar, say, table
from lorelog.client import control
from lorelog.knowledge import bases, document_search
from lorelog.knowledge.bases import Base
from lorelog.knowledge.document_search import KnowledgeResults
from lorelog.knowledge.status import REASONS, BaseStatus, status_of
from lorelog.text import times
from lorelog.text.amounts import counted

_NO_BASE = "There is no knowledge base here. `lorelog knowledge add NAME --path DIR` makes one."

wait_option = flag("--wait", help="Finish, vectors too. Exits 1 if a base is unusable.")
names_argument = click.argument("names", metavar="[NAME]...", nargs=-1)


@click.group(cls=Group)
def knowledge() -> None:
    """Search what is written down: a docs tree, run books, a dependency's manual.

    Example: lorelog knowledge add docs --path docs
    """


@knowledge.command()
@click.argument("name")
@click.option("--path", "folder", required=True, metavar="DIR", help="The folder.")
@click.option("--description", default="", help="What it holds. Agents see this beside its hits.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Only these, as in .gitignore.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Not these.")
@click.option("--max-file-bytes", type=click.IntRange(1, 64 << 20), help="Skip larger files.")
@flag("--global", "everywhere", help="For every project.")
@wait_option
@scope.project_option
def add(cli: Invocation, wait: bool, project: str | None, **definition: Any) -> int:
    """Make a folder searchable. Its files are only read.

    Example: lorelog knowledge add "run books" --path ops/runbooks --include '*.md'
    """
    base = bases.add(cli.store, scope.context(cli, project), **definition)
    return _refresh_and_report(cli, [base], wait=wait, full=False, about_one=True)


@knowledge.command()
@names_argument
@flag("--full", help="Read every file, changed or not.")
@wait_option
@scope.projects_options
def refresh(
    cli: Invocation, names: tuple[str, ...], full: bool, wait: bool, where: scope.Projects
) -> int:
    """Read what has changed, now. The service does it by itself.

    Example: lorelog knowledge refresh "run books" --wait
    """
    chosen = bases.among(cli.store, where.visible(cli), names)
    return _refresh_and_report(cli, chosen, wait=wait, full=full, about_one=False)


@knowledge.command()
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--base", "names", multiple=True, metavar="NAME", help="Only this one.")
@click.option("--limit", type=click.IntRange(1, 200), default=8)
@click.option("--tokens", type=click.IntRange(100, 1_000_000), help="The budget for the hits.")
@scope.projects_options
def search(
    cli: Invocation,
    words: tuple[str, ...],
    names: tuple[str, ...],
    limit: int,
    tokens: int | None,
    where: scope.Projects,
) -> None:
    """Find passages, word for word and with their lines.

    Example: lorelog knowledge search "rotate the signing key"
    """
    chosen = bases.among(cli.store, where.visible(cli), names)
    budget = tokens or cli.settings.knowledge.budget_tokens
    found = document_search.search(cli.store, chosen, " ".join(words), limit, budget, cli.backend)
    cli.emit(found, _print_hits)


@knowledge.command("list")
@scope.projects_options
def list_bases(cli: Invocation, where: scope.Projects) -> None:
    """List this project's bases, and the global ones.

    Example: lorelog knowledge list --all-projects
    """
    found = [status_of(cli.store, b) for b in bases.among(cli.store, where.visible(cli))]
    rows = [(status.name, status.state, f"{status.files:,}", status.root) for status in found]
    table(("Name", "State", "Files", "Folder"), rows, _NO_BASE)
    cli.emit({"bases": found})


@knowledge.command("status")
@names_argument
@scope.projects_options
def show_status(cli: Invocation, names: tuple[str, ...], where: scope.Projects) -> None:
    """Show how far each is built, and what was skipped.

    Example: lorelog knowledge status "run books"
    """
    chosen = bases.among(cli.store, where.visible(cli), names)
    found = [status_of(cli.store, base) for base in chosen]
    cli.emit({"bases": found}, lambda _: _print_statuses(found))


@knowledge.command()
@click.argument("name")
@click.argument("new_name", metavar="NEW")
@scope.projects_options
def rename(cli: Invocation, name: str, new_name: str, where: scope.Projects) -> None:
    """Give a base another name. Nothing is read again.

    Example: lorelog knowledge rename "run books" operations
    """
    within = where.visible(cli)
    renamed = bases.rename(cli.store, bases.among(cli.store, within, [name])[0], new_name, within)
    cli.emit({"id": renamed.id, "name": renamed.name}, f"It is now `{renamed.name}`.")


@knowledge.command()
@click.argument("name")
@scope.projects_options
def remove(cli: Invocation, name: str, where: scope.Projects) -> None:
    """Forget a base and delete its index. Its files stay.

    Example: lorelog knowledge remove "run books"
    """
    (base,) = bases.among(cli.store, where.visible(cli), [name])
    bases.remove(cli.store, base)
    cli.emit({"removed": base.id}, f"Removed `{base.name}`. {base.root} is untouched.")


def _refresh_and_report(
    cli: Invocation, chosen: Sequence[Base], *, wait: bool, full: bool, about_one: bool
) -> int:
    """Refresh the bases and print their states. Return the exit status."""
    statuses, results, remarks = [], [], []
    for base in chosen:
        status, done, said = refresh_base(
            cli.store, cli.backend, base, open_bar, wait=wait, full=full
        )
        statuses.append(status)
        results.append(msgspec.structs.asdict(status) | msgspec.structs.asdict(done))
        remarks += said
    if not wait and any(status.is_unfinished for status in statuses):
        control.start_or_wake(cli.paths)
        remarks.append("It can be searched already. The service does the rest.")
    unusable = [status for status in statuses if status.problem]
    _print_statuses(statuses)
    for remark in dict.fromkeys(remarks):
        note(remark)
    result = (results[0] if about_one else {}) | {"bases": results, "notes": remarks}
    cli.emit(result | ({"error": unusable[0].problem} if wait and unusable else {}))
    return 1 if wait and unusable else 0


def _print_statuses(statuses: Sequence[BaseStatus]) -> None:
    if not statuses:
        note(_NO_BASE)
    for number, status in enumerate(statuses):
        if number:
            say()
        problem = status.problem and f"{status.problem['message']} {status.problem['hint']}"
        skipped = (f"{n:,} {REASONS[why]}" for why, n in sorted(status.skipped.items()))
        vectors = f"{status.vectors:,} of {status.vectors_wanted:,}"
        fields(
            ("Name", status.name if status.project else f"{status.name} (global)"),
            ("About", status.description),
            ("Folder", status.root),
            ("State", f"{status.state}. {problem}" if problem else status.state),
            ("Holds", f"{counted(status.files, 'file')} in {counted(status.chunks, 'chunk')}"),
            ("Vectors", vectors if status.vectors_wanted else ""),
            ("Skipped", ", ".join(skipped)),
            ("Unreadable", ", ".join(status.unreadable)),
            ("Changed", status.changed and times.shown(status.changed, clock=True)),
        )


def _print_hits(results: KnowledgeResults) -> None:
    for name, hits in groupby(results.hits, lambda hit: hit.base):
        say(f"== {name}")
        for hit in hits:
            marks = (" (stale)" if hit.stale else "") + (" (cut short)" if hit.truncated else "")
            say(f"\n{hit.path}:{hit.start_line}-{hit.end_line}{marks}  {hit.heading}".rstrip())
            say("\n".join(f"  | {line}".rstrip() for line in hit.text.split("\n")))
        say()
    if not results.bases:
        note(_NO_BASE)
    elif not results.hits:
        note("Nothing matches.")
    if results.omitted:
        note(f"{counted(results.omitted, 'more hit')} did not fit; see --tokens.")
    for group in results.bases:
        if why := group.problem or group.fallback:
            by_words = "" if group.problem else "Searched by words alone. "
            note(f"{group.name}: {by_words}{why['message']} {why['hint']}".rstrip())

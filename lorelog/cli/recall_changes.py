"""`lorelog recall`: the commands that change memories.

The code that writes is imported only when one of them runs, since a search shares this group.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ledger.errors import LorelogError
from ledger.kinds import MEMORY_KINDS, Flag
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import note, print_json, say
from lorelog.recall.memory_search import find
from projections import memory_queries
from projections.memory_queries import Memory

if TYPE_CHECKING:
    from lorelog.memory.saving import SaveResult

KIND = click.Choice(MEMORY_KINDS, case_sensitive=False)

ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)
everyone_option = flag("--everyone", help="As an admin: a teammate's, for the whole team.")


@click.command(cls=Command)
@click.option("--kind", type=KIND, default="lesson")
@click.option("--title", required=True, help="One line that says the lesson itself.")
@click.option("--body", default="", help="The detail, and the reason.")
@click.option("--supersedes", multiple=True, metavar="ID", help="The memory that this corrects.")
@click.option("--file", "files", multiple=True, metavar="PATH", help="Code that it is about.")
@flag("--global", "everywhere", help="It holds in every project.")
@flag("--private", help="Never share it with a team.")
@click.option("--pool", metavar="POOL", help="Share it with this team. `private` is --private.")
@scope.project_option
def save(
    cli: Invocation,
    supersedes: tuple[str, ...],
    private: bool,
    pool: str | None,
    project: str | None,
    **content: Any,
) -> None:
    """Save a memory.

    Example: lorelog recall save --kind decision --title "Use WAL" --body "Readers never wait."
    """
    from lorelog.memory import saving

    team, kept = saving.destination(cli.store, pool)
    replaced = [find(cli.store.index, id) for id in supersedes]
    context = scope.context(cli, project)
    if project is None and replaced and replaced[0].project not in context.visible:
        context = scope.context(cli, replaced[0].project)  # A correction stays where its memory is.
    request = saving.SaveRequest(private=private or kept, pool=team, supersedes=replaced, **content)
    report_saved(cli, saving.save(cli.store, context, request))


@click.command(cls=Command)
@click.argument("id")
@click.option("--kind", type=KIND)
@click.option("--title")
@click.option("--body")
@flag("--private", help="Never share it. A team stops seeing the old one.")
def edit(
    cli: Invocation, id: str, kind: str | None, title: str | None, body: str | None, private: bool
) -> None:
    """Correct a memory. Without options, your editor opens on it.

    The correction is a new memory, with a new ID, that supersedes the old one. If only the title
    changes, the body loses the sentences that say what the title has corrected.

    Example: lorelog recall edit mem_3kq7 --title "Staging listens on 5434"
    """
    from lorelog.memory import saving

    memory = find(cli.store.index, id)
    if kind is None and title is None and body is None and not private:
        if not cli.can_ask:
            raise click.UsageError("Give --title, --body or --kind.")
        text = click.edit(f"{memory.title}\n\n{memory.body}\n", extension=".md")
        if not isinstance(text, str):
            raise LorelogError("unchanged", "The file was not saved, so nothing was changed.")
        title, _, body = text.lstrip("\ufeff").strip().partition("\n")
    report_saved(cli, saving.edit(cli.store, memory, kind, title, body, private=private))
    if private and memory.own and memory.pools:
        note(f"What was sent to a team is only hidden. To erase it: lorelog pool unpublish {id}")


@click.command(cls=Command)
@click.argument("id")
@click.option("--project", "--to", metavar="PROJECT", help="An ID, a name or a directory.")
@flag("--global", "everywhere", help="Make it hold in every project.")
def move(cli: Invocation, id: str, project: str | None, everywhere: bool) -> None:
    """Move a memory to another project, or make it global. It gets a new ID.

    Example: lorelog recall move mem_3kq7 --global
    """
    from lorelog.memory import saving

    if everywhere == (project is not None):
        raise click.UsageError("Give either --project or --global.")
    context = None if everywhere else scope.context(cli, project)
    report_saved(cli, saving.move(cli.store, find(cli.store.index, id), context))


@click.command(cls=Command)
@ids_argument
def pin(cli: Invocation, ids: tuple[str, ...]) -> None:
    """Put memories first in what every session starts with.

    Example: lorelog recall pin mem_3kq7
    """
    from lorelog.recall.pins import Pins

    _mark(cli, ids, "pinned", True, "pinned")
    if not cli.as_json:
        for warning in Pins(cli.store).warnings(find(cli.store.index, id) for id in ids):
            note(warning)


@click.command(cls=Command)
@ids_argument
def unpin(cli: Invocation, ids: tuple[str, ...]) -> None:
    """Show memories only when a prompt needs them.

    Example: lorelog recall unpin mem_3kq7
    """
    _mark(cli, ids, "pinned", False, "unpinned")


@click.command(cls=Command)
@ids_argument
def confirm(cli: Invocation, ids: tuple[str, ...]) -> None:
    """Say that tentative or stale memories hold.

    A tentative one may then reach the project's team. A stale one gets a new ID, and is compared
    with its files as they are now.

    Example: lorelog recall confirm mem_3kq7
    """
    from lorelog.memory import saving

    here, renewed = scope.context(cli, None), dict[str, str]()

    def change(memory: Memory) -> bool:
        if (id := saving.confirm(cli.store, memory, here)) and id != memory.id:
            renewed[memory.id] = id
        return id is not None

    _change(cli, ids, change, "confirmed", renewed=renewed)


@click.command(cls=Command)
@ids_argument
@flag("--undo", help="Open them again.")
def done(cli: Invocation, ids: tuple[str, ...], undo: bool) -> None:
    """Close todos. They stay searchable, and are no longer injected.

    Example: lorelog recall done mem_3kq7
    """
    _mark(cli, ids, "done", not undo, "open" if undo else "done")


@click.command(cls=Command)
@ids_argument
@click.option("--reason", default="", help="It is never shared with a team.")
@everyone_option
def retract(cli: Invocation, ids: tuple[str, ...], reason: str, everyone: bool) -> None:
    """Hide memories. `restore` undoes this; `lorelog erase` destroys them.

    One of your own is hidden for your teams too, and a teammate's only for you.

    Example: lorelog recall retract mem_3kq7 --reason "we left npm"
    """
    from lorelog.memory import status

    _change(cli, ids, lambda m: status.retract(cli.store, m, reason, for_all=everyone), "retracted")


@click.command(cls=Command)
@ids_argument
@everyone_option
def restore(cli: Invocation, ids: tuple[str, ...], everyone: bool) -> None:
    """Bring back retracted or archived memories.

    Example: lorelog recall restore mem_3kq7
    """
    from lorelog.memory import status

    _change(cli, ids, lambda m: status.restore(cli.store, m, for_all=everyone), "restored")


COMMANDS = [save, edit, move, pin, unpin, confirm, done, retract, restore]


def _mark(cli: Invocation, ids: Sequence[str], name: Flag, value: bool, outcome: str) -> None:
    from lorelog.memory import status

    _change(cli, ids, lambda memory: status.mark(cli.store, memory, name, value), outcome)


def _change(
    cli: Invocation,
    ids: Sequence[str],
    change: Callable[[Memory], bool],
    outcome: str,
    **fields: object,
) -> None:
    found = [find(cli.store.index, id) for id in ids]  # A mistyped ID changes none of them.
    changed = [memory.id for memory in found if change(memory)]

    def render(_: object) -> None:
        for memory in found:
            say(f"{memory.id} is {'now' if memory.id in changed else 'already'} {outcome}.")
            if successors := memory_queries.successors(cli.store.index, memory.id):
                say(f"It has been replaced by {', '.join(successors)}.")

    result = {"id": found[0].id, "ids": [memory.id for memory in found], "changed": changed}
    cli.emit(result | fields, render)


def report_saved(cli: Invocation, receipt: "SaveResult") -> None:
    if cli.as_json:
        print_json(receipt)
        return
    replaces = f", which supersedes {', '.join(receipt.supersedes)}" if receipt.supersedes else ""
    say(f"Saved {receipt.id}{replaces}.")
    for line in (*receipt.omissions(), *receipt.sharing(cli.store.index)):
        say(line)
    if receipt.redacted:
        note("A secret in it was redacted.")
    for other in receipt.near_duplicates:
        say(f"It is a near-duplicate of {other.id}: {other.title}")
    if receipt.near_duplicates:
        note("`lorelog recall retract ID` hides the one that you do not need.")

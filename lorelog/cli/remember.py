"""`lorelog remember` and `lorelog forget`."""

import click

from ledger.errors import LorelogError
from lorelog.app import remembering
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, confirming, flag
from lorelog.cli.output import announce
from lorelog.cli.recall_changes import report_saved
from lorelog.memory import saving, status
from lorelog.memory.consolidation.retraction_reasons import UNWANTED
from lorelog.recall.memory_search import find
from projections.memory_queries import Memory


@click.command(cls=Command)
@click.argument("text", nargs=-1, required=True)
@flag("--global", "everywhere", help="It holds in every project.")
@flag("--private", help="Never share it with a team.")
@scope.project_option
def remember(
    cli: Invocation, text: tuple[str, ...], everywhere: bool, private: bool, project: str | None
) -> None:
    """Save a rule or a fact for your agents.

    `recall save` takes a kind, a body and files too.

    Example: lorelog remember "Use pnpm here, never npm"
    """
    request = remembering.request_for(" ".join(text), everywhere=everywhere, private=private)
    report_saved(cli, saving.save(cli.store, scope.context(cli, project), request))


@click.command(cls=Command)
@click.argument("words", metavar="[ID_OR_WORDS]...", nargs=-1)
@flag("--undo", help="Bring back the memory that was forgotten last.")
@scope.project_option
@confirming
def forget(cli: Invocation, words: tuple[str, ...], undo: bool, project: str | None) -> None:
    """Drop a memory, by its ID or its words.

    Agents no longer get it, and it is not learned again. `lorelog erase` destroys its text.

    Example: lorelog forget staging port
    """
    if undo == bool(words):
        raise click.UsageError("Give an ID, some words of the memory, or --undo.")
    if undo:
        status.restore(cli.store, memory := remembering.last_dropped(cli.store))
        cli.emit({"id": memory.id, "title": memory.title}, f"Restored {_named(memory)}")
        return
    typed = " ".join(words)
    memory = (
        find(cli.store.index, typed)
        if remembering.is_an_id(typed)
        else _chosen(cli, typed, project)
    )
    status.require_latest(cli.store, memory)
    changed = status.retract(cli.store, memory, UNWANTED)
    done = f"Forgot {_named(memory)}\n`lorelog forget --undo` brings it back."
    result = {"id": memory.id, "title": memory.title, "changed": changed}
    cli.emit(result, done if changed else f"Already forgotten: {_named(memory)}")


def _chosen(cli: Invocation, words: str, project: str | None) -> Memory:
    """Show the matches, and return the one that the person means."""
    found, has_every_word = remembering.matching(cli.store, words, project)
    if has_every_word and len(found) == 1:
        cli.confirm(_named(found[0]), "Forget it?", default=True)
        return found[0]
    lead = "Several memories match" if has_every_word else "No memory has every word"
    if cli.yes or not cli.can_ask:
        listing = "\n".join(map(_named, found))
        raise LorelogError("ambiguous", f"{lead}:\n{listing}", "Give the ID of the one you mean.")
    announce("\n".join([f"{lead}:", *(f"{n:>2}  {_named(m)}" for n, m in enumerate(found, 1))]))
    choice = click.IntRange(0, len(found))
    if not (number := int(click.prompt("Forget which? 0 for none", 0, type=choice, err=True))):
        raise LorelogError("declined", "Nothing was changed.")
    return found[number - 1]


def _named(memory: Memory) -> str:
    return f"{memory.id}  {memory.title}"

"""`lorelog session annotate`, `context` and `open`."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from typing import get_args

import click
import msgspec

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS
from lorelog.cli import scope, session_display
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.session_queries import answer_of, one_remote_option
from lorelog.sessions import annotations, catalogue, context_text, queries, resume_session
from lorelog.system.processes import replace_with
from lorelog.text import textfile
from lorelog.text.amounts import counted
from lorelog.text.jsonl import well_formed
from projections.session_queries import Session

BUDGET = click.IntRange(context_text.LEAST_BUDGET, context_text.MOST_BUDGET)

_KNOWN_HINTS = {
    "purpose": "What it was for.",
    "ticket": "The ticket that it belongs to.",
    "why": "Why it was needed.",
    "decision": "What it concluded.",
    "note": "Anything else, up to 8 KiB.",
}


@click.command(cls=Command)
@click.argument("id", required=False)
@flag("--self", "own", help="The session that runs this command.")
@scope.OptionGroup(*(click.option(f"--{name}", help=text) for name, text in _KNOWN_HINTS.items()))
@flag("--note-stdin", help="Read the note from standard input.")
@click.option("--outcome", type=click.Choice(annotations.OUTCOMES, case_sensitive=False))
@click.option(
    "--hint", "--set-hint", "pairs", multiple=True, metavar="NAME=VALUE", help="Any hint."
)
@click.option("--unset", multiple=True, metavar="NAME", help="Remove a hint.")
@click.option("--tag", "tags", multiple=True, metavar="TAG")
@click.option("--remove-tag", "removed_tags", multiple=True, metavar="TAG")
@scope.project_option
@one_remote_option
def annotate(
    cli: Invocation,
    id: str | None,
    own: bool,
    note_stdin: bool,
    pairs: tuple[str, ...],
    unset: tuple[str, ...],
    tags: tuple[str, ...],
    removed_tags: tuple[str, ...],
    project: str | None,
    remote: str | None,
    **known: str | None,
) -> None:
    """Say what a session was for and how it ended. Without changes, show what has been said.

    A hint has one value, which a new one replaces. Search puts hints and tags first.

    Example: lorelog session annotate --self --outcome worked --decision "It was clock skew"
    """
    if own == (id is not None) or (own and remote):
        raise click.UsageError("Give a session's ID, or --self for one on this machine.")
    given = [(name, value) for name, value in known.items() if value is not None]
    given += [*map(_hint_in, pairs), *([("note", _standard_input())] if note_stdin else [])]
    hints = {annotations.hint_name(name): well_formed(value) for name, value in given}
    if len(hints) < len(given):
        raise click.UsageError("A hint is given twice.")
    changes = annotations.AnnotationChanges(
        hints=hints,
        unset=tuple(map(annotations.hint_name, unset)),
        tags=tuple(map(annotations.tag_name, tags)),
        removed_tags=tuple(map(annotations.tag_name, removed_tags)),
    )
    if id is None:
        from lorelog.app.session_actions import own_session

        id = own_session(cli.store, scope.context(cli, project), to_change=bool(changes))
    question = queries.Annotate(well_formed(id), changes)
    result = answer_of(cli, question, project, remote)
    cli.emit(result, session_display.annotations)


@click.command(cls=Command)
@click.argument("id")
@click.option(
    "--tier",
    type=click.Choice(get_args(context_text.Tier)),
    default="excerpt",
    help="card says what it was; brief, what it did; excerpt adds its last turns.",
)
@click.option("--budget", type=BUDGET, default=context_text.USUAL_BUDGET, help="In tokens.")
@click.option(
    "--into",
    metavar="ID|current|next",
    help="Hand it to a session, with its next prompt; `next` is the next new one here.",
)
@scope.project_option
@one_remote_option
def context(
    cli: Invocation,
    id: str,
    tier: context_text.Tier,
    budget: int,
    into: str | None,
    project: str | None,
    remote: str | None,
) -> None:
    """Tell a session in plain text for any agent, within a budget.

    Example: lorelog session context f2306703 --tier brief --into current
    """
    if into is None:
        told = answer_of(cli, queries.Retell(well_formed(id), tier, budget), project, remote)
        cli.emit(told, told.text)
        return
    if remote:
        raise click.UsageError("--into would store what a remote said. Print it instead.")
    from lorelog.app.session_actions import hand_over

    here = scope.context(cli, project)
    told, to_session = hand_over(cli.store, here, id, into, tier, budget)
    who = f"The session {to_session}" if to_session else f"The next session in {here.project.name}"
    result = msgspec.structs.asdict(told) | {"into": to_session or "next"}
    cli.emit(result, f"{who} gets {counted(told.tokens, 'token')} with its next prompt.")


@click.command("open", cls=Command)
@click.argument("id")
@flag("--dry-run", help="Only print the command, as --json does too.")
@scope.project_option
def open_session(cli: Invocation, id: str, dry_run: bool, project: str | None) -> None:
    """Resume a session in its own agent, in the directory where it began.

    Example: lorelog session open f2306703
    """
    parts = catalogue.find(cli.store.index, id, scope.context(cli, project).visible)
    resume(cli, parts, dry_run=dry_run)


COMMANDS = (annotate, context, open_session)


def resume(cli: Invocation, parts: Sequence[Session], *, dry_run: bool) -> None:
    """Replace this process with the agent that resumes a session, or only print that command."""
    found = resume_session.resumption(cli.store, parts)
    if dry_run or cli.as_json:
        cli.emit(found, f"cd {shlex.quote(found.cwd)} && {shlex.join(found.command)}")
        return
    if (program := shutil.which(found.command[0])) is None:
        raise LorelogError(
            "not_installed",
            f"`{found.command[0]}` is not on the PATH.",
            f"Install {AGENTS[found.agent]}, or use `lorelog session context {found.id}`.",
        )
    program = os.path.abspath(program)
    cli.store.close()
    replace_with(program, found.command, found.cwd)


def _hint_in(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise click.UsageError(f"--hint takes NAME=VALUE, and `{pair[:80]}` has no `=`.")
    return name, value


def _standard_input() -> str:
    """Read a note from standard input, and refuse one that is too long in any encoding."""
    most = 4 * annotations.LONGEST_HINT + 4
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        limit = f"{annotations.LONGEST_HINT // 1024} KiB"
        raise LorelogError("too_large", f"The note is larger than {limit}.", "Nothing was changed.")
    return textfile.decode_prose(data)

"""`lorelog session annotate`, `context` and `open`."""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from typing import get_args

import click
import msgspec

from ledger.errors import LorelogError
from lorelog import textfile
from lorelog.agents.table import AGENTS
from lorelog.capture.sites import Site, site_of
from lorelog.cli import scope, session_display
from lorelog.cli.asking import answer_of, one_remote_option
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import counted, say
from lorelog.jsonl import well_formed
from lorelog.sessions import annotating, catalogue, handoffs, questions, resuming, retelling
from projections import projects
from projections.session_queries import Session

BUDGET = click.IntRange(retelling.LEAST_BUDGET, retelling.MOST_BUDGET)

_KNOWN_HINTS = {
    "purpose": "What it was for.",
    "ticket": "The ticket that it belongs to.",
    "why": "Why it was needed.",
    "decision": "What it concluded.",
    "note": "Anything else, up to 8 KiB.",
}


@click.command()
@click.argument("id", required=False)
@click.option("--self", "own", is_flag=True, help="The session that runs this command.")
@scope.Options(*(click.option(f"--{name}", help=text) for name, text in _KNOWN_HINTS.items()))
@click.option("--note-stdin", is_flag=True, help="Read the note from standard input.")
@click.option("--outcome", type=click.Choice(annotating.OUTCOMES, case_sensitive=False))
@click.option(
    "--hint", "--set-hint", "pairs", multiple=True, metavar="NAME=VALUE", help="Any hint."
)
@click.option("--unset", multiple=True, metavar="NAME", help="Remove a hint.")
@click.option("--tag", "tags", multiple=True, metavar="TAG")
@click.option("--remove-tag", "removed_tags", multiple=True, metavar="TAG")
@scope.project_option
@one_remote_option
@invoked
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
    hints = {annotating.hint_name(name): well_formed(value) for name, value in given}
    if len(hints) < len(given):
        raise click.UsageError("A hint is given twice.")
    changes = annotating.Changes(
        hints=hints,
        unset=tuple(map(annotating.hint_name, unset)),
        tags=tuple(map(annotating.tag_name, tags)),
        removed_tags=tuple(map(annotating.tag_name, removed_tags)),
    )
    id = _own_session(cli, project, changes) if id is None else well_formed(id)
    question = questions.Annotate(id, changes)
    result = answer_of(cli, question, project, remote)
    cli.emit(result, session_display.annotations)


@click.command()
@click.argument("id")
@click.option(
    "--tier",
    type=click.Choice(get_args(retelling.Tier)),
    default="excerpt",
    show_default=True,
    help="card says what it was; brief, what it did; excerpt adds its last turns.",
)
@click.option(
    "--budget", type=BUDGET, default=retelling.USUAL_BUDGET, show_default=True, help="In tokens."
)
@click.option(
    "--into",
    metavar="ID|current|next",
    help="Hand it to a session, with its next prompt; `next` is the next new one here.",
)
@scope.project_option
@one_remote_option
@invoked
def context(
    cli: Invocation,
    id: str,
    tier: retelling.Tier,
    budget: int,
    into: str | None,
    project: str | None,
    remote: str | None,
) -> None:
    """Tell a session in plain text for any agent, within a budget.

    Example: lorelog session context f2306703 --tier brief --into current
    """
    if into is None:
        told = answer_of(cli, questions.Retell(well_formed(id), tier, budget), project, remote)
        cli.emit(told, lambda _: say(told.text))
        return
    if remote:
        raise click.UsageError("--into would store what a remote said. Print it instead.")
    site = scope.site(cli, project)
    to_project, to_session = _addressee(cli, into, site)
    with cli.store.writing():  # Or the text could outlive an erasure that came meanwhile.
        parts = questions.Scope(site.visible).find(cli.store, id)
        budget = min(budget, handoffs.MOST_TOKENS)
        told = retelling.retell(cli.store, parts, tier, budget, to_keep=True)
        handoffs.hand(cli.store, parts, told.text, to_project, to_session)
    who = f"The session {to_session}" if to_session else f"The next session in {site.project.name}"
    cli.emit(
        msgspec.structs.asdict(told) | {"into": to_session or "next"},
        lambda _: say(f"{who} gets {counted(told.tokens, 'token')} with its next prompt."),
    )


@click.command("open")
@click.argument("id")
@click.option("--dry-run", is_flag=True, help="Only print the command, as --json does too.")
@scope.project_option
@invoked
def open_session(cli: Invocation, id: str, dry_run: bool, project: str | None) -> None:
    """Resume a session in its own agent, in the directory where it began.

    Example: lorelog session open f2306703
    """
    parts = catalogue.find(cli.store.index, id, scope.site(cli, project).visible)
    resume(cli, parts, dry_run=dry_run)


COMMANDS = (annotate, context, open_session)


def resume(cli: Invocation, parts: Sequence[Session], *, dry_run: bool) -> None:
    """Unless it only prints, the agent takes this process's place."""
    found = resuming.resumption(cli.store, parts)
    if dry_run or cli.as_json:
        cli.emit(
            found, lambda _: say(f"cd {shlex.quote(found.cwd)} && {shlex.join(found.command)}")
        )
        return
    if (program := shutil.which(found.command[0])) is None:
        raise LorelogError(
            "not_installed",
            f"`{found.command[0]}` is not on the PATH.",
            f"Install {AGENTS[found.agent]}, or use `lorelog session context {found.id}`.",
        )
    program = os.path.abspath(program)
    cli.store.close()
    os.chdir(found.cwd)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # By Python, and so by the agent too.
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(program, found.command, os.environ | {"PWD": found.cwd})


def _own_session(cli: Invocation, project: str | None, changes: annotating.Changes) -> str:
    from lorelog.capture import agent_pauses
    from lorelog.capture.intake import catch_up
    from lorelog.memory.drafting import require_capture

    site = scope.site(cli, project)
    require_capture(site)
    pauses = agent_pauses.in_force(cli.store)
    is_paused = projects.is_paused(cli.store.index, site.project) or any(
        pause.covers(*ours) for pause in pauses for ours in resuming.running(os.environ).items()
    )
    if changes and is_paused:
        raise LorelogError(
            "paused", "Capture is paused, so nothing was saved.", "`lorelog resume` ends the pause."
        )
    catch_up(cli.store, summarise=False)  # Its first turn may not have been read yet.
    return resuming.current(cli.store.index, os.environ)


def _addressee(cli: Invocation, into: str, site: Site) -> tuple[str, str]:
    """A project, and the ID of a session if there is one yet."""
    index = cli.store.index
    if into in ("current", "next"):
        id = resuming.current(index, os.environ) if into == "current" else ""
    else:
        parts = catalogue.find(index, into, site.visible)
        catalogue.require_recorded(index, parts)
        id, project = parts[-1].id, projects.get(index, parts[-1].project)
        site = site_of(index, cli.settings, project) if project else site
    if site.mode == "off":
        raise LorelogError(
            "project_off",
            f"lorelog is off for the project {site.project.name}, so its prompts get nothing.",
            "Without --into the text is printed.",
        )
    return site.project.id, id


def _hint_in(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise click.UsageError(f"--hint takes NAME=VALUE, and `{pair[:80]}` has no `=`.")
    return name, value


def _standard_input() -> str:
    """Enough of it to tell whether it is too long, in the widest encoding."""
    most = 4 * annotating.LONGEST_HINT + 4
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        limit = f"{annotating.LONGEST_HINT // 1024} KiB"
        raise LorelogError("too_large", f"The note is larger than {limit}.", "Nothing was changed.")
    return textfile.decode(data)

"""`lorelog rules`: the event filter's rules."""

import sys
from pathlib import Path
from typing import get_args

import click
import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Capture
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Group, Invocation, flag
from lorelog.cli.ledger import find_event
from lorelog.cli.output import fields, note, say, table
from lorelog.extract.filter import builtin, preview, rules_file
from lorelog.extract.filter import cleanup as cleanups
from lorelog.extract.filter.matching import Role, as_read, verdict_on
from lorelog.extract.filter.rules_file import Rulebook
from lorelog.recall.formatting import REMOVED
from lorelog.sessions import catalogue
from lorelog.text.amounts import counted
from lorelog.text.jsonl import well_formed
from lorelog.text.textfile import decode_prose, read_named
from projections import retention_queries, session_queries

_MOST_BYTES = 1 << 20
_EFFECTS = {
    "keep": "Recall and extraction take it as it is.",
    "drop": "It starts no recall, and extraction leaves it out.",
    "task": "Recall and extraction take only the task, which is not a person's words.",
    "report": "It starts no recall. Extraction takes only the report, which cannot instruct.",
}

draft_option = click.option("--rules", "draft", type=FILE, help="Try this file of rules instead.")


@click.group(cls=Group)
def rules() -> None:
    """The event filter, which keeps orchestrators' chatter out of memory.

    Example: lorelog rules check
    """


@rules.command()
@draft_option
def check(cli: Invocation, draft: Path | None) -> None:
    """Check the file of rules, and list the rules in order. Exits 1 if the file is wrong.

    Example: lorelog rules check --rules draft.json
    """
    book, file = _rulebook(cli, draft), draft or cli.paths.filter_rules
    mode = cli.settings.event_filter.mode
    listed = [
        {"name": rule.name, "action": rule.action, "on": rule.on, "about": rule.about}
        | {"built_in": rule in builtin.RULES}
        for rule in book.rules
    ]

    state = "valid" if file.exists() else "not there, so the built-in rules apply"
    disabled = ", ".join(book.disabled)
    fields(("File", f"{file} ({state})"), ("Mode", mode), ("Disabled", disabled))
    say()
    rows = [(rule.name, rule.action, ", ".join(rule.on), rule.about) for rule in book.rules]
    table(("Rule", "Action", "On", "About"), rows)
    cli.emit({"ok": True, "file": file, "mode": mode, "rules": listed, "disabled": book.disabled})


@rules.command()
@click.argument("text", required=False)
@click.option("--file", type=FILE, help="Read the text from this file, or with - from stdin.")
@click.option("--event", metavar="ID", help="A recorded event, by its ID or position.")
@click.option("--as", "role", type=click.Choice(get_args(Role)), default="prompt")
@draft_option
def explain(
    cli: Invocation,
    text: str | None,
    file: Path | None,
    event: str | None,
    role: Role,
    draft: Path | None,
) -> None:
    """Show what the rules decide about one text or event.

    Example: lorelog rules explain "You have 1 orchestration message."
    """
    given = sum(source is not None for source in (text, file, event))
    if given > 1 or (given == 0 and (cli.can_ask or sys.stdin is None)):
        raise click.UsageError("Give one of TEXT, --file and --event.")
    if event is not None:
        text, role = as_read(_capture(cli, event))
    elif text is None:
        text = read_named(file or Path("-"), _MOST_BYTES, decode_prose)
    text, mode = well_formed(text), cli.settings.event_filter.mode
    verdict = verdict_on(text, role, _rulebook(cli, draft).rules)
    rule, action, kept = msgspec.structs.astuple(verdict) if verdict else (None, "keep", text)

    fields(("Rule", rule or "none"), ("Action", f"{action}. {_EFFECTS[action]}"))
    if verdict and verdict.text:
        say(f"\n{verdict.text}")
    if verdict and mode != "on":
        note(f"`event_filter.mode` is {mode}, so for now it is taken as it is.")
    cli.emit({"mode": mode, "role": role, "rule": rule, "action": action, "text": kept})


@rules.command()
@click.option("--session", metavar="ID", help="Only this session.")
@click.option("--limit", type=scope.LIMIT, default=20, help="List at most this many.")
@draft_option
@scope.period_options
@scope.projects_options
def replay(
    cli: Invocation,
    session: str | None,
    limit: int,
    draft: Path | None,
    period: scope.PeriodOptions,
    where: scope.Projects,
) -> None:
    """Run the rules over recorded sessions, whatever the mode. Nothing is changed.

    Example: lorelog rules replay --since 7d --rules draft.json
    """
    book, index = _rulebook(cli, draft), cli.store.index
    only = period.session_filter(where.visible(cli))
    chosen = (
        session_queries.newest(index, only, -1)
        if session is None
        else catalogue.find(index, session, only.projects)
    )
    result = preview.replay(cli.store, book.rules, chosen, limit)

    extent = f"{counted(result.events, 'event')} in {counted(result.sessions, 'session')}"
    say(f"Of {extent}, the rules drop {result.dropped:,} and cut down {result.cut:,}.")
    if result.pruned:
        say(f"{counted(result.pruned, 'more event')}, {REMOVED}, could not be judged.")
    if result.matches:
        say()
        table(("Rule", "Events"), result.by_rule.most_common())
        say()
        rows = [(one.event[:12], one.rule, one.action, one.excerpt) for one in result.matches]
        table(("Event", "Rule", "Action", "Text"), rows)
    cli.emit(result)


@rules.command()
@flag("--apply", help="Retract them.")
@click.option("--undo", metavar="ID", help="Bring back what that cleanup retracted.")
@scope.projects_options
def cleanup(cli: Invocation, apply: bool, undo: str | None, where: scope.Projects) -> None:
    """List the memories that rest on nothing but chatter.

    Example: lorelog rules cleanup --apply
    """
    if apply and undo is not None:
        raise click.UsageError("Give --apply or --undo, not both.")
    if undo is not None:
        undone = cleanups.undo(cli.store, well_formed(undo))
        cli.emit(undone, f"Restored {counted(len(undone.restored), 'memory')}.")
        return
    book, projects = _rulebook(cli, None), where.visible(cli)
    work = cleanups.apply if apply else cleanups.survey
    cli.emit(work(cli.store, book.rules, projects), _show_survey)


def _show_survey(found: cleanups.CleanupPlan) -> None:
    if found.chatter:
        rows = [(one.id, one.kind, ", ".join(one.rules), one.title) for one in found.chatter]
        table(("ID", "Kind", "Rule", "Title"), rows)
        say()
    share = f"{len(found.chatter):,} of {counted(found.examined, 'memory')}"
    if found.cleanup:
        say(f"Retracted {share}. `lorelog rules cleanup --undo {found.cleanup}` undoes that.")
    else:
        say(f"Chatter: {share}." + (" Add --apply to retract." if found.chatter else ""))
    if found.unavailable:
        amount = counted(found.unavailable, "memory")
        note(f"{amount} could not be judged: the evidence is not all here.")


def _rulebook(cli: Invocation, draft: Path | None) -> Rulebook:
    if draft:
        draft.stat()  # A file that was named must exist.
    return rules_file.load(draft or cli.paths.filter_rules)


def _capture(cli: Invocation, id: str) -> Capture:
    event = find_event(cli, well_formed(id))
    if isinstance(event.body, Capture):
        return event.body
    cause = f"is a {event.header.kind}, not a capture" if event.body else "no longer has its text"
    if retention_queries.removed_among(cli.store.index, [event.position]):
        cause = f"was {REMOVED}"
    raise LorelogError(
        "nothing_to_explain",
        f"Event {event.id.hex()[:12]} {cause}, so there is nothing to explain.",
        "`lorelog rules replay` lists events that the rules know.",
    )

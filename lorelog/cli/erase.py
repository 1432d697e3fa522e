"""`lorelog erase`."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
import msgspec

from ledger.event import PERSONAL, Draft, is_team
from ledger.files import expanded
from ledger.kinds import BODIES, Capture
from lorelog import textfile
from lorelog.capture import banned, heirs, intake
from lorelog.capture.protocols import forwarding
from lorelog.cli import keys, scope
from lorelog.cli.invocation import FILE, Invocation, invoked, yes_option
from lorelog.cli.output import counted, listed, note, say
from lorelog.memory import erasure, notices
from lorelog.memory.erasure_plan import LONGEST_TEXT, Plan, Target, spellings_of
from lorelog.recall.pools import label_of
from lorelog.sessions import catalogue
from lorelog.store import Store
from lorelog.sync.reach import OUT_OF_REACH, other_devices, sentences
from lorelog.sync.spreading import Spreader
from lorelog.sync.status import DeviceView
from projections import memory_queries


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--session", "session_ids", multiple=True, metavar="ID", help="A whole session.")
@click.option("--project", metavar="PROJECT", help="A whole project: an ID, a name or a directory.")
@click.option("--text-file", type=FILE, help="Everything that holds this file's text; - for stdin.")
@click.option("--text", "ask_for_text", is_flag=True, help="The same, but ask for the text.")
@click.option("--export", "export_to", type=FILE, help="First write what is erased to this file.")
@click.option(
    "--redact/--no-redact", default=None, help="Redact that text from now on. [default: ask]"
)
@click.option("--dismiss", is_flag=True, help="Only close the notices that other devices left.")
@keys.offline_option
@click.option("--finish", is_flag=True, help="Only finish an erasure that was interrupted.")
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@yes_option
@invoked
def erase(
    cli: Invocation,
    ids: tuple[str, ...],
    session_ids: tuple[str, ...],
    project: str | None,
    text_file: Path | None,
    ask_for_text: bool,
    export_to: Path | None,
    redact: bool | None,
    dismiss: bool,
    offline: bool,
    finish: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Destroy memories and captures for good, with the memories drawn from them.

    What had been synced goes from the relay at once, and from other devices as each syncs.

    Example: lorelog erase --text-file leaked-token.txt
    """
    has_work = bool(ids or session_ids or project or text_file or ask_for_text or finish)
    if dismiss:
        _dismiss(cli, is_alone=not (has_work or dry_run))
        return
    if not has_work:
        raise click.UsageError("Name an ID, or give --session, --project, --text-file or --text.")
    if redact and not (text_file or ask_for_text):
        raise click.UsageError("--redact needs --text-file or --text.")
    text = _text(cli, text_file) if text_file or ask_for_text else None
    spellings = () if text is None else spellings_of(text)
    if not dry_run:
        intake.catch_up(cli.store, summarise=False)  # Or a copy not yet read would arrive later.
        forwarding.close_streams(cli.store, patience=0)
    unlock = None if offline or dry_run else partial(keys.unlocked, cli)
    with Spreader(cli.store, unlock) as spreader:
        spreader.pull()
        target = msgspec.structs.replace(
            _named(cli, ids, session_ids, project), spellings=spellings
        )
        doomed = erasure.preview(cli.store, target)
        files = erasure.files_holding(cli.store, target) if dry_run or not yes else []
        if dry_run:
            result = {
                "erased": 0,
                "would_erase": len(doomed.positions),
                "memories": doomed.memories,
                "files": files,
            }
            cli.emit(result, lambda _: say(_describe(cli.store, doomed, files)))
            return
        if doomed.positions or files:
            cli.confirm(_describe(cli.store, doomed, files), "Erase them for good?", yes)
        if doomed.positions:
            _offer_export(cli, doomed, export_to, ask=not yes)
        identity = spreader.identity
        along_with = [*heirs.restraints_for(cli.store, scope.site(cli, project))] if project else []
        others = other_devices(cli.store, identity) if identity and text else []
        if text:
            along_with += notices.of_text(
                cli.store, spellings, [bytes.fromhex(d.id) for d in others]
            )
            if redact := _offer_redaction(cli, redact, ask=not yes):
                along_with.append(Draft(banned.ban(text), PERSONAL))
        outcome = erasure.erase(cli.store, target, along_with=along_with)
        reach = spreader.spread(doomed)
    outcome.require_complete(by_text=bool(text))
    notes = list(sentences(reach))
    if text:
        notes += [*spreader.unsearched, *_about_the_text(doomed, others, bool(redact))]
    notes += _what_remains(outcome, by_text=bool(text))

    def render(_: object) -> None:
        nothing = "No event matches." if outcome.files else "Nothing matches."
        say(f"Erased {counted(outcome.erased, 'event')}." if outcome.erased else nothing)
        note("\n".join(notes))

    spread = {"pools": reach, "other_devices": others, "redacted": bool(redact), "notes": notes}
    cli.emit(msgspec.structs.asdict(outcome) | spread, render)


def _dismiss(cli: Invocation, *, is_alone: bool) -> None:
    if not is_alone:
        raise click.UsageError("--dismiss only closes notices, so give it alone.")
    count = notices.dismiss(cli.store)
    cli.emit({"dismissed": count}, lambda _: say(f"Dismissed {counted(count, 'notice')}."))


def _named(
    cli: Invocation, ids: Sequence[str], session_ids: Sequence[str], project: str | None
) -> Target:
    here = scope.site(cli, None).visible if session_ids else None
    parts = [part for id in session_ids for part in catalogue.find(cli.store.index, id, here)]
    return msgspec.structs.replace(
        erasure.records_named(cli.store, ids),
        sessions=frozenset((part.project, part.agent, part.id) for part in parts),
        projects=frozenset(scope.site(cli, project).project.members if project else ()),
    )


def _offer_export(cli: Invocation, doomed: Plan, path: Path | None, *, ask: bool) -> None:
    if path is None and ask:
        question = "Export them first? A file name, or Enter for no"
        answer = click.prompt(question, "", show_default=False, err=True).strip()
        path = expanded(answer) if answer else None
    if path:
        erasure.export_doomed(cli.store, doomed, path)


def _offer_redaction(cli: Invocation, wish: bool | None, *, ask: bool) -> bool:
    if wish is not None or not (ask and cli.can_ask):
        return bool(wish)
    note("Your devices can keep a salted hash of it, by which a weak password could be guessed.")
    return click.confirm("Redact this text from now on?", default=True, err=True)


def _text(cli: Invocation, file: Path | None) -> str:
    if file is None:
        if not cli.can_ask:
            raise click.UsageError("There is no terminal to ask on. Use --text-file.")
        return str(click.prompt("The text to erase", hide_input=True, err=True))
    return textfile.read_named(file, 4 * LONGEST_TEXT)


def _describe(store: Store, doomed: Plan, files: Sequence[str]) -> str:
    parts = [_describe_events(store, doomed)] if doomed.positions else []
    if files:
        parts.append(f"Knowledge bases lose the lines that hold it in these files:{listed(files)}")
    return "\n".join(parts) or "Nothing matches."


def _describe_events(store: Store, doomed: Plan) -> str:
    memories = len(doomed.memories)
    captures = sum(n for kind, n in doomed.kinds.items() if issubclass(BODIES[kind], Capture))
    lines = [
        f"This destroys {counted(len(doomed.positions), 'event')}: "
        f"{counted(memories, 'memory')}, "
        f"and {counted(captures, 'record')} from {counted(len(doomed.sessions), 'session')}."
    ]
    for pool, events in doomed.travelled.items():
        if is_team(pool):
            lines.append(f"{len(events):,} of them are in the pool {label_of(store.index, pool)}.")
    named = [_name_of(store, id) for id in doomed.memories]
    sessions = [f"session {id}" for id in doomed.sessions]
    return "\n".join(lines) + listed(named) + listed(sessions)


def _name_of(store: Store, id: str) -> str:
    """Titles are shown only on a terminal, since an agent's transcript would keep them."""
    memory = memory_queries.get(store.index, id) if sys.stderr.isatty() else None
    return f"{id}  {memory.title[:80]}" if memory else id


def _what_remains(outcome: erasure.Outcome, *, by_text: bool) -> Iterator[str]:
    if outcome.memories and not (outcome.sessions or by_text):
        yield "Earlier versions, and the sessions that memories came from, are still stored."
    if outcome.files:
        yield f"It is out of the knowledge bases, and still in these files:{listed(outcome.files)}"
    yield OUT_OF_REACH


def _about_the_text(doomed: Plan, others: list[DeviceView], redacted: bool) -> Iterator[str]:
    if any(map(is_team, doomed.travelled)):
        yield "If a teammate's agent repeated the text, their sessions hold it until they erase it."
    if others:
        names = ", ".join(device.name for device in others)
        yield (
            f"Sessions do not sync, so {names} may have recorded the text too. Erase it there as "
            "well: `lorelog status` shows a notice on each until you have."
        )
    offer = "To redact this text from now on, run this again with --redact."
    yield "This text is redacted from now on." if redacted else offer
    if doomed.spared_rules:
        yield (
            "A project rule holds the text, and was kept so that it goes on applying. Remove it "
            "with `lorelog project set default`, and erase again."
        )

"""`lorelog erase`."""

import sys
from functools import partial
from pathlib import Path

import click
import msgspec

from ledger.files import expanded
from lorelog.app import erase_records
from lorelog.app.erase_records import DoomedMemory, EraseRequest, Preview
from lorelog.cli import keys
from lorelog.cli.invocation import FILE, Command, Invocation, confirming, flag
from lorelog.cli.output import note, say
from lorelog.erasure import erasing, notices
from lorelog.erasure.plan import ErasurePlan
from lorelog.erasure.text_matching import LONGEST_TEXT
from lorelog.store import Store
from lorelog.text import textfile
from lorelog.text.amounts import counted, listed


@click.command(cls=Command)
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--session", "session_ids", multiple=True, metavar="ID", help="A whole session.")
@click.option("--project", metavar="PROJECT", help="A whole project: an ID, a name or a directory.")
@click.option("--text-file", type=FILE, help="Everything that holds this file's text; - for stdin.")
@flag("--text", "ask_for_text", help="The same, but ask for the text.")
@click.option("--export", "export_to", type=FILE, help="First write what is erased to this file.")
@click.option(
    "--redact/--no-redact", default=None, help="Redact that text from now on. [default: ask]"
)
@flag("--dismiss", help="Only close the notices that other devices left.")
@keys.offline_option
@flag("--finish", help="Only finish an erasure that was interrupted.")
@flag("--dry-run", help="Only show what would be erased.")
@confirming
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
) -> None:
    """Destroy memories and captures for good, with the memories drawn from them.

    What had been synced goes from the relay at once, and from other devices as each syncs.

    Example: lorelog erase --text-file leaked-token.txt
    """
    has_work = bool(ids or session_ids or project or text_file or ask_for_text or finish)
    if dismiss:
        if has_work or dry_run:
            raise click.UsageError("--dismiss only closes notices, so give it alone.")
        count = notices.dismiss(cli.store)
        cli.emit({"dismissed": count}, f"Dismissed {counted(count, 'notice')}.")
        return
    if not has_work:
        raise click.UsageError("Name an ID, or give --session, --project, --text-file or --text.")
    if redact and not (text_file or ask_for_text):
        raise click.UsageError("--redact needs --text-file or --text.")
    text = _text(cli, text_file) if text_file or ask_for_text else None
    request = EraseRequest(ids, session_ids, project, text)
    if dry_run:
        _show(cli, erase_records.preview(cli.store, request))
        return

    def approve(found: Preview) -> bool:
        if found.events.positions or found.files:
            cli.confirm(_describe(cli.store, found), "Erase them for good?")
        if found.events.positions:
            _offer_export(cli, found.events, export_to)
        return bool(text) and _offer_redaction(cli, redact)

    unlock = None if offline else partial(keys.unlocked, cli)
    result = erase_records.erase(cli.store, request, unlock, approve, preview_files=not cli.yes)
    fields = msgspec.structs.asdict(result)
    outcome = fields.pop("outcome")
    nothing = "No event matches." if outcome.files else "Nothing matches."
    say(f"Erased {counted(outcome.erased, 'event')}." if outcome.erased else nothing)
    note("\n".join(result.notes))
    cli.emit(msgspec.structs.asdict(outcome) | fields)


def _show(cli: Invocation, found: Preview) -> None:
    count, memories = len(found.events.positions), found.events.memories
    result = {"erased": 0, "would_erase": count, "memories": memories, "files": found.files}
    if found.events.matches or found.events.capture_matches:
        result |= {"matches": found.memories, "records": found.events.capture_matches}
    cli.emit(result, _describe(cli.store, found))


def _offer_export(cli: Invocation, plan: ErasurePlan, path: Path | None) -> None:
    if path is None and not cli.yes:
        question = "Export them first? A file name, or Enter for no"
        answer = click.prompt(question, "", show_default=False, err=True).strip()
        path = expanded(answer) if answer else None
    if path:
        erasing.export_planned(cli.store, plan, path)


def _offer_redaction(cli: Invocation, wish: bool | None) -> bool:
    if wish is not None or cli.yes or not cli.can_ask:
        return bool(wish)
    return click.confirm("Redact this text from now on?", default=True, err=True)


def _text(cli: Invocation, file: Path | None) -> str:
    if file is None:
        if not cli.can_ask:
            raise click.UsageError("There is no terminal to ask on. Use --text-file.")
        return str(click.prompt("The text to erase", hide_input=True, err=True))
    return textfile.read_named(file, 4 * LONGEST_TEXT)


def _describe(store: Store, found: Preview) -> str:
    plan, parts = found.events, []
    if plan.positions:
        named = listed([_line_for(memory, plan) for memory in found.memories])
        sessions = listed([f"session {id}" for id in plan.sessions])
        parts.append("\n".join(erase_records.extent(store, plan)) + named + sessions)
    if files := found.files:
        parts.append(f"Knowledge bases lose the lines that hold it in these files:{listed(files)}")
    return "\n".join(parts) or "Nothing matches."


def _line_for(memory: DoomedMemory, plan: ErasurePlan) -> str:
    """Describe a memory. Its title may be the secret, so it is masked or only for a terminal."""
    if not (plan.matches or plan.capture_matches):
        return f"{memory.id}  {memory.title[:80]}" if sys.stderr.isatty() else memory.id
    return f"{memory.id}  {memory.title[:80]}  ({memory.reason})"

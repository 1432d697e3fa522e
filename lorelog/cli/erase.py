"""`lorelog erase`."""

import sys
from pathlib import Path

import click
import msgspec

from ledger.errors import LorelogError
from ledger.kinds import BODIES, Capture, MemorySaved
from lorelog import textfile
from lorelog.capture import intake
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Invocation, invoked, yes_option
from lorelog.cli.output import counted, note, say
from lorelog.memory import erasure
from lorelog.memory.erasure_plan import LONGEST_TEXT, Plan, Target, spellings_of
from lorelog.recall import sessions
from lorelog.store import Store
from projections import memory_queries

OUT_OF_REACH = (
    "Erasure does not reach your agents' own transcripts, backups and exports, or remnants on the "
    "disk itself. If this was a secret, rotate it."
)
_MOST_LISTED = 15


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--session", "session_ids", multiple=True, metavar="ID", help="A whole session.")
@click.option("--project", metavar="PROJECT", help="A whole project: an ID, a name or a directory.")
@click.option("--text-file", type=FILE, help="Everything that holds this file's text; - for stdin.")
@click.option("--text", "ask_for_text", is_flag=True, help="The same, but ask for the text.")
@click.option("--export", "export_to", type=FILE, help="First write what is erased to this file.")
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
    finish: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Destroy memories and captures for good, with the memories drawn from them.

    Example: lorelog erase --text-file leaked-token.txt
    """
    if not (ids or session_ids or project or text_file or ask_for_text or finish):
        raise click.UsageError("Name an ID, or give --session, --project, --text-file or --text.")
    text = _text(cli, text_file) if text_file or ask_for_text else None
    spellings = () if text is None else spellings_of(text)
    if not dry_run:
        intake.catch_up(cli.store, summarise=False)  # Or a copy not yet read would arrive later.
    here = scope.site(cli, None).visible if session_ids else None
    parts = [part for id in session_ids for part in sessions.find(cli.store.index, id, here)]
    target: Target = msgspec.structs.replace(
        erasure.records_named(cli.store, ids),
        sessions=frozenset((part.project, part.agent, part.id) for part in parts),
        projects=frozenset(scope.site(cli, project).project.members if project else ()),
        spellings=spellings,
    )
    doomed = erasure.preview(cli.store, target)
    if dry_run:
        result = {"erased": 0, "would_erase": len(doomed.positions), "memories": doomed.memories}
        cli.emit(result, lambda _: say(_describe(cli.store, doomed)))
        return
    if doomed.positions:
        cli.confirm(_describe(cli.store, doomed), "Erase them for good?", yes)
        if export_to is None and not yes:
            answer = click.prompt(
                "Export them first? A file name, or Enter for no", "", show_default=False, err=True
            )
            export_to = Path(answer.strip()).expanduser() if answer.strip() else None
        if export_to:
            erasure.export_doomed(cli.store, doomed, export_to)
    outcome = erasure.erase(cli.store, target)
    if outcome.unreached:
        raise LorelogError(
            "erasure_incomplete",
            f"Erased, but the bytes may remain in {'; '.join(outcome.unreached)}.",
            "Deal with that, then finish with `lorelog erase --finish`.",
        )
    _report(cli, outcome, doomed)


def _text(cli: Invocation, file: Path | None) -> str:
    limit = 4 * LONGEST_TEXT
    if file is None:
        if not cli.can_ask:
            raise click.UsageError("There is no terminal to ask on. Use --text-file.")
        return str(click.prompt("The text to erase", hide_input=True, err=True))
    if str(file) == "-":
        return textfile.decode(sys.stdin.buffer.read(limit))
    return textfile.read_text(file, limit)


def _describe(store: Store, doomed: Plan) -> str:
    if not doomed.positions:
        return "Nothing matches."
    memories = doomed.kinds[MemorySaved.KIND]
    captures = sum(n for kind, n in doomed.kinds.items() if issubclass(BODIES[kind], Capture))
    lines = [
        f"This destroys {counted(len(doomed.positions), 'event')}: "
        f"{counted(memories, 'memory', 'memories')}, "
        f"and {counted(captures, 'record')} from {counted(len(doomed.sessions), 'session')}."
    ]
    # Titles are shown only on a terminal, since an agent's transcript would keep them.
    for id in doomed.memories[:_MOST_LISTED]:
        memory = memory_queries.get(store.index, id) if sys.stderr.isatty() else None
        lines.append(f"  {id}  {memory.title[:80] if memory else ''}".rstrip())
    lines += [f"  session {id}" for id in doomed.sessions[:_MOST_LISTED]]
    if max(len(doomed.memories), len(doomed.sessions)) > _MOST_LISTED:
        lines.append("  …")
    return "\n".join(lines)


def _report(cli: Invocation, outcome: erasure.Outcome, doomed: Plan) -> None:
    notes = [OUT_OF_REACH]
    if cli.paths.identity.exists():
        notes.append(
            "Memories go from the relay and your other devices as they sync; `lorelog sync now` "
            "starts that. Sessions do not sync, so erase text on each device that recorded it."
        )
    if doomed.spared_rules:
        notes.append(
            "A project rule holds the text, and was kept so that it goes on applying. Remove it "
            "with `lorelog project set default`, and erase again."
        )
    if doomed.memories and not doomed.sessions:
        notes.append(
            "Earlier versions, and the sessions that memories came from, are still stored."
        )

    def render(_: object) -> None:
        say(f"Erased {counted(outcome.erased, 'event')}." if outcome.erased else "Nothing matches.")
        note("\n".join(notes))

    cli.emit(msgspec.structs.asdict(outcome) | {"notes": notes}, render)

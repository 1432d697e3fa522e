"""`lorelog ledger` and `lorelog rebuild`."""

import re
from pathlib import Path

import click
import msgspec

from ledger import backup as backups
from ledger import verify as verification
from ledger.errors import DamagedDatabase, LorelogError
from ledger.event import DEVICE, PERSONAL, Event
from ledger.kinds import BODIES
from lorelog.app import ledger_backups
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Command, Group, Invocation, confirming, flag
from lorelog.cli.output import fields, note, say, table
from lorelog.client import control
from lorelog.knowledge import bases, indexing
from lorelog.recall import memory_search, vector_files
from lorelog.text import times
from lorelog.text.amounts import counted


class EventView(msgspec.Struct, frozen=True):
    position: int
    id: str
    kind: str
    time: str
    scope: str
    author: str
    erased: bool


@click.group(cls=Group)
def ledger() -> None:
    """Check, read, back up and restore the ledger.

    Example: lorelog ledger backup ~/backups/lorelog.db
    """


@ledger.command()
@click.option("--file", type=FILE, help="Check a backup instead.")
def verify(cli: Invocation, file: Path | None) -> int:
    """Check every hash, link and signature. Exits 1 on damage.

    Example: lorelog ledger verify --file ~/backups/lorelog.db
    """
    try:
        if file:
            with backups.opened(file) as backup:
                verdict = verification.verify(backup)
        else:
            verdict = verification.verify(cli.store.ledger.database)
    except DamagedDatabase as error:
        problem = verification.LedgerProblem(0, error.message)
        verdict = verification.Verification(False, 0, 0, [problem])

    for problem in verdict.problems:
        place = f"Position {problem.position}: " if problem.position else ""
        say(place + problem.problem)
    if verdict.ok:
        say(f"Intact: {counted(verdict.events, 'event')}, {verdict.erased:,} erased.")
    else:
        note("The ledger is damaged. `lorelog ledger restore FILE` brings back a backup.")
    cli.emit(verdict)
    return 0 if verdict.ok else 1


@ledger.command()
@click.option("--limit", type=scope.LIMIT, default=20)
@click.option("--kind", default="", help="Only kinds that start with this, such as `memory`.")
def log(cli: Invocation, limit: int, kind: str) -> None:
    """List the latest events, newest first.

    Example: lorelog ledger log --kind memory
    """
    events = [_view(event) for event in cli.store.ledger.latest(limit, kind)]
    rows = []
    for event in events:
        when = times.shown(event.time, clock=True)
        label = f"{event.kind} (erased)" if event.erased else event.kind
        rows.append((event.position, event.id[:16], when, event.scope, label))
    cli.emit({"events": events}, lambda _: table(("Position", "ID", "Time", "Scope", "Kind"), rows))


@ledger.command()
@click.argument("id")
def show(cli: Invocation, id: str) -> None:
    """Show one event: by its ID, its position, or the ID of the memory that it saved.

    Example: lorelog ledger show 42
    """
    event = find_event(cli, id.strip().lower())
    view = msgspec.structs.asdict(_view(event))
    body = _readable(msgspec.to_builtins(event.body, builtin_types=[bytes]))
    fields(*[(name.capitalize(), value) for name, value in view.items()])
    say(msgspec.json.format(msgspec.json.encode(body).decode()) if body is not None else "")
    cli.emit(view | {"body": body})


@ledger.command()
@click.argument("file", type=FILE, required=False)
@click.option("--out", type=FILE, help="The same as FILE.")
@flag("--force", help="Replace the file if it exists.")
def backup(cli: Invocation, file: Path | None, out: Path | None, force: bool) -> None:
    """Copy the ledger to one file. Agents may go on working meanwhile.

    Example: lorelog ledger backup ~/backups/lorelog.db
    """
    if (path := file or out) is None:
        raise click.UsageError("Name the file to write.")
    path, events = ledger_backups.back_up(cli.store, path, force=force)
    done = f"Backed up {counted(events, 'event')} to {path}. It is not encrypted."
    cli.emit({"path": path, "events": events}, done)


@ledger.command()
@click.argument("file", type=FILE)
@click.option("--old-home", type=FILE, help="The home it was made in. [default: what it says]")
@confirming
def restore(cli: Invocation, file: Path, old_home: Path | None) -> None:
    """Replace the ledger with a backup. The one that is replaced is kept.

    If it was made in another home directory, its rules and folders are applied to this one.

    Example: lorelog ledger restore ~/backups/lorelog.db
    """
    backup = ledger_backups.inspect(cli.paths, file, old_home)
    events = counted(backup.events, "event")
    plan = f"The {events} in {file} will replace the ledger. The present one is kept."
    if (lost := backup.losses) and lost.events:
        plan += (
            f"\nThat loses {counted(lost.memories, 'memory')} and {counted(lost.captures, 'turn')}"
            " of sessions. Later erasures, retractions, private marks and rules are carried over."
        )
    if move := backup.move:
        plan += f"\nWhat it says of folders in {move.old} will hold for those in {move.new}."
    cli.confirm(plan, "Restore it?")
    control.stop(cli.paths)
    result, rehomed, astray, lacks_keys = ledger_backups.restore(cli.paths, backup)

    say(f"Restored. The ledger has {counted(result.events, 'event')}.")
    if result.kept:
        say(f"The one that it replaced is {result.kept}.")
    if result.erased_again:
        say(f"{counted(result.erased_again, 'event')} erased since the backup stayed erased.")
    if not result.carried_over:
        note("That one is unreadable: repeat any erasure, pause or rule made since the backup.")
    if rehomed:
        say(
            f"Applied to this home: {counted(rehomed.rules, 'rule')} for paths, "
            f"{counted(rehomed.folders, 'project folder')} and "
            f"{counted(rehomed.bases, 'knowledge base')}."
        )
    if astray:
        note(
            f"These rules name folders that are not here: {', '.join(astray)}. If they were in "
            "another home directory, restore again with --old-home before your agents run."
        )
    if lacks_keys:
        note(
            "A backup holds no keys. To sync and share again, run `lorelog device join` "
            "or `lorelog identity recover`."
        )
    more = {"rehomed": rehomed, "rules_astray": astray, "lost": backup.losses}
    cli.emit(msgspec.structs.asdict(result) | more)


@click.command(cls=Command)
@flag("--vectors", help="Drop the vectors too, which take long to make.")
def rebuild(cli: Invocation, vectors: bool) -> None:
    """Drop the projections and replay them from the ledger.

    Example: lorelog rebuild --vectors
    """
    cli.store.index.rebuild()
    if vectors:
        vector_files.delete_all(cli.paths, cli.store.ledger)
        for base in bases.every(cli.store):
            indexing.drop_vectors(cli.store, base)
    events = cli.store.ledger.head().position
    cli.emit({"events": events}, f"Replayed {counted(events, 'event')}.")


def find_event(cli: Invocation, id: str) -> Event:
    """Find an event by its position, the start of its ID, or the ID of the memory it saved."""
    events = cli.store.ledger
    found = []
    if id.startswith("mem_"):
        found = events.at([memory_search.find(cli.store.index, id).position])
    elif re.fullmatch(r"[0-9]{1,12}", id):
        found = events.at([int(id)])
    if not found and re.fullmatch(r"[0-9a-f]{4,64}", id):
        found = events.starting_with(id, 2)
    if len(found) > 1:
        raise LorelogError("ambiguous", f"`{id}` starts several IDs.", "Give more of it.")
    if not found:
        raise LorelogError("not_found", f"There is no event `{id}`.", "See `lorelog ledger log`.")
    return found[0]


def _view(event: Event) -> EventView:
    header = event.header
    return EventView(
        position=event.position,
        id=event.id.hex(),
        kind=header.kind,
        time=times.iso(header.at),
        scope={DEVICE: "device", PERSONAL: "personal"}.get(header.scope, header.scope.hex()),
        author=header.author.hex(),
        erased=event.body is None and header.kind in BODIES,
    )


def _readable(value: object) -> object:
    """Replace all bytes in a nested value with hexadecimal, in which IDs are always shown."""
    if isinstance(value, dict):
        return {name: _readable(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(part) for part in value]
    return value.hex() if isinstance(value, bytes) else value

"""`lorelog ledger` and `lorelog rebuild`."""

import os
import re
from pathlib import Path

import click
import msgspec

from ledger import backup as backups
from ledger import verify as verification
from ledger.errors import DamagedDatabase, LorelogError
from ledger.event import DEVICE, PERSONAL, Event, now
from ledger.files import make_private_directory
from ledger.kinds import BODIES
from lorelog.app import restore_backup
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Invocation, invoked, yes_option
from lorelog.cli.output import fields, note, say, table
from lorelog.client import control
from lorelog.config.settings import Settings
from lorelog.memory.export_file import require_outside
from lorelog.recall import memory_search, vector_files
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.amounts import counted
from lorelog.text.jsonl import well_formed


class EventView(msgspec.Struct, frozen=True):
    position: int
    id: str
    kind: str
    time: str
    scope: str
    author: str
    erased: bool


@click.group()
def ledger() -> None:
    """Check, read, back up and restore the ledger.

    Example: lorelog ledger backup ~/backups/lorelog.db
    """


@ledger.command()
@click.option("--file", type=FILE, help="Check a backup instead.")
@invoked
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
        verdict = verification.Verification(
            False, 0, 0, [verification.LedgerProblem(0, error.message)]
        )

    def render(_: object) -> None:
        for problem in verdict.problems:
            say(
                f"Position {problem.position}: {problem.problem}"
                if problem.position
                else problem.problem
            )
        if verdict.ok:
            say(f"Intact: {counted(verdict.events, 'event')}, {verdict.erased:,} erased.")
        else:
            note("The ledger is damaged. `lorelog ledger restore FILE` brings back a backup.")

    cli.emit(verdict, render)
    return 0 if verdict.ok else 1


@ledger.command()
@click.option("--limit", type=scope.LIMIT, default=20, show_default=True)
@click.option("--kind", default="", help="Only kinds that start with this, such as `memory`.")
@invoked
def log(cli: Invocation, limit: int, kind: str) -> None:
    """List the latest events, newest first.

    Example: lorelog ledger log --kind memory
    """
    events = [_view(event) for event in cli.store.ledger.latest(limit, kind)]
    rows = [
        (
            e.position,
            e.id[:16],
            times.shown(e.time, clock=True),
            e.scope,
            f"{e.kind} (erased)" if e.erased else e.kind,
        )
        for e in events
    ]
    cli.emit({"events": events}, lambda _: table(("Position", "ID", "Time", "Scope", "Kind"), rows))


@ledger.command()
@click.argument("id")
@invoked
def show(cli: Invocation, id: str) -> None:
    """Show one event: by its ID, its position, or the ID of the memory that it saved.

    Example: lorelog ledger show 42
    """
    event = find_event(cli, id.strip().lower())
    view = msgspec.structs.asdict(_view(event))
    body = _readable(msgspec.to_builtins(event.body, builtin_types=[bytes]))

    def render(_: object) -> None:
        fields([(name.capitalize(), value) for name, value in view.items()])
        say(msgspec.json.format(msgspec.json.encode(body).decode()) if body is not None else "")

    cli.emit(view | {"body": body}, render)


@ledger.command()
@click.argument("file", type=FILE, required=False)
@click.option("--out", type=FILE, help="The same as FILE.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@invoked
def backup(cli: Invocation, file: Path | None, out: Path | None, force: bool) -> None:
    """Copy the ledger to one file. Agents may go on working meanwhile.

    Example: lorelog ledger backup ~/backups/lorelog.db
    """
    if (path := file or out) is None:
        raise click.UsageError("Name the file to write.")
    if path.is_dir():
        path /= f"lorelog-{re.sub('[-:]', '', times.iso(now())[:19])}.db"
    require_outside(cli.paths, path)
    if path.exists() and not (force and path.is_file()):
        raise LorelogError("exists", f"{path} exists.", "Choose another name, or add --force.")
    make_private_directory(path.resolve().parent)
    events = backups.back_up(cli.store.ledger.database, path.resolve(), _home())
    done = f"Backed up {counted(events, 'event')} to {path}. It is not encrypted."
    cli.emit({"path": path, "events": events}, lambda _: say(done))


@ledger.command()
@click.argument("file", type=FILE)
@click.option("--old-home", type=FILE, help="The home it was made in. [default: what it says]")
@yes_option
@invoked
def restore(cli: Invocation, file: Path, old_home: Path | None, yes: bool) -> None:
    """Replace the ledger with a backup. The one that is replaced is kept.

    If it was made in another home directory, its rules and folders are applied to this one.

    Example: lorelog ledger restore ~/backups/lorelog.db
    """
    from lorelog.app import home_move
    from lorelog.store import identity_file

    with backups.opened(file) as found:
        events = counted(backups.events_in(found), "event")
        old = well_formed(os.path.abspath(old_home)) if old_home else backups.home_of(found)
    move = home_move.Move(old, _home()) if old not in ("", "/", _home()) else None
    plan = f"The {events} in {file} will replace the ledger. The present one is kept."
    if move:
        plan += f"\nWhat it says of folders in {move.old} will hold for those in {move.new}."
    cli.confirm(plan, "Restore it?", yes)
    control.stop(cli.paths)

    result = restore_backup.restore(cli.paths, file)
    with Store(cli.paths, Settings()) as store:  # Settings that do not load are no obstacle.
        store.index.refresh()
        rehomed = home_move.rehome(store, move) if move else None
        astray = [] if old else home_move.rules_elsewhere(store, _home())
        lacks_keys = not cli.paths.identity.exists() and bool(identity_file.device_names(store))

    def render(_: object) -> None:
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

    cli.emit(msgspec.structs.asdict(result) | {"rehomed": rehomed, "rules_astray": astray}, render)


def _home() -> str:
    return well_formed(os.path.realpath(Path.home()))


@click.command()
@click.option("--vectors", is_flag=True, help="Drop the vectors too, which take long to make.")
@invoked
def rebuild(cli: Invocation, vectors: bool) -> None:
    """Drop the projections and replay them from the ledger.

    Example: lorelog rebuild --vectors
    """
    cli.store.index.rebuild()
    if vectors:
        from lorelog.knowledge import bases, indexing

        vector_files.delete_all(cli.paths, cli.store.ledger)
        for base in bases.every(cli.store):
            indexing.drop_vectors(cli.store, base)
    events = cli.store.ledger.head().position
    cli.emit({"events": events}, lambda _: say(f"Replayed {counted(events, 'event')}."))


def find_event(cli: Invocation, id: str) -> Event:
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
    """IDs in hexadecimal, as everywhere else."""
    if isinstance(value, dict):
        return {name: _readable(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(part) for part in value]
    return value.hex() if isinstance(value, bytes) else value

"""`lorelog relay backup`, `restore` and `move`, which copy a relay's database."""

import asyncio
from pathlib import Path

import click

from ledger.errors import LorelogError
from lorelog.cli.invocation import FILE, Command, Invocation, confirming, flag
from lorelog.cli.relay_database import database_of, database_option
from lorelog.sync import hosted_relay, served_relay
from lorelog.text.amounts import counted
from relay.server import backups
from relay.server.database import require_driver
from relay.server.location import Location, locate


@click.command(cls=Command)
@click.option("--out", type=FILE, required=True, help="The file to create.")
@database_option
def backup(cli: Invocation, out: Path, database: str | None) -> None:
    """Copy the relay's database to one file. The relay may be running.

    Example: lorelog relay backup --out relay-backup.db
    """
    source = _unambiguous_database(cli, database)
    rows = backups.back_up(source, out)
    done = f"Wrote {out}, with {_contents(rows)} from {source}."
    cli.emit({"file": out, "database": source, "copied": rows}, done)


@click.command(cls=Command)
@click.argument("file", type=FILE)
@flag("--replace", help="Delete what the database holds now.")
@database_option
def restore(cli: Invocation, file: Path, replace: bool, database: str | None) -> None:
    """Fill a stopped relay's database from a backup, and put it in catch-up mode.

    Example: lorelog relay restore relay-backup.db --replace
    """
    target = _unambiguous_database(cli, database)
    rows = backups.restore(file, target, replace=replace)
    done = (
        f"Restored {_contents(rows)} to {target}.\n"
        "Start the relay. It takes only what it has lost, until devices have synced and you run:\n"
        "  lorelog relay catch-up off"
    )
    cli.emit({"file": file, "database": target, "copied": rows, "catch_up": True}, done)


@click.command(cls=Command)
@click.option(
    "--from", "source", type=FILE, help="The SQLite file. [relay.db in the data directory]"
)
@click.option(
    "--database",
    "--to",
    metavar="URL",
    help="An empty PostgreSQL database. [`remote_database_file`]",
)
@confirming
def move(cli: Invocation, source: Path | None, database: str | None) -> None:
    """Copy a stopped SQLite relay into PostgreSQL. Devices notice nothing.

    Example: lorelog relay move --to postgresql://lorelog@db.example.com/relay
    """
    source = (source or hosted_relay.database(cli.paths)).absolute()
    target = database_of(cli, database)
    if isinstance(target, Path):
        raise click.UsageError("Give --to a postgresql:// URL, or set `remote_database_file`.")
    require_driver(target)
    # This import needs the PostgreSQL driver, which is an extra.
    from relay.server.postgres_copy import copy_to_postgres

    cli.confirm(f"Everything in {source} will be copied to {target}.", "Copy it?")
    rows = asyncio.run(copy_to_postgres(source, target))
    done = (
        f"Copied {_contents(rows)}. Start the relay on {target}.\n"
        f"Do not serve from {source} again: it is now a backup, and will fall behind."
    )
    cli.emit({"from": source, "database": target, "copied": rows}, done)


def _unambiguous_database(cli: Invocation, named: str | None) -> Location:
    """Refuse the default if the relay runs with another database, since the default is stale."""
    location, served = database_of(cli, named), served_relay.find(cli.paths)
    if not named and served and served.database:
        used = locate(served.database)
        if str(used) != str(location):
            raise LorelogError(
                "ambiguous_database",
                f"The relay last ran with {used}, but the default is {location}.",
                "Name the one that you mean with --database.",
            )
    return location


def _contents(rows: dict[str, int]) -> str:
    return (
        f"{counted(rows['accounts'], 'account')}, {counted(rows['pools'], 'pool')} and "
        f"{counted(rows['entries'], 'entry')}"
    )

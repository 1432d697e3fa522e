"""`lorelog relay`: the commands for a relay's operator, other than those for accounts."""

import asyncio
import time
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import asdict

from identity.codes import encode_token
from ledger.errors import LorelogError
from ledger.files import open_private
from lorelog.cli.invocation import FILE, Group, Invocation, confirming, flag
from lorelog.cli.relay_accounts import accounts
from lorelog.cli.relay_database import database_of, database_option
from lorelog.sync import hosted_relay, served_relay
from lorelog.text.amounts import counted
from relay.address import listen_address, origin
from relay.server import backups, catch_up_mode
from relay.server.database import require_driver, run_on
from relay.server.driver import Driver
from relay.server.location import Location, locate
from relay.server.tokens import issue_token

MOST_LABEL_CHARACTERS = 100


@click.group(cls=Group, commands=[accounts])
def relay() -> None:
    """Operate a relay. `lorelog serve remote` runs one.

    Example: lorelog relay token --out token.txt
    """


@relay.command()
@database_option
def status(cli: Invocation, database: str | None) -> int:
    """Check this machine's relay, its certificate and its quotas. Exits 1 unless all is well.

    Example: lorelog relay status --json
    """
    from lorelog.cli.health import print_checks
    from lorelog.health.relay import relay_status

    settings = cli.settings
    served = served_relay.find(cli.paths) or served_relay.ServedRelay(
        origin("http", *listen_address(settings.remote_listen))
    )
    named = database_of(cli, database) if database else None
    found = relay_status(cli.paths, settings, served, named)
    ok = all(check.status == "ok" for check in found.checks)
    cli.emit({"ok": ok, **asdict(found)}, lambda _: print_checks(cli, found.checks))
    return 0 if ok else 1


@relay.command()
@click.option("--out", type=FILE, required=True, help="The file to create.")
@click.option(
    "--hours", type=click.IntRange(1, 24 * 365), default=72, help="How long it stays valid."
)
@click.option("--label", default="", help="Your name for the account, in `relay accounts`.")
@database_option
def token(cli: Invocation, out: Path, hours: int, label: str, database: str | None) -> None:
    """Make a token that lets one person enrol on this relay.

    Example: lorelog relay token --out token.txt
    """
    if len(label := label.strip()) > MOST_LABEL_CHARACTERS or not label.isprintable():
        raise click.UsageError(f"--label takes one line of {MOST_LABEL_CHARACTERS} characters.")
    path, expires = database_of(cli, database), int(time.time()) + hours * 3600
    try:
        file = open(out, "x", encoding="ascii", opener=open_private)  # noqa: SIM115
    except FileExistsError:
        raise LorelogError("exists", f"{out} exists already.", "Name a new file.") from None
    try:
        with file:
            file.write(encode_token(issue_token(path, expires, label)) + "\n")
    except BaseException:
        out.unlink()
        raise
    result = {"file": out, "database": path, "expires": datetime.fromtimestamp(expires, UTC)}
    cli.emit(
        result,
        f"Wrote {out}. It enrols one person within {hours} h on the relay that uses {path}.\n"
        f"They run: lorelog sync enrol URL --token-file {out.name}",
    )


@relay.command("catch-up")
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@database_option
def catch_up(cli: Invocation, switch: str | None, database: str | None) -> None:
    """Show or switch the mode in which devices refill a restored relay and send nothing new.

    Example: lorelog relay catch-up off
    """

    async def apply(driver: Driver) -> int | None:
        if switch == "on":
            await catch_up_mode.begin_catch_up(driver, time.time())
        elif switch == "off":
            await catch_up_mode.end_catch_up(driver)
        return await catch_up_mode.catching_up_since(driver)

    seconds = run_on(database_of(cli, database), apply)
    since = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    text = (
        f"Catching up since {since:%Y-%m-%d %H:%M} UTC: the relay takes only what it has lost.\n"
        "Once devices have synced, run: lorelog relay catch-up off"
        if since
        else "Not catching up: the relay takes new entries."
    )
    cli.emit({"catch_up": since is not None, "since": since}, text)


@relay.command()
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


@relay.command()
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


@relay.command()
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

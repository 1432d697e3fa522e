"""`lorelog relay`: what a relay's operator does beside running it."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from ledger.errors import LorelogError
from ledger.files import open_private
from lorelog.cli.invocation import FILE, Invocation, invoked
from lorelog.cli.output import say

database_option: Callable[[Any], Any] = click.option(
    "--database", metavar="PATH", help="The relay's SQLite file. [relay.db in the data directory]"
)


def database_path(cli: Invocation, named: str | None) -> Path:
    if not named:
        return cli.paths.data / "relay.db"
    # Only the scheme is repeated, since the rest may hold a password.
    if (url := re.match(r"([a-z][a-z\d+]*)://", named, re.IGNORECASE)) and url[1] != "sqlite":
        raise LorelogError(
            "unsupported_database",
            f"This relay keeps its data in SQLite, and cannot use {url[0]}.",
            "Give --database the path of a file, or leave it out.",
        )
    return Path(named.removeprefix("sqlite://")).expanduser().absolute()


@click.group()
def relay() -> None:
    """Operate a relay. `lorelog serve remote` runs one."""


@relay.command()
@click.option("--out", type=FILE, required=True, help="The file to create.")
@click.option(
    "--hours",
    type=click.IntRange(1, 24 * 365),
    default=72,
    show_default=True,
    help="How long it stays valid.",
)
@database_option
@invoked
def token(cli: Invocation, out: Path, hours: int, database: str | None) -> None:
    """Make a token that lets one person enrol on this relay.

    Example: lorelog relay token --out token.txt
    """
    from identity.codes import encode_token
    from relay.server.tokens import issue_token

    path, expires = database_path(cli, database), int(time.time()) + hours * 3600
    try:
        file = open(out, "x", encoding="ascii", opener=open_private)  # noqa: SIM115
    except FileExistsError:
        raise LorelogError("exists", f"{out} exists already.", "Name a new file.") from None
    try:
        with file:
            file.write(encode_token(issue_token(path, expires)) + "\n")
    except BaseException:
        out.unlink()
        raise
    result = {"file": out, "database": path, "expires": datetime.fromtimestamp(expires, UTC)}
    cli.emit(
        result,
        lambda _: say(
            f"Wrote {out}. It enrols one person within {hours} h on the relay that uses {path}.\n"
            f"They run: lorelog sync enrol URL --token-file {out.name}"
        ),
    )

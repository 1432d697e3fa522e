"""Finds a relay's database, from `--database`, the settings or the default file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.cli.invocation import Invocation
from lorelog.cli.output import note
from lorelog.text.textfile import read_text

if TYPE_CHECKING:
    from lorelog.config.settings import Settings
    from relay.server.location import Location

MOST_URL_BYTES = 8192

database_option: Callable[[Any], Any] = click.option(
    "--database",
    metavar="PATH|URL",
    help="A SQLite file, or postgresql://USER@HOST/NAME. "
    "[`remote_database_file`, else relay.db in the data directory]",
)


def database_of(cli: Invocation, named: str | None) -> "Location":
    from relay.server.location import locate

    if not named:
        return configured_database(cli, cli.settings)
    location = locate(named)
    if not isinstance(location, Path) and location.has_password:
        note(
            "The password in --database shows in `ps`. "
            "Prefer PGPASSWORD, ~/.pgpass or `remote_database_file`."
        )
    return location


def configured_database(cli: Invocation, settings: "Settings") -> "Location":
    from relay.server.location import locate

    if not settings.remote_database_file:
        return default_database(cli)
    if "postgres" in (named := settings.remote_database_file).lower() and ":/" in named:
        raise _misconfigured("`remote_database_file` holds a URL, and not the name of a file.")
    file = cli.paths.config_file.parent / expanded(named)
    text = read_text(file, MOST_URL_BYTES).strip()
    # Taken for a path, a mistyped URL would start an empty relay, in a file named after a password.
    if "://" not in text or isinstance(location := locate(text), Path):
        raise _misconfigured(f"{file} does not hold a PostgreSQL URL.")
    return location


def default_database(cli: Invocation) -> Path:
    return cli.paths.data / "relay.db"


def _misconfigured(message: str) -> LorelogError:
    hint = "Name a file whose one line is postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    return LorelogError("invalid_config", message, hint)

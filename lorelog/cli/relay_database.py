"""Finds a relay's database, from `--database`, the settings or the default file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lorelog.cli.invocation import Invocation
from lorelog.cli.output import announce

if TYPE_CHECKING:
    from relay.server.location import Location


database_option: Callable[[Any], Any] = click.option(
    "--database",
    metavar="PATH|URL",
    help="A SQLite file, or postgresql://USER@HOST/NAME. "
    "[`remote_database_file`, else relay.db in the data directory]",
)


def database_of(cli: Invocation, named: str | None) -> "Location":
    from lorelog.sync.served_relay import configured_database
    from relay.server.location import locate

    if not named:
        return configured_database(cli.paths, cli.settings)
    location = locate(named)
    if not isinstance(location, Path) and location.has_password:
        announce(
            "The password in --database shows in `ps`. "
            "Prefer PGPASSWORD, ~/.pgpass or `remote_database_file`."
        )
    return location

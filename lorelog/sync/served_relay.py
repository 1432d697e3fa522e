"""Records and finds the address and the database of the relay that this machine serves."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ledger.errors import LorelogError
from ledger.files import expanded, make_private_directory, write_atomically
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.sync import hosted_relay
from lorelog.text.textfile import read_text

if TYPE_CHECKING:
    from relay.server.location import Location

MOST_URL_BYTES = 8192


class ServedRelay(msgspec.Struct, frozen=True):
    url: str
    public_origin: str | None = None
    database: str = ""
    """What `--database` named, without a password. If it is empty, the settings decide."""
    stopped: bool = False
    """Whether it was stopped on purpose, which a relay that died was not."""


def record(paths: Paths, relay: ServedRelay) -> None:
    make_private_directory(paths.data)
    write_atomically(paths.served_relay, msgspec.json.encode(relay))


def recorded(paths: Paths) -> ServedRelay | None:
    """The relay that `serve remote` started last with this data directory."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(paths.served_relay.read_bytes(), type=ServedRelay)
    return None


def find(paths: Paths) -> ServedRelay | None:
    """The relay of `sync host`, or else that of `serve remote`."""
    if (hosting := hosted_relay.load(paths)) and (
        url := hosted_relay.local_url(paths, hosting.pin)
    ):
        return ServedRelay(url, database=str(hosted_relay.database(paths)))
    return recorded(paths)


def configured_database(paths: Paths, settings: Settings) -> "Location":
    from relay.server.location import locate

    if not settings.remote_database_file:
        return hosted_relay.database(paths)
    if "postgres" in (named := settings.remote_database_file).lower() and ":/" in named:
        raise _misconfigured("`remote_database_file` holds a URL, and not the name of a file.")
    file = paths.config_file.parent / expanded(named)
    text = read_text(file, MOST_URL_BYTES).strip()
    # Taken for a path, a mistyped URL would start an empty relay, in a file named after a password.
    if "://" not in text or isinstance(location := locate(text), Path):
        raise _misconfigured(f"{file} does not hold a PostgreSQL URL.")
    return location


def _misconfigured(message: str) -> LorelogError:
    hint = "Name a file whose one line is postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    return LorelogError("invalid_config", message, hint)

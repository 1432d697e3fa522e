"""Parses a relay's database location: a SQLite file, or a PostgreSQL URL."""

import re
from pathlib import Path

from ledger.errors import LorelogError
from ledger.files import expanded

_URL = re.compile(r"postgres(?:ql)?://(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@?#\s]*)(?:\?([^@#]*))?")
_NAMING = ("host=", "port=", "dbname=", "user=")
_EXAMPLE = "postgresql://USER@HOST:PORT/DATABASE"


class PostgresUrl:
    """A PostgreSQL URL that prints without its password. `secret` is the whole URL."""

    def __init__(self, text: str) -> None:
        scheme, mark, rest = text.partition("://")
        self.secret = scheme.lower() + mark + rest
        # With a bare @ or / in a password there is no telling where the password ends.
        if not (parts := _URL.fullmatch(self.secret)):
            raise unreadable_url()
        user, password, place, query = parts.groups("")
        options = query.split("&")
        self.has_password = bool(password) or any("password=" in option for option in options)
        naming = "&".join(option for option in options if option.startswith(_NAMING))
        others = "&".join(option for option in options if "password=" not in option)
        start = f"postgresql://{user}{user and '@'}{place}"
        self._shown = f"{start}{naming and '?'}{naming}"
        self.without_password = f"{start}{others and '?'}{others}"

    def __repr__(self) -> str:
        return self._shown


Location = Path | PostgresUrl


def locate(text: str) -> Location:
    """Parse a database location. A connection string is never taken for a path, nor quoted."""
    text = text.strip()
    if re.match(r"postgres(ql)?:", text, re.IGNORECASE):
        return PostgresUrl(text)
    text = text.removeprefix("sqlite://")
    if "://" in text or re.search(r"(^|\s)(host|dbname|user|password)\s*=", text):
        raise LorelogError(
            "unsupported_database",
            "A relay keeps its data in SQLite or PostgreSQL, and that names neither.",
            f"Give the path of a file, or {_EXAMPLE}.",
        )
    return expanded(text).absolute()


def unreadable_url() -> LorelogError:
    return LorelogError(
        "invalid_database_url",
        "The PostgreSQL URL cannot be read, or one of its options cannot be used.",
        f"Write {_EXAMPLE}. In a name or password, write @ / ? # as %40 %2F %3F %23.",
    )


def in_use(location: Location) -> LorelogError:
    message = f"A relay or another program has {location} open."
    return LorelogError("relay_running", message, "Stop it, and try again.")


def not_empty(location: Location, table: str) -> LorelogError:
    return LorelogError(
        "not_empty",
        f"{location} holds a relay's {table} already. Nothing was copied.",
        "Name an empty database, or overwrite it with `relay restore --replace`. "
        "Two relays cannot be merged.",
    )

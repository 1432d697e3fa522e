"""Has the running service answer the plainest searches, before the command line loads.

Loading the command line takes ten times as long as starting Python, so this imports next to
nothing. It knows only the commonest options, and leaves any other search to the command.
"""

import marshal
import os
import sys
import time

from lorelog import __version__
from lorelog.client.connection import exchange
from lorelog.config import default_paths

ANSWERED = b"answered\0"
"""Starts the reply of a service that has run the search."""

_PATIENCE = 5.0


def search(arguments: list[str]) -> tuple[str, str] | None:
    """Have the service search. Returns text for stderr and stdout, or None if it cannot."""
    group = arguments[0] if arguments[:1] in (["recall"], ["session"]) else ""
    verb, *rest = arguments[bool(group) :] or [""]
    if verb != "search" or (options := _parse(group, rest)) is None:
        return None
    config_file, data = default_paths.locate(os.environ)
    variables = {name: text for name, text in os.environ.items() if name.startswith("LORELOG_")}
    fields = (process_settings(), config_file, data, os.getcwd(), variables, group, *options)
    # `marshal` is built in, unlike `json`, and only this user can reach the socket.
    request = b"search\0%b\0\0%b" % (__version__.encode(), marshal.dumps(fields))
    answer = exchange(default_paths.socket_of(data), request, _PATIENCE)
    return marshal.loads(answer[len(ANSWERED) :]) if answer.startswith(ANSWERED) else None


def process_settings() -> str:
    """The version, home and time zone, which the service must share with a caller to answer it."""
    zone = (os.environ.get("TZ"), time.tzname, time.timezone)
    return repr((__file__, __version__, os.path.expanduser("~"), sys.getfilesystemencoding(), zone))


def _parse(group: str, arguments: list[str]) -> tuple[str, int, bool, bool, bool] | None:
    """Parse the query, `--limit`, `--by`, `--all-projects` and `--json`. None for other options."""
    words, flags, limit, by, rest = list[str](), set[str](), "10", "session", iter(arguments)
    for word in rest:
        if word == "--":
            words += rest
        elif word == "--limit":
            limit = next(rest, "")
        elif word == "--by" and group == "session":
            by = next(rest, "")
        elif word in ("--json", "--all-projects"):
            flags.add(word)
        elif word.startswith("-"):
            return None
        else:
            words.append(word)
    if not (words and limit.isdecimal() and len(limit) <= 3 and 0 < int(limit) <= 200):
        return None
    if by not in ("session", "turn"):
        return None
    return (
        " ".join(words),
        int(limit),
        by == "session",
        "--all-projects" in flags,
        "--json" in flags,
    )

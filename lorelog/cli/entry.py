"""Where the `lorelog` command starts. It offers a search to the service before loading the rest.

Importing the command line takes ten times as long as starting Python, and the service has done
that already. So this imports next to nothing, and `delegated.py` runs the command over there.
"""

import marshal
import os
import sys
import time

from lorelog import __version__
from lorelog.config import places
from lorelog.hook import exchange

DELEGATED = ["recall", "search"]
"""It changes nothing, so it can be run again here whatever became of it there."""

PRINTED = b"printed\0"
"""Starts the answer of a service that has run it."""

_PATIENCE = 5.0


def main() -> None:
    try:
        if sys.argv[1:3] == DELEGATED and (printed := _ask_the_service()) is not None:
            for descriptor, text in printed:
                with open(descriptor, "wb", closefd=False) as stream:
                    stream.write(text.encode(errors="replace"))
            os._exit(0)  # Nothing is open, and an orderly exit takes a few milliseconds.
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(1)
    except OSError:
        pass  # Most often there is no service. Any other cause is met again below, and named.

    from lorelog.cli import main as whole

    whole.main()


def surroundings() -> str:
    """What shapes a command's output and cannot be lent to one thread of another process."""
    zone = (os.environ.get("TZ"), time.tzname, time.timezone)
    return repr((__file__, __version__, os.path.expanduser("~"), sys.getfilesystemencoding(), zone))


def _ask_the_service() -> list[tuple[int, str]] | None:
    config_file, data = places.locate(os.environ)
    variables = {name: text for name, text in os.environ.items() if name.startswith("LORELOG_")}
    errand = (surroundings(), config_file, data, os.getcwd(), variables, sys.argv[1:])
    # `marshal` is built in, unlike `json`, and only this user can reach the socket.
    request = b"command\0%b\0\0%b" % (__version__.encode(), marshal.dumps(errand))
    answer = exchange(places.socket_of(data), request, _PATIENCE)
    return marshal.loads(answer[len(PRINTED) :]) if answer.startswith(PRINTED) else None

"""`lorelog ui`."""

import getpass
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import click

from ledger.errors import LorelogError
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import note, say
from lorelog.client import control
from lorelog.system.processes import start_detached
from lorelog.text.amounts import counted
from lorelog.ui import login_tokens


@click.command(cls=Command)
@flag("--no-open", help="Only print the link.")
@flag("--sign-out", help="Instead, sign out every browser.")
def ui(cli: Invocation, no_open: bool, sign_out: bool) -> None:
    """Open your memory in a browser. The link works once, for five minutes.

    Example: lorelog ui --no-open
    """
    if sign_out:
        count = login_tokens.revoke_all(cli.paths)
        cli.emit({"signed_out": count}, f"Signed out {counted(count, 'browser')}.")
        return
    origin = _service_url(cli)
    url = f"{origin}/ui/sign-in?link={login_tokens.issue(cli.paths, 'link')}"
    tunnel = None if _has_display(os.environ) else _tunnel_to(origin)
    opened = not (no_open or tunnel) and _open(url)

    if tunnel:
        note(f"There is no display here. To use a browser elsewhere, run there:\n\n  {tunnel}\n")
    note(f"{'If no browser has opened, open' if opened else 'Open'} this link. It works once:")
    say(url)
    cli.emit({"url": url, "opened": opened, "ssh": tunnel})


def _service_url(cli: Invocation) -> str:
    control.start(cli.paths)
    if not (service := control.status(cli.paths)).url:
        raise LorelogError(
            "not_listening",
            f"{service.url_problem or 'The service does not answer.'} Hooks do not need the port.",
            f'Set "local_listen" in {cli.paths.config_file} to a free port, or to "127.0.0.1:0" '
            "for any. Then run `lorelog serve stop`, and this again.",
        )
    return service.url


def _has_display(environment: Mapping[str, str]) -> bool:
    """Whether a browser can open here. Editors over SSH set BROWSER, and forward the port."""
    if any(environment.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
        return True
    return sys.platform == "darwin" and not environment.get("SSH_CONNECTION")


def _tunnel_to(origin: str) -> str:
    address = urlsplit(origin).netloc
    reached_at = os.environ.get("SSH_CONNECTION", "").split()[2:]
    host, port = reached_at if len(reached_at) == 2 else (socket.gethostname(), "22")
    with suppress(KeyError, OSError):
        host = f"{getpass.getuser()}@{host}"
    target = host if port == "22" else f"-p {port} {host}"
    return f"ssh -N -L {address}:{address} {target}"


def _open(url: str) -> bool:
    """Open a URL in a browser, from another process, since a browser may print or never return."""
    script = "import sys, webbrowser; sys.exit(not webbrowser.open(input()))"
    opener = start_detached([sys.executable, "-I", "-c", script], stdin=subprocess.PIPE)
    try:
        opener.communicate(url.encode(), timeout=3)
    except subprocess.TimeoutExpired:
        return True
    return opener.returncode == 0

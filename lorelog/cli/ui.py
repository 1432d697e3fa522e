"""`lorelog ui`."""

import getpass
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import click

from ledger.errors import LorelogError
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import counted, note, say
from lorelog.service import client
from lorelog.ui import passes


@click.command()
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--sign-out", is_flag=True, help="Instead, sign out every browser.")
@invoked
def ui(cli: Invocation, no_open: bool, sign_out: bool) -> None:
    """Open your memory in a browser. The link works once, for five minutes.

    Example: lorelog ui --no-open
    """
    if sign_out:
        count = passes.revoke_all(cli.paths)
        cli.emit({"signed_out": count}, lambda _: say(f"Signed out {counted(count, 'browser')}."))
        return
    site = _site(cli)
    url = f"{site}/ui/sign-in?link={passes.issue(cli.paths, 'link')}"
    tunnel = None if _has_display(os.environ) else _tunnel_to(site)
    opened = not (no_open or tunnel) and _open(url)

    def render(_: object) -> None:
        if tunnel:
            note(
                f"There is no display here. To use a browser elsewhere, run there:\n\n  {tunnel}\n"
            )
        note(f"{'If no browser has opened, open' if opened else 'Open'} this link. It works once:")
        say(url)

    cli.emit({"url": url, "opened": opened, "ssh": tunnel}, render)


def _site(cli: Invocation) -> str:
    client.start(cli.paths)
    if not (service := client.status(cli.paths)).url:
        raise LorelogError(
            "not_listening",
            f"{service.url_problem or 'The service does not answer.'} Hooks do not need the port.",
            f'Set "local_listen" in {cli.paths.config_file} to a free port, or to "127.0.0.1:0" '
            "for any. Then run `lorelog serve stop`, and this again.",
        )
    return service.url


def _has_display(environment: Mapping[str, str]) -> bool:
    """Editors that work over SSH set BROWSER, and forward the port themselves."""
    if any(environment.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
        return True
    return sys.platform == "darwin" and not environment.get("SSH_CONNECTION")


def _tunnel_to(site: str) -> str:
    address = urlsplit(site).netloc
    reached_at = os.environ.get("SSH_CONNECTION", "").split()[2:]
    host, port = reached_at if len(reached_at) == 2 else (socket.gethostname(), "22")
    with suppress(KeyError, OSError):
        host = f"{getpass.getuser()}@{host}"
    target = host if port == "22" else f"-p {port} {host}"
    return f"ssh -N -L {address}:{address} {target}"


def _open(url: str) -> bool:
    """In a process of its own, since a browser may print, or not return until it is closed."""
    import subprocess

    nothing = subprocess.DEVNULL
    script = "import sys, webbrowser; sys.exit(not webbrowser.open(input()))"
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", script],
        stdin=subprocess.PIPE,
        stdout=nothing,
        stderr=nothing,
        start_new_session=True,
    )
    try:
        opener.communicate(url.encode(), timeout=3)
    except subprocess.TimeoutExpired:
        return True
    return opener.returncode == 0

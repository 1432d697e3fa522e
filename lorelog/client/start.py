"""Starts the service in the background, with only the variables that it needs."""

import marshal
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from ledger.files import FileLock
from lorelog.client.connection import exchange
from lorelog.system.processes import start_detached

# The service outlives the agent that starts it, and must not act with that agent's keys or choices.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_FOR_THE_KEYRING = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_FOR_DOWNLOADS = ("HF_HUB_", "HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_")
_PER_AGENT = (
    "LORELOG_PROMPT_CONTEXT",
    "LORELOG_SEARCH_CONTEXT",
    "LORELOG_FIX_CONTEXT",
    "LORELOG_INJECTION",
    "LORELOG_POOL_TOKEN",
)


def start_and_ask(socket: str, data: Path, config: str, request: bytes, patience: float) -> bytes:
    deadline = time.monotonic() + patience
    starting, running = FileLock(data / "start.lock"), FileLock(data / "service.lock")
    child = None
    with ExitStack() as held:
        while (remaining := deadline - time.monotonic()) > 0:
            with suppress(FileNotFoundError, ConnectionError):
                return exchange(socket, request, remaining)
            if child is None and starting.acquire(0):
                held.callback(starting.release)  # A caller that lives on must not shut hooks out.
                if running.acquire(0):
                    running.release()
                    child = _spawn(data, config)
            elif child and child.poll():
                break
            time.sleep(0.005)
    raise TimeoutError


def _spawn(data: Path, config: str) -> subprocess.Popen[bytes]:
    """Start the service. It has the settings loaded, so it picks the variables that they name."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED + _FOR_THE_KEYRING
        or name.upper().startswith(_FOR_DOWNLOADS)
        or (name.startswith("LORELOG_") and not name.startswith(_PER_AGENT))
    }
    words = ["--config", config, "--data-dir", str(data), "serve", "local", "--on-demand"]
    command = [sys.executable, "-P", "-m", "lorelog", *words]
    child = start_detached(command, cwd="/", env=environment, stdin=subprocess.PIPE)
    assert child.stdin is not None
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(marshal.dumps(dict(os.environ)))
    return child

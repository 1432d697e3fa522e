"""Starts the service in the background, with only the variables that it needs."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import LorelogError
from ledger.files import FileLock
from lorelog.client.connection import exchange
from lorelog.system.processes import start_detached

if TYPE_CHECKING:
    from lorelog.config.settings import Settings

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
            time.sleep(0.015)
    raise TimeoutError


def _spawn(data: Path, config: str) -> subprocess.Popen[bytes]:
    from lorelog.client import agent_variables

    settings = _settings_in(config)
    keys = [server.api_key_env for server in settings.recall_search.embeddings.values()]
    named = {*_INHERITED, *_FOR_THE_KEYRING, *keys, settings.provider.openai.api_key_env}
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in named
        or name.upper().startswith(_FOR_DOWNLOADS)
        or (name.startswith("LORELOG_") and not name.startswith(_PER_AGENT))
    }
    environment |= agent_variables.public(data, os.environ)
    environment |= agent_variables.credentials({**os.environ, **environment}, settings.provider)
    paths = ["--config", config, "--data-dir", str(data)]
    return start_detached(
        [sys.executable, "-P", "-m", "lorelog", *paths, "serve", "local", "--exit-when-idle"],
        cwd="/",
        env=environment,
    )


def _settings_in(config: str) -> "Settings":
    """The settings, or the defaults if they cannot be read."""
    from lorelog.config.loading import load
    from lorelog.config.settings import Settings

    try:
        return load(Path(config), {})
    except (LorelogError, OSError):
        return Settings()

"""The hook's slow path: leave a note, start the service, and wait for it a little while."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import LorelogError
from ledger.files import FileLock, make_private_directory
from lorelog.agents.hook_call import HookCall, injecting, parse_request
from lorelog.capture import spool
from lorelog.hook import exchange

if TYPE_CHECKING:
    from lorelog.config.settings import Settings

PATIENCE = 2.0
UNREACHABLE = "lorelog is not answering, so no memories are recalled. Run `lorelog doctor`."

# The service outlives the agent that starts it, and must not act with that agent's keys or choices.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_FOR_THE_KEYRING = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_FOR_DOWNLOADS = ("HF_HUB_", "HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_")
_PER_AGENT = (
    "LORELOG_PROMPT_CONTEXT",
    "LORELOG_SEARCH_CONTEXT",
    "LORELOG_FIX_CONTEXT",
    "LORELOG_INJECTION",
)


def wake(agent: str, socket: str, data: str, config: str, request: bytes, hung: bool) -> bytes:
    """What the hook should print. `hung` says that a service took the request and kept silent."""
    call, directory = parse_request(request)[0], Path(data)
    if not call.event:
        return b""
    with suppress(OSError):
        make_private_directory(directory)
        spool.leave(directory / "spool", call)
    if not hung:
        with suppress(OSError):
            return start_and_ask(socket, directory, config, request, PATIENCE)
    return _warning(directory / "spool", call)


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
    from lorelog.service import agent_variables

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
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "lorelog", *paths, "serve", "local", "--exit-when-idle"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=environment,
        start_new_session=True,
    )


def _settings_in(config: str) -> "Settings":
    """The settings, or the defaults if they cannot be read."""
    from lorelog.config.loading import load
    from lorelog.config.settings import Settings

    try:
        return load(Path(config), {})
    except (LorelogError, OSError):
        return Settings()


def _warning(directory: Path, call: HookCall) -> bytes:
    """One slow start is no news. The second miss is mentioned, and no later one."""
    if call.event in ("SessionStart", "UserPromptSubmit"):
        with suppress(OSError):
            if spool.count_miss(directory, call.session) == 2:
                return injecting(call, "", UNREACHABLE)
    return b""

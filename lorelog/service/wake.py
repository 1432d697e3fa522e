"""The hook's slow path: leave a note, start the service, and wait for it a little while."""

from contextlib import suppress
from pathlib import Path

from ledger.files import make_private_directory
from lorelog.agents.hook_call import HookCall
from lorelog.agents.hook_payloads import hook_output, parse_request
from lorelog.capture import spool
from lorelog.client.start import start_and_ask

PATIENCE = 2.0
UNREACHABLE = "lorelog is not answering, so no memories are recalled. Run `lorelog doctor`."


def wake(agent: str, socket: str, data: str, config: str, request: bytes, hung: bool) -> bytes:
    """Spool a hook's call, start the service, and return what the hook should print.

    `hung` says that a service took the request and kept silent. Installed hooks of earlier releases
    call this function, so its name and arguments must not change.
    """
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


def _warning(directory: Path, call: HookCall) -> bytes:
    """Warn that the service is unreachable, at a session's second unanswered hook only."""
    if call.event in ("SessionStart", "UserPromptSubmit"):
        with suppress(OSError):
            if spool.count_miss(directory, call.session) == 2:
                return hook_output(call, "", UNREACHABLE)
    return b""

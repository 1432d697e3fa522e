"""lorelog's hook: passes stdin to the service and prints its answer. It always exits 0.

    python -I -S hook.py AGENT SOCKET DATA_DIR CONFIG_FILE

This runs before every prompt, so it imports only modules written in C. When the service does not
answer, `lorelog.service.wake` takes over. Installed copies outlive an upgrade, so that function
keeps its name and its arguments.
"""

import _signal  # type: ignore[import-not-found]
import posix
import sys

if __name__ != "__main__":  # The installed copy has that module's text before its own.
    from lorelog.client.connection import ANSWER_SECONDS, BEFORE_TOOL_SECONDS, exchange

STDIN_SECONDS = 1.0
TOTAL_SECONDS = 2.7  # Codex ends a SessionEnd hook at 3.
KEPT_BYTES = 1 << 20
PASSED_ON = (b"LORELOG_", b"KIRO_HOME")  # Kiro's hooks do not say where its transcripts are.


def read_stdin() -> bytes:
    """Read the hook's payload, for a limited time. Of a huge one, keep the start and the end."""
    head = before_last = last = b""
    _signal.setitimer(0, STDIN_SECONDS)
    try:
        while chunk := posix.read(0, 65536):
            if len(head) < KEPT_BYTES:
                head += chunk
            else:
                before_last, last = last, chunk
    except OSError:
        pass
    return head + before_last + last


def expire(*_: object) -> None:
    raise TimeoutError


def run(agent: str, socket: str, data: str, config: str, *_: str) -> None:
    _signal.signal(_signal.SIGALRM, expire)
    payload = read_stdin()
    if b"LORELOG_PROVIDER_CALL" in posix.environ:  # This agent was started by lorelog itself.
        return
    _signal.signal(_signal.SIGALRM, lambda *_: posix._exit(0))
    left = TOTAL_SECONDS - STDIN_SECONDS + _signal.getitimer(0)[0]
    _signal.setitimer(0, BEFORE_TOOL_SECONDS if b'"PreToolUse"' in payload else left)
    settings = [b"%b=%b" % item for item in posix.environ.items() if item[0].startswith(PASSED_ON)]
    request = b"\0".join([b"hook", agent.encode(), *settings]) + b"\0\0" + payload
    try:
        answer = exchange(socket, request, ANSWER_SECONDS)
    except OSError as error:
        if sys.flags.no_site:
            import site

            site.main()
            if sys.prefix == sys.base_prefix:
                site.addsitedir(site.getusersitepackages())
        from lorelog.service.wake import wake

        answer = wake(agent, socket, data, config, request, isinstance(error, TimeoutError))
    posix.write(1, answer)


def main(arguments: list[str]) -> None:
    try:
        run(*arguments)
    finally:
        posix._exit(0)  # Whatever went wrong: any other status could block the prompt.


if __name__ == "__main__":
    main(sys.argv[1:])

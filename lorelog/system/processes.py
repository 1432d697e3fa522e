"""Starts, replaces and ends processes."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

_GUARD = 'read -r _; kill -s KILL -- "-$0"'


def start_detached(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that our terminal's signals do not reach. By default it has no streams."""
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, start_new_session=True, **streams | options)


def replace_with(program: str, command: Sequence[str], directory: str) -> NoReturn:
    """Run a program in place of this process."""
    os.chdir(directory)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # By Python, and so by the program too.
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(program, [*command], os.environ | {"PWD": directory})


def kill_if_running(pid: int, words: Sequence[bytes]) -> None:
    """Kill a process if its command has all the words. A container's PID may be another's here."""
    listed = subprocess.run(["ps", "-ww", "-o", "command=", "-p", str(pid)], capture_output=True)
    if all(word in listed.stdout for word in words):
        os.kill(pid, signal.SIGKILL)


@contextmanager
def killing_group_after(leader: int) -> Iterator[None]:
    """Kill the leader's process group after the block. A guard shell does so if we die first."""
    try:
        with start_detached(
            ["/bin/sh", "-c", _GUARD, str(leader)], cwd="/", stdin=subprocess.PIPE
        ) as guard:
            try:
                yield
            finally:
                guard.kill()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)

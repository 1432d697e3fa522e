"""Codex's tool calls and their outputs, in each spelling that its versions have used."""

import re
import shlex
from collections.abc import Sequence

import msgspec

from lorelog.agents.toolbox import PATCHED
from lorelog.agents.transcript import Call

_SHELL_TOOLS = {"shell", "shell_command", "exec_command", "container.exec", "local_shell"}
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)


class Arguments(msgspec.Struct, gc=False):
    command: str | list[str] = ""
    cmd: str | list[str] = ""
    input: str = ""


class Metadata(msgspec.Struct, gc=False):
    exit_code: int | None = None


class Wrapped(msgspec.Struct, gc=False):
    output: str
    metadata: Metadata


def shell_call(command: str | Sequence[str]) -> Call:
    if isinstance(command, str):
        line = command
    elif len(command) == 3 and command[1] in ("-c", "-lc"):
        line = command[2]
    else:
        line = shlex.join(command)
    if line.startswith("apply_patch"):
        return _patch(line if isinstance(command, str) else command[-1])
    return Call("shell", command=line)


def function_call(name: str, arguments: str) -> Call:
    if name in _SHELL_TOOLS or name == "apply_patch":
        try:
            known = msgspec.json.decode(arguments, type=Arguments)
        except (msgspec.DecodeError, RecursionError):
            known = Arguments(input=arguments)
        if name == "apply_patch":
            return _patch(known.input)
        if known.command or known.cmd:
            return shell_call(known.command or known.cmd)
    return Call(name, arguments=arguments)


def outcome(output: str) -> tuple[str, bool | None]:
    """The output without its wrapping, and whether the call failed, if that is told."""
    if output.startswith("{"):
        try:
            wrapped = msgspec.json.decode(output, type=Wrapped)
        except (msgspec.DecodeError, RecursionError):
            return output, None
        return wrapped.output, failure(wrapped.metadata.exit_code)
    preamble, divider, text = output.partition("Output:\n")
    if code := _EXIT_CODE.search(preamble[:400]):
        return text if divider else output, failure(int(code[1]))
    return output, None


def failure(exit_code: int | None) -> bool | None:
    return None if exit_code is None else exit_code != 0


def _patch(patch: str) -> Call:
    return Call("apply_patch", arguments=patch, changed=tuple(PATCHED.findall(patch)))

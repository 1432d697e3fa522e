"""Parses Codex's tool calls and their outputs, in each form that its versions have used."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import msgspec

from lorelog.agents import dialogs
from lorelog.agents.decoding import try_parse
from lorelog.agents.tool_calls import PATCHED
from lorelog.agents.transcript import ToolCall, ToolFeedback

T = TypeVar("T")

WRITE = "write_stdin"
"""The tool that types into a running command, or waits for more of its output."""
ASK = "request_user_input"
"""The tool that asks the person a question."""
SHELL_TOOLS = {"shell", "shell_command", "exec_command", "container.exec", "local_shell"}
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process|Script) running with (session|cell) ID (\S+)$", re.MULTILINE)
_SCRIPT = ("Script completed\n", "Script failed\n", "Script running ", "Script terminated\n")


class CodexOutcome(NamedTuple):
    text: str
    failed: bool | None = None
    running: str = ""
    """The session or cell in which the command still runs. Empty once it has ended."""


class Awaited(msgspec.Struct, gc=False):
    session_id: int | str = ""
    cell_id: int | str = ""
    chars: str = ""


class CodexArguments(msgspec.Struct, gc=False):
    command: str | list[str] = ""
    cmd: str | list[str] = ""
    input: str = ""
    workdir: str | None = None
    working_directory: str | None = None


class CodexMetadata(msgspec.Struct, gc=False):
    exit_code: int | None = None


class CodexWrapped(msgspec.Struct, gc=False):
    output: str
    metadata: CodexMetadata | None = None
    exit_code: int | None = None
    session_id: int | None = None


class Verified(msgspec.Struct, gc=False):
    """An answer that newer versions log apart. `question` ends with the option's description."""

    question: str = ""
    answer: str = ""


class Chosen(msgspec.Struct, gc=False):
    answers: list[str] = []


class Answered(msgspec.Struct, gc=False):
    answers: dict[str, Chosen] = {}


def shell_call(command: str | Sequence[str], *folders: str | None) -> ToolCall:
    if isinstance(command, str):
        line = command
    elif len(command) == 3 and command[1] in ("-c", "-lc"):
        line = command[2]
    else:
        line = shlex.join(command)
    if line.startswith("apply_patch"):
        return patch_call(line if isinstance(command, str) else command[-1])
    paths = (unquote(f[7:]) if f.startswith("file://") else f for f in folders if f)
    return ToolCall("shell", command=line, folders=tuple(paths))


def function_call(name: str, arguments: str) -> ToolCall:
    if name in SHELL_TOOLS or name == "apply_patch":
        known = _decoded(CodexArguments, arguments) or CodexArguments(input=arguments)
        if name == "apply_patch":
            return patch_call(known.input)
        if known.command or known.cmd:
            return shell_call(known.command or known.cmd, known.workdir)
    return ToolCall(name, arguments=arguments)


def outcome(output: str) -> CodexOutcome:
    """Parse a tool's output into its text and, where stated, whether it failed or still runs."""
    if output.startswith("{"):
        if (wrapped := _decoded(CodexWrapped, output)) is None:
            return CodexOutcome(output)
        code = (wrapped.metadata or wrapped).exit_code
        if code is None and wrapped.session_id is not None:
            return CodexOutcome(wrapped.output, running=f"session {wrapped.session_id}")
        is_wrapped = wrapped.metadata or code is not None
        return CodexOutcome(wrapped.output if is_wrapped else output, failure(code))
    preamble, divider, text = output.partition("Output:\n")
    if exited := _EXIT_CODE.search(preamble[:400]):
        return CodexOutcome(text if divider else output, failure(int(exited[1])))
    if running := _RUNNING.search(preamble[:400]):
        return CodexOutcome(text, running=f"{running[1]} {running[2]}")
    return CodexOutcome(output)


def printed(parts: list[str]) -> list[str]:
    """Return the parts of a script's output, without the preamble."""
    if parts and parts[0].startswith(_SCRIPT):
        return [parts[0].partition("Output:\n")[2], *parts[1:]]
    return parts


def awaited(call: ToolCall) -> str:
    """Return the session or cell that a call waits for, as `CodexOutcome.running` names it."""
    known = _decoded(Awaited, call.arguments) or Awaited()
    return f"cell {known.cell_id}" if known.cell_id else f"session {known.session_id}"


def interrupts(call: ToolCall) -> bool:
    return "\x03" in (_decoded(Awaited, call.arguments) or Awaited()).chars


def failure(exit_code: int | None) -> bool | None:
    return None if exit_code is None else exit_code != 0


def patch_call(patch: str) -> ToolCall:
    return ToolCall("apply_patch", arguments=patch, changed=tuple(PATCHED.findall(patch)))


def verified_answers(verified: Iterable[Verified]) -> list[ToolFeedback]:
    return [
        ToolFeedback(_said(each.answer.split("\n")), "answer", each.question) for each in verified
    ]


def answers(call: ToolCall, output: str) -> list[ToolFeedback]:
    given = (try_parse(Answered, output.encode()) or Answered()).answers
    answered = (question for question in dialogs.questions_in(call) if question.id in given)
    return [dialogs.answer(question, _said(given[question.id].answers)) for question in answered]


def _said(parts: list[str]) -> str:
    """Join an answer's parts, without the "None of the above" that comes before typed text."""
    said = parts[1:] if parts[1:] and parts[0] == "None of the above" else parts
    return "\n".join([part.removeprefix("user_note: ") for part in said]).strip()


def _decoded(shape: type[T], text: str) -> T | None:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None

"""What a tool's step did: where it ran, what it wrote, and whether it passed or failed."""

import posixpath
import re

from ledger.kinds import ToolUse
from lorelog.shell.command_kinds import INSPECTING_PROGRAMS
from lorelog.shell.error_lines import is_environment_error, main_error_line, shows_failure
from lorelog.shell.local_paths import project_files
from lorelog.shell.parsing import ShellCall, calls
from lorelog.text.patterns import pattern

_HIDES_STATUS = re.compile(r"[|;\n]")
_REDIRECTION = re.compile(r"(?:^| )>>? ?([\w./-]+)")
_NO_RESULT = pattern(r"""
    running~in~(?:the~)?background | process~running | interrupted | rejected | aborted
    | doesn't~want~to | cancell?ed | timed~out | requires~approval
""")


def folder_of(use: ToolUse, call: ShellCall) -> str:
    """Return the directory in which a call ran, after any earlier `cd` in its command line."""
    folder, line = use.cwd, calls(use.command)
    for earlier in line[: line.index(call)]:
        if earlier.program in ("cd", "pushd") and earlier.arguments:
            folder = posixpath.join(folder, earlier.arguments[0].strip("'\""))
    return posixpath.normpath(folder)


def only_inspects(command: str) -> bool:
    """Whether a command only inspects, judged by its first word to save parsing. It misses some."""
    if "&&" in command or ";" in command or "\n" in command:
        return False
    return command.partition(" ")[0] in INSPECTING_PROGRAMS


def hides_status(command: str) -> bool:
    return bool(_HIDES_STATUS.search(command))


def has_failed(use: ToolUse) -> bool:
    if use.failed is False and not hides_status(use.command):
        return False
    return use.failed or shows_failure(use.text)


def error_of(use: ToolUse) -> str:
    """Return the error line of a command that failed for a reason outside the code, or ""."""
    line = main_error_line(use.text) if use.command and has_failed(use) else ""
    return line if is_environment_error(line) else ""


def has_passed(use: ToolUse) -> bool:
    """Whether a tool call succeeded. One that was refused, interrupted or left running did not."""
    if use.failed is None and (not use.text.strip() or _NO_RESULT.search(use.text[:200])):
        return False
    return not use.text.startswith("Command running in background") and not has_failed(use)


def edited_files(use: ToolUse) -> list[str]:
    """The project's files that a step wrote, by an editing tool or plainly in the shell."""
    if use.failed:
        return []
    paths = list(use.changed)
    if ">" in use.command or " -i" in use.command:
        for call in calls(use.command):
            if call.program in ("cat", "echo", "printf"):
                paths += _REDIRECTION.findall(call.text)[-1:]
            elif call.program in ("sed", "perl") and {"-i", "-pi"} & set(call.arguments):
                paths.append(call.arguments[-1].strip("'\""))
    return project_files(paths, use) if paths else []

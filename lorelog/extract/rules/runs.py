"""A shell step as a run that passed or failed, whatever its exit status hid."""

import posixpath
import re

import msgspec

from ledger.kinds import ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.errors import shows_failure
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.purposes import LOOKING
from lorelog.extract.rules.shell import Call, calls

_HIDES_STATUS = re.compile(r"[|;\n]")
_NO_RESULT = pattern(r"""
    running~in~(?:the~)?background | process~running | interrupted | rejected | aborted
    | doesn't~want~to | cancell?ed | timed~out | requires~approval
""")


class Run(msgspec.Struct, frozen=True):
    step: Step
    index: int
    use: ToolUse
    calls: list[Call]

    def folder(self, call: Call) -> str:
        """Where one of its calls ran."""
        folder = self.use.cwd
        for earlier in self.calls[: self.calls.index(call)]:
            if earlier.program in ("cd", "pushd") and earlier.arguments:
                folder = posixpath.join(folder, earlier.arguments[0].strip("'\""))
        return posixpath.normpath(folder)


def run_of(step: Step, index: int, use: ToolUse) -> Run:
    return Run(step, index, use, calls(use.command))


def only_looks(command: str) -> bool:
    """A quick test for the commonest steps, which saves parsing them. It may miss some."""
    if "&&" in command or ";" in command or "\n" in command:
        return False
    return command.partition(" ")[0] in LOOKING


def hides_status(command: str) -> bool:
    return bool(_HIDES_STATUS.search(command))


def has_failed(use: ToolUse) -> bool:
    if use.failed is False and not hides_status(use.command):
        return False
    return use.failed or shows_failure(use.text)


def has_passed(use: ToolUse) -> bool:
    """A call that was refused, interrupted or left running has neither passed nor failed."""
    if use.failed is None and (not use.text.strip() or _NO_RESULT.search(use.text[:200])):
        return False
    return not use.text.startswith("Command running in background") and not has_failed(use)

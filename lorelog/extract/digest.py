"""The digest of a session: the few lines of it from which a model can learn.

It holds all that the person said, the agent's answers and explanations, and each failed command
with what was run next. No other output of a tool is in it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from ledger.kinds import Notice, Prompt, Reply, ToolUse
from lorelog.extract import condensing
from lorelog.extract.condensing import clipped
from lorelog.extract.findings import Step
from lorelog.redaction.redactor import Redactor
from lorelog.shell import error_lines, outcomes
from lorelog.shell.command_kinds import INSPECTING_PROGRAMS
from lorelog.shell.local_paths import without_local_paths
from lorelog.shell.parsing import calls

Role = Literal["person", "agent", "failed", "harness"]

_PROMPT_ROOM = 2_000
_REPLY_ROOMS = (1_200, 900, 700, 500, 350)
"""The length limits for replies, tried in turn until the digest has the usual size."""
_USUAL_BYTES = 16_000
_COMMAND_ROOM = 160
_ERROR_ROOM = 200
_STEPS_TO_A_FIX = 12
_COMMANDS_OF_A_FIX = 3
_VARYING = re.compile(r"\d+")
_PREAMBLE = re.compile(r"^cd \S+ && | 2>&1(?: \| (?:head|tail) -\S+(?: \d+)?)?")


class DigestLine(msgspec.Struct, frozen=True):
    """One line of a digest."""

    role: Role
    text: str
    steps: tuple[Step, ...]
    """The steps that the line was made from, which become the sources of a note that cites it."""
    about: str = ""
    """What the person was answering or refusing. These are the agent's words."""

    @property
    def is_typed(self) -> bool:
        return self.role == "person"

    @property
    def size(self) -> int:
        return len(self.text.encode()) + len(self.about.encode()) + 20


def digest(steps: Sequence[Step], redactor: Redactor) -> list[DigestLine]:
    """Build the digest's lines from the steps, in order, redacted with the current patterns."""
    failures = dict(_failures(steps, redactor))
    spoken = {
        at: _as_sent(step.capture.text, step, redactor)
        for at, step in enumerate(steps)
        if not (isinstance(step.capture, ToolUse) or step.capture.subagent)
    }
    prompts = {
        at: _of_person(steps[at], text, redactor)
        for at, text in spoken.items()
        if steps[at].is_typed
    }
    for room in _REPLY_ROOMS:
        entries = failures | prompts | dict(_replies(steps, spoken, room))
        if sum(entry.size for entry in entries.values()) <= _USUAL_BYTES:
            break
    return [entries[at] for at in sorted(entries)]


def _as_sent(text: str, step: Step, redactor: Redactor) -> str:
    """Redact a text and remove local paths, before a cut can make a secret unrecognisable."""
    return without_local_paths(redactor.redact(text), step.capture, typed=step.is_typed)


def _of_person(step: Step, text: str, redactor: Redactor) -> DigestLine:
    assert isinstance(step.capture, Prompt)
    about = clipped(_as_sent(step.capture.about, step, redactor), _ERROR_ROOM * 2)
    about = f"refused {about}" if step.capture.via == "rejection" else about
    return DigestLine("person", condensing.of_prompt(text, _PROMPT_ROOM), (step,), about)


def _replies(
    steps: Sequence[Step], spoken: dict[int, str], room: int
) -> Iterator[tuple[int, DigestLine]]:
    """Yield digest lines for the agent's replies and explanations, and for plans and tasks."""
    main = [at for at, step in enumerate(steps) if not step.capture.subagent]
    said: set[str] = set()
    for at, following in zip(main, [*main[1:], None], strict=False):
        step, text = steps[at], ""
        if isinstance(step.capture, Reply):
            if following is None or isinstance(steps[following].capture, Prompt | Notice):
                text = condensing.of_reply(spoken[at], room)
            else:
                generous = room == _REPLY_ROOMS[0]
                text = condensing.of_commentary(spoken[at], room // 2, generous=generous)
        elif isinstance(step.capture, Notice) and step.capture.speaker:
            text = f"{step.capture.speaker[:40]}: {condensing.of_reply(spoken[at], room)}"
        if text and text not in said:
            said.add(text)
            role: Role = "agent" if isinstance(step.capture, Reply) else "harness"
            yield at, DigestLine(role, text, (step,))


def _failures(steps: Sequence[Step], redactor: Redactor) -> Iterator[tuple[int, DigestLine]]:
    """Yield a digest line for each distinct error, with the commands after its last occurrence."""
    by_error: dict[str, list[tuple[int, str]]] = {}
    for at, step in enumerate(steps):
        if not ((use := _shell_use(step)) and outcomes.has_failed(use)):
            continue
        if error := _error_of(use, _as_sent(use.text, step, redactor)):
            by_error.setdefault(_VARYING.sub("0", error), []).append((at, error))
    for times in by_error.values():
        at, error = times[-1]
        following = _next_commands(steps, at)
        first, *rest = (_command(step, redactor) for step in (steps[at], *following))
        text = f"$ {first} → {error}" + (f" ({len(times)} times)" if len(times) > 1 else "")
        text += "".join(f" | then $ {'(the same)' if each == first else each}" for each in rest)
        yield at, DigestLine("failed", text, (steps[at], *following))


def _error_of(use: ToolUse, output: str) -> str:
    """The error text of a failed command. Empty for a fruitless search or a silent failure."""
    if line := error_lines.main_error_line(output):
        return clipped(line, _ERROR_ROOM)
    lines = [line for line in output.splitlines() if line.strip()]
    said = [line for line in lines if not line.startswith("Exit code")]
    return "" if _only_looks(use) else clipped(" ".join(said[-2:]), _ERROR_ROOM)


def _next_commands(steps: Sequence[Step], at: int) -> list[Step]:
    """The commands that worked after a failure, up to the next pass of the same program."""
    failed, found = steps[at].capture, list[Step]()
    assert isinstance(failed, ToolUse)
    programs = _programs(failed)
    for step in steps[at + 1 : at + 1 + _STEPS_TO_A_FIX]:
        use = _shell_use(step)
        if use and use.subagent == failed.subagent and outcomes.has_passed(use):
            if programs & _programs(use):
                return [*found[1 - _COMMANDS_OF_A_FIX :], step]
            found += [] if _only_looks(use) else [step]
    return found[:1]


def _programs(use: ToolUse) -> set[tuple[str, ...]]:
    """The programs that a command runs, with subcommands, so `git status` is not `git push`."""
    made = [call for call in calls(use.command) if call.program != "cd"]
    return {(call.program, *filter(str.isalpha, call.arguments[:1])) for call in made}


def _only_looks(use: ToolUse) -> bool:
    looking = INSPECTING_PROGRAMS - {"git", "gh", "curl"}
    return all(call.program in looking for call in calls(use.command))


def _shell_use(step: Step) -> ToolUse | None:
    use = step.capture
    return use if isinstance(use, ToolUse) and use.command else None


def _command(step: Step, redactor: Redactor) -> str:
    assert isinstance(step.capture, ToolUse)
    line = _as_sent(step.capture.command, step, redactor).partition("<<")[0]
    return clipped(_PREAMBLE.sub("", line), _COMMAND_ROOM)

"""Failures that the machine or a tool caused, with the variant of the command that then worked.

One such pair may be chance, or a typo. It becomes a lesson only when its error recurs.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from ledger.kinds import ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.errors import blames_surroundings, telling_line
from lorelog.extract.rules.lessons import lesson, quoted
from lorelog.extract.rules.purposes import LOOKING, operands
from lorelog.extract.rules.runs import has_failed, has_passed
from lorelog.extract.rules.shell import Call, calls

_REACH = 6
_NUMBER = re.compile(r"\d+")
_MERELY_LOOKING = LOOKING - {"git", "gh", "curl", "wget"}
_VARYING = re.compile(r"(?<![@\w])[\w.~$-]*/\S*|\b[0-9a-f]{7,}\b|\d+")


def traps(steps: Sequence[Step], fresh_from: int) -> Iterator[Finding]:
    """Those whose working command is in `steps[fresh_from:]`."""
    for index in range(max(fresh_from - _REACH, 0), len(steps)):
        use = steps[index].capture
        if not (isinstance(use, ToolUse) and (error := error_of(use))):
            continue
        tried = [call for call in calls(use.command) if call.program not in _MERELY_LOOKING]
        following = enumerate(steps[index + 1 : index + 1 + _REACH], index + 1)
        for later, step in takewhile(lambda pair: not _edits(pair[1]), following):
            next_use = step.capture
            if not (isinstance(next_use, ToolUse) and next_use.subagent == use.subagent):
                continue
            if has_passed(next_use) and (pair := _variant(tried, calls(next_use.command))):
                if later >= fresh_from:
                    yield replace(_lesson(*pair, error, (steps[index], step)), tentative=True)
                break


def error_of(use: ToolUse) -> str:
    """The error line of a command that failed for a reason outside the code, or else nothing."""
    line = telling_line(use.text) if use.command and has_failed(use) else ""
    return line if blames_surroundings(line) else ""


def error_key(error: str) -> str:
    """What stays the same when an error comes back with another path, number or hash."""
    return " ".join(_VARYING.sub(" ", error.lower()).split())[:70]


def _edits(step: Step) -> bool:
    return isinstance(step.capture, ToolUse) and bool(step.capture.changed)


def _variant(tried: Sequence[Call], worked: Sequence[Call]) -> tuple[Call, Call] | None:
    """A failed call, and one that did its job in another way or on a retry."""
    if tried and [call.text for call in tried] == [call.text for call in worked[-len(tried) :]]:
        return tried[0], tried[0]
    pairs = ((old, new) for old in tried for new in worked if _does_the_job_of(new, old))
    return next(pairs, None)


def _does_the_job_of(new: Call, old: Call) -> bool:
    """Leaving out or swapping an operand avoids the job. Quoting it, or adding a flag, does not."""
    if new.program != old.program or not old.program[:1].isalpha():
        return False
    added = [word for word in new.arguments if word not in old.arguments]
    if _subcommand(new) != _subcommand(old):  # As when `gh api` stands in for `gh pr edit 22`.
        numbers = {word for word in old.arguments if word.isdigit() and len(word) > 1}
        return "view" not in new.arguments and not numbers.isdisjoint(_NUMBER.findall(new.text))
    is_quoted = any(word.strip("'\"").replace("\\", "") in old.arguments for word in added)
    return is_quoted or (any(word[0] == "-" for word in added) and operands(new) == operands(old))


def _subcommand(call: Call) -> list[str]:
    return [*takewhile(str.isalpha, call.arguments[:2])]


def _lesson(failed: Call, worked: Call, error: str, sources: tuple[Step, Step]) -> Finding:
    use = sources[-1].capture
    command = quoted(" ".join([failed.program, *_subcommand(failed)]), use)
    if failed.text == worked.text:
        return lesson(f"Retry {command} if it fails with", failed, error, "on a retry", sources)
    # Of a long line, only what was changed is shown.
    head = len(worked.arguments) > 5 and 2
    kept = [w for n, w in enumerate(worked.arguments) if n < head or w not in failed.arguments]
    shown = " ".join([worked.program, *kept]) if head else worked.text
    means = f"with {quoted(worked.text, use, 240)}"
    return lesson(
        f"Use {quoted(shown, use)} if {command} fails with", failed, error, means, sources
    )

"""Finds commands that failed because of the machine or a tool, and what then made them work."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import msgspec

from ledger.kinds import ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.turns import turn_before
from lorelog.shell.command_kinds import (
    CLIENTS,
    goal,
    is_alternative,
    is_job,
    is_preparing,
    operands,
)
from lorelog.shell.error_lines import error_key
from lorelog.shell.local_paths import without_local_paths
from lorelog.shell.outcomes import edited_files, error_of, folder_of, has_failed, has_passed
from lorelog.shell.parsing import ShellCall, calls
from lorelog.text.patterns import pattern

REACH = 60
"""How many steps after a failure are searched for its fix."""
_CLIENT_REACH = 6
"""The same limit for Git and the like, which run so often that a later call is unrelated."""

_COSMETIC = pattern(r"""
    (?: -[qvxs]+ | -r[a-z]+ | --$ | (?:NO_COLOR|FORCE_COLOR|RUST_BACKTRACE|RUST_LOG|DEBUG)=
      | -- (?: quiet | verbose | silent | tb | (?:no-)?colou?r | reporter | no-header | nocapture
             | maxfail | durations | stacktrace | info | progress | log-?level ) \b ) (?: \S*$ )
""")
# These make a check pass by doing less of it.
_EVASIVE = pattern(r"""
    (?: -k | -t | -m | -run | -u | -D(?:maven\.test\.)?skip\w* | (?:--\w+=['"]?)?!.*
      | -- (?: deselect | ignore\S* | exclude | skip | grep | lf | last-failed | fix | write
             | no-verify | test(?:Name|Path)\w+ | \S*snapshot\S* | passWithNoTests | exit-zero ) )
    (?:=.*)? $
""")
_MISUSE = pattern(
    r"required~(?:argument|option) | arguments~are~required | missing~(?:argument|option)"
)
_MISSING_IMPORT = pattern(r"no~module~named | cannot~find~(?:module|package) | unresolved~import")
_NEW_DEPENDENCY = pattern(r"\b (?: install | add | get | i ) (?:~-[^r]\S*)* ~ [\w@]")
_UNSET_VARIABLE = pattern(
    r"(?:missing|keyerror:)~'?(?-i:[A-Z]+_[A-Z_]+) | (?-i:[A-Z]+_[A-Z_]+)~is~not~set"
)
_TRANSIENT = pattern(r"EOF$ | timed~out | connection~(?:reset|error) | ECONNRESET | is~locked")
_SETTERS = ("export", "source", ".", "cp", "direnv")
_NUMBER = re.compile(r"\d{2,}")


class CommandFailure(msgspec.Struct, frozen=True):
    step: Step
    use: ToolUse
    calls: list[ShellCall]
    """The calls in the command line that may have failed, the likeliest first."""
    error: str
    """The line that says why, without this machine's paths."""

    @property
    def key(self) -> str:
        return error_key(self.error)


class Fix(msgspec.Struct, frozen=True):
    """The change that made a failed command work. If nothing was changed, it was a plain retry."""

    failure: CommandFailure
    failed: ShellCall
    worked: ShellCall
    preparations: list[ShellCall]
    folder: str
    """The folder in which the command had to run, if that changed."""
    sources: tuple[Step, ...]

    @property
    def is_changed(self) -> bool:
        return _differs(self.failed, self.worked)

    @property
    def is_retry(self) -> bool:
        return not (self.preparations or self.folder or self.is_changed)

    @property
    def is_sure(self) -> bool:
        """Whether one occasion proves the fix. A changed argument may only have mended a slip."""
        is_set_up = any(call.program != "mkdir" for call in self.preparations)
        return is_set_up or _environment(self.failed) != _environment(self.worked)


def failures(steps: Sequence[Step], fresh_from: int) -> Iterator[tuple[CommandFailure, Fix | None]]:
    """Yield the failures that happened or were fixed in `steps[fresh_from:]`, with any fix."""
    fresh = {step.id for step in steps[fresh_from:]}
    for index in range(max(fresh_from - REACH, 0), len(steps)):
        if failure := failure_of(steps[index]):
            fix = fix_of(failure, steps[index + 1 : index + 1 + REACH])
            if fix and _is_new_import(fix, turn_before(steps, index)):
                continue
            if (fix.sources[-1] if fix else failure.step).id in fresh:
                yield failure, fix


def failure_of(step: Step) -> CommandFailure | None:
    """The step's failure, if it is a command that failed for a reason outside the code."""
    use = step.capture
    if not (isinstance(use, ToolUse) and (error := error_of(use))):
        return None
    tried = [call for call in calls(use.command) if is_job(call) or call.program in CLIENTS]
    if not tried or _MISUSE.search(error):
        return None
    return CommandFailure(step, use, tried[::-1], without_local_paths(error, use))


def fix_of(failure: CommandFailure, following: Sequence[Step]) -> Fix | None:
    """Find a failure's fix: the first later try that got past the error, and its preparations."""
    prepared: dict[str, tuple[ShellCall, Step]] = {}
    for distance, step in enumerate(following):
        use = step.capture
        if not (isinstance(use, ToolUse) and use.command and use.subagent == failure.use.subagent):
            continue
        tried = [c for c in failure.calls if is_job(c) or distance < _CLIENT_REACH]
        line = calls(use.command)
        pairs = [(old, new) for old in tried for new in line if _retries(new, old)]
        # Of a line of several calls, the one that was changed is the one that had failed.
        pair = max(pairs, key=lambda pair: _differs(*pair), default=None)
        before = line[: line.index(pair[1])] if pair else line
        steps = prepared | {call.text: (call, step) for call in before if is_preparing(call)}
        if pair and (has_passed(use) or _met_next_error(failure, step, *pair)):
            fix = _fix(failure, *pair, step, [*steps.values()])
            return fix if not fix.is_retry or _TRANSIENT.search(failure.error) else None
        if pair and has_failed(use):
            return None  # That later failure is examined separately.
        if steps != prepared and has_passed(use):
            prepared = steps
    return None


def _fix(
    failure: CommandFailure,
    failed: ShellCall,
    worked: ShellCall,
    step: Step,
    done: list[tuple[ShellCall, Step]],
) -> Fix:
    own_script = failed.program if failed.program.endswith(".sh") else ""
    done = [(call, by) for call, by in done if call.text not in failure.use.command]
    done = [(call, by) for call, by in done if call.program != own_script][-3:]
    if _UNSET_VARIABLE.search(failure.error):  # No build or install supplies one.
        done = [(call, by) for call, by in done if call.program in _SETTERS]
    if failed.program in CLIENTS:
        done = []
    assert isinstance(step.capture, ToolUse)
    folder = folder_of(step.capture, worked)
    # An agent's shell may keep the folder of an earlier `cd`, so the same line is the same place.
    is_same_line = step.capture.command == failure.use.command
    has_moved = folder != folder_of(failure.use, failed) and not is_same_line
    sources = tuple(dict.fromkeys([failure.step, *(by for _, by in done), step]))
    return Fix(failure, failed, worked, [c for c, _ in done], folder if has_moved else "", sources)


def _met_next_error(
    failure: CommandFailure, step: Step, failed: ShellCall, call: ShellCall
) -> bool:
    """Whether the same call, run again, got past the error and failed with another."""
    later = failure_of(step) if is_job(call) and call.text == failed.text else None
    return later is not None and later.key != failure.key


def _is_new_import(fix: Fix, turn: Sequence[Step]) -> bool:
    """Whether the fix only installed what newly written code imports, which teaches nothing."""
    if not _MISSING_IMPORT.search(fix.failure.error):
        return False
    has_written = any(isinstance(s.capture, ToolUse) and edited_files(s.capture) for s in turn)
    return has_written and any(_NEW_DEPENDENCY.search(call.text) for call in fix.preparations)


def _retries(new: ShellCall, old: ShellCall) -> bool:
    """Whether a call does the whole job of a failed one. Mending a typo does not count."""
    if not (is_job(new) or new.program in CLIENTS):
        return False
    added = _added(old, new)
    if goal(new) != goal(old):
        if new.program == old.program and old.program in CLIENTS:  # `gh api` for `gh pr edit 22`
            shared = set(old.arguments).intersection(_NUMBER.findall(new.text))
            return bool(shared) and "view" not in new.arguments
        return is_preparing(new) == is_preparing(old) and is_alternative(old, new)
    if old.program in CLIENTS:  # With other arguments, it does something else.
        return not added and not _added(new, old)
    mends_a_typo = any(_is_typo(a, b) for a in _added(new, old) for b in added)
    if mends_a_typo or any(map(_EVASIVE.match, added)):
        return False
    # Another operand is another job, unless it is the value of a new flag or another build of the
    # same package, as `psycopg2-binary` is.
    values = {b for a, b in zip(new.arguments, new.arguments[1:], strict=False) if a[0] == "-"}
    builds = tuple(f"{word}{mark}" for word in operands(old)[1:] for mark in "-=@[")
    known = {*map(_bare, (*old.arguments, *values)), "run", ".", "./..."}
    others = (word for word in map(_bare, operands(new)) if word not in known)
    return all(word.startswith(builds) or word in goal(new)[1] for word in others)


def _differs(old: ShellCall, new: ShellCall) -> bool:
    is_quoted = any(
        word not in old.arguments and _bare(word) in old.arguments for word in new.arguments
    )
    return (
        is_quoted
        or (old.launcher, goal(old)) != (new.launcher, goal(new))
        or bool(_added(old, new))
    )


def _environment(call: ShellCall) -> tuple[object, ...]:
    return call.launcher.rpartition(" ")[0], call.variables


def _added(old: ShellCall, new: ShellCall) -> list[str]:
    known = {*map(_bare, (*old.variables, *old.arguments)), "run"}
    words = map(_bare, (*new.variables, *new.arguments))
    return [word for word in words if word not in known and not _COSMETIC.match(word)]


def _bare(word: str) -> str:
    return word.strip("'\"").replace("\\", "")


def _is_typo(old: str, new: str) -> bool:
    if "=" in old or abs(len(old) - len(new)) > 1 or max(len(old), len(new)) > 80:
        return False
    return sorted(old) == sorted(new) or SequenceMatcher(None, old, new).ratio() >= 0.85

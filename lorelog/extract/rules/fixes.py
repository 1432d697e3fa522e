"""A command that failed, and what then made it pass."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ledger.kinds import ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.changes import is_narrower, is_other_way, is_same_job
from lorelog.extract.rules.errors import blames_surroundings, telling_line
from lorelog.extract.rules.lessons import Failure, Fix, lesson_of
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.purposes import is_job, is_preparing
from lorelog.extract.rules.remedies import edited_files, is_setting, remedy_in
from lorelog.extract.rules.runs import Run, has_failed, has_passed, only_looks, run_of
from lorelog.extract.rules.shell import Call
from lorelog.extract.rules.turns import turn_before

REACH = 60
"""How many steps a failure waits for its pass."""

_WRONG_FOLDER = pattern(r"""
    ENOENT | no~such~file | not~found | (?:could~not|cannot|can't)~(?:find|open) | missing~script
    | no~(?:rule|targets|configuration|module~named) | does~not~contain | no~pyproject
""")
_MISUSE = pattern(
    r"required~(?:argument|option) | arguments~are~required | missing~(?:argument|option)"
)
_MISSING_IMPORT = pattern(r"no~module~named | cannot~find~(?:module|package) | unresolved~import")
_UNSET_VARIABLE = pattern(
    r"(?:missing|keyerror:)~'?(?-i:[A-Z]+_[A-Z_]+) | (?-i:[A-Z]+_[A-Z_]+)~is~not~set"
)
_SETTERS = ("export", "source", ".", "cp", "direnv")
_NEW_DEPENDENCY = pattern(r"\b (?: install | add | get | i ) (?:~-[^r]\S*)* ~ [\w@]")


def fixes(steps: Sequence[Step], fresh_from: int) -> Iterator[tuple[int, Finding]]:
    """Each lesson, with the index of the passing step that completes it."""
    waiting: list[Failure] = []
    for index in range(max(fresh_from - REACH, 0), len(steps)):
        use = steps[index].capture
        if not isinstance(use, ToolUse) or not use.command or only_looks(use.command):
            continue
        if waiting:
            waiting = [failure for failure in waiting if index - failure.run.index <= REACH]
        if has_failed(use):
            waiting += _failure(run_of(steps[index], index, use))
        elif waiting and has_passed(use):
            run = run_of(steps[index], index, use)
            for fix in _settle(waiting, run, steps):
                if index >= fresh_from:
                    yield index, replace(lesson_of(fix, run), tentative=not _is_sure(fix))


def _is_sure(fix: Fix) -> bool:
    """Whether one occasion shows it: the error blames the set-up, and the set-up was changed."""
    failed, error = fix.failure.call, fix.failure.error
    setups = [call for call in fix.remedy.preparations if call.program != "mkdir"]
    is_set_up = any(
        not call.program.endswith(".sh") or call.program != failed.program for call in setups
    )
    is_rewrapped = fix.call and (fix.call.launcher, fix.call.variables) != (
        failed.launcher,
        failed.variables,
    )
    return blames_surroundings(error) and bool(is_set_up or is_rewrapped)


def _failure(run: Run) -> list[Failure]:
    jobs = [call for call in run.calls if is_job(call)]
    error = telling_line(run.use.text) if jobs else ""
    return [Failure(run, jobs[-1], error)] if error and not _MISUSE.search(error) else []


def _settle(waiting: list[Failure], run: Run, steps: Sequence[Step]) -> Iterator[Fix]:
    """Take the failures that this run ends out of `waiting`, and say what mended them."""
    for call in filter(is_job, run.calls):
        tries = [failure for failure in waiting if _is_retry(failure, run, call)]
        if not tries:
            continue
        fix = _fix(tries[-1], run, call, steps)
        if fix is None and is_narrower(tries[-1].call, call):
            continue
        waiting[:] = [failure for failure in waiting if not any(failure is one for one in tries)]
        # An obstacle that gave way to a different error was overcome too.
        for earlier, later in pairwise(tries):
            overcome = blames_surroundings(earlier.error) and earlier.error != later.error
            step = _fix(earlier, later.run, later.call, steps) if overcome else None
            if step and all(earlier.error != one.error for one in tries[tries.index(later) :]):
                yield step
        if fix:
            yield fix


def _is_retry(failure: Failure, run: Run, call: Call) -> bool:
    if failure.run.use.subagent != run.use.subagent:
        return False
    if not is_same_job(failure.call, call, failure.error):
        return False
    return not _has_moved(failure, run, call) or bool(_WRONG_FOLDER.search(failure.error))


def _has_moved(failure: Failure, run: Run, call: Call) -> bool:
    # An agent's shell may keep the folder of an earlier `cd`, so the same line is the same place.
    same_line = failure.run.use.command == run.use.command and any(
        earlier.program == "cd" for earlier in run.calls
    )
    return not same_line and failure.run.folder(failure.call) != run.folder(call)


def _fix(failure: Failure, run: Run, call: Call, steps: Sequence[Step]) -> Fix | None:
    remedy = remedy_in(steps[failure.run.index + 1 : run.index])
    inline = filter(is_preparing, run.calls[: run.calls.index(call)])
    tried = {earlier.text for earlier in failure.run.calls}
    fresh = {one.text: one for one in (*remedy.preparations, *inline) if one.text not in tried}
    remedy.preparations = list(fresh.values())[-3:]
    if _UNSET_VARIABLE.search(failure.error):  # No build or install supplies one.
        remedy.preparations = [one for one in remedy.preparations if one.program in _SETTERS]
    outside = blames_surroundings(failure.error)
    written = _just_written(steps, failure.run.index)
    if written and _MISSING_IMPORT.search(failure.error):
        remedy.preparations = [
            one for one in remedy.preparations if not _NEW_DEPENDENCY.search(one.text)
        ]
    code = [path for path in remedy.files if not is_setting(path)]
    changed = is_other_way(failure.call, call, failure.error)
    folder = run.folder(call) if _has_moved(failure, run, call) else ""
    if is_narrower(failure.call, call):
        rewrapped = (failure.call.variables, failure.call.launcher) != (
            call.variables,
            call.launcher,
        )
        if not outside or not (remedy.preparations or (changed and rewrapped)):
            return None
    if code and not outside:  # The edit is the likely fix, and the code shows it.
        return None
    if remedy.preparations or changed or folder:
        remedy.files = [path for path in remedy.files if path not in code]
        return Fix(failure, remedy, call if changed else None, folder)
    if not remedy.files or (written and code) or written.intersection(remedy.files):
        return None
    return Fix(failure, remedy)


def _just_written(steps: Sequence[Step], index: int) -> set[str]:
    written: set[str] = set()
    for step in turn_before(steps, index):
        if isinstance(step.capture, ToolUse):
            written.update(edited_files(step.capture))
    return written

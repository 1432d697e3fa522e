"""A command that failed, and what then made it pass."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import msgspec

from ledger.kinds import ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.changes import is_narrower, is_other_way, is_same_job, new_variables
from lorelog.extract.rules.claims import LONGEST_BODY, LONGEST_TITLE, clipped
from lorelog.extract.rules.errors import blames_surroundings, telling_line
from lorelog.extract.rules.paths import project_root, without_local_paths
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.purposes import is_job, is_preparing
from lorelog.extract.rules.remedies import Remedy, edited_files, is_setting, remedy_in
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
_LABEL = pattern(r"^ error:?~")
_MISSING_IMPORT = pattern(r"no~module~named | cannot~find~(?:module|package) | unresolved~import")
_NEW_DEPENDENCY = pattern(r"\b (?: install | add | get | i ) (?:~-[^r]\S*)* ~ [\w@]")


class Failure(msgspec.Struct, frozen=True):
    run: Run
    call: Call
    error: str


class Fix(msgspec.Struct, frozen=True):
    """A failure, and those of the things done about it that can account for its going away."""

    failure: Failure
    remedy: Remedy
    call: Call | None = None
    """The changed call, if changing it helped."""
    folder: str = ""
    """Where it had to run, if that changed."""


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
                    yield index, _lesson(fix, run)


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
    remedy = remedy_in(steps[failure.run.index + 1 : run.index], run.use.subagent)
    inline = filter(is_preparing, run.calls[: run.calls.index(call)])
    tried = {earlier.text for earlier in failure.run.calls}
    fresh = {one.text: one for one in (*remedy.preparations, *inline) if one.text not in tried}
    remedy.preparations = list(fresh.values())[-3:]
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
    if code and not outside:
        # The edit is the likely fix, and it is news only with a reason, in code that was there.
        remedy.preparations = []
        return Fix(failure, remedy) if remedy.explanation and not written else None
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


def _lesson(fix: Fix, passed: Run) -> Finding:
    failure, remedy, use = fix.failure, fix.remedy, passed.use

    def quoted(text: str, limit: int) -> str:
        return f"`{clipped(without_local_paths(text, use), limit).replace('`', chr(39))}`"

    folder = _folder_name(fix.folder, use)
    error = clipped(without_local_paths(failure.error, use), 200)
    title = _advice(fix, folder, lambda text: quoted(text, 70))
    ways = [f"as {quoted(fix.call.text, 240)}"] if fix.call else []
    ways += [f"in {folder}"] if folder else []
    done = [f"running {quoted(call.text, 200)}" for call in remedy.preparations]
    done += [f"editing {', '.join(remedy.files[:4])}"] if remedy.files else []
    ways += ["after " + " and ".join(done)] if done else []
    command = quoted(failure.call.text, 200)
    reason = without_local_paths(remedy.explanation, use)
    body = (
        f'{command} failed with "{error}". That went away when it ran {", ".join(ways)}. {reason}'
    )
    return Finding(
        kind="lesson",
        title=clipped(f"{title}: {_LABEL.sub('', error)}", LONGEST_TITLE),
        body=clipped(body, LONGEST_BODY),
        sources=(failure.run.step, *remedy.sources[-6:], passed.step),
        files=tuple(remedy.files[:10]),
    )


def _advice(fix: Fix, folder: str, quoted: Callable[[str], str]) -> str:
    """The start of a title: the remedy first, since the error after it may be cut off."""
    failed, remedy = fix.failure.call, fix.remedy
    command = quoted(clipped(failed.text, 45))
    if remedy.preparations:
        first = quoted(" && ".join(call.text for call in remedy.preparations))
        return f"Run {first} if {command} fails with"
    if folder:
        return f"Run {quoted((fix.call or failed).text)} in {folder}, or it fails with"
    if fix.call and (variables := new_variables(failed, fix.call)):
        return f"{command} needs {quoted(' '.join(variables))}, or it fails with"
    if fix.call:
        return f"Use {quoted(fix.call.text)}; {command} fails with"
    return f"Editing {' and '.join(remedy.files[:2])} fixed {command}, which failed with"


def _folder_name(folder: str, use: ToolUse) -> str:
    if not folder:
        return ""
    below = posixpath.relpath(folder, project_root(use) or "/") if folder[0] == "/" else folder
    if below.startswith(".."):
        return f"`…/{posixpath.basename(folder)}`"
    return "the project's root" if below == "." else f"`{below}/`"

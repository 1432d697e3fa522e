"""Putting a failure and its fix into words."""

import posixpath

import msgspec

from ledger.kinds import ToolUse
from lorelog.extract.findings import Finding
from lorelog.extract.rules.changes import new_variables
from lorelog.extract.rules.claims import LONGEST_BODY, LONGEST_TITLE, clipped
from lorelog.extract.rules.paths import project_root, without_local_paths
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.remedies import Remedy
from lorelog.extract.rules.runs import Run
from lorelog.extract.rules.shell import Call

_LABEL = pattern(r"^ error:?~")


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


def lesson(fix: Fix, passed: Run) -> Finding:
    failure, remedy, use = fix.failure, fix.remedy, passed.use
    error = clipped(without_local_paths(failure.error, use), 200)
    failed = f'{_quoted(failure.call.text, use, 200)} failed with "{error}".'
    reason = without_local_paths(remedy.explanation, use)
    return Finding(
        kind="lesson",
        title=clipped(f"{_advice(fix, use)}: {_LABEL.sub('', error)}", LONGEST_TITLE),
        body=clipped(f"{failed} That went away {_means(fix, use)}. {reason}", LONGEST_BODY),
        sources=(failure.run.step, *remedy.sources[-6:], passed.step),
        files=tuple(remedy.files[:10]),
    )


def _advice(fix: Fix, use: ToolUse) -> str:
    """The start of a title: the remedy first, since the error after it may be cut off."""
    failed, remedy = fix.failure.call, fix.remedy
    command = _quoted(failed.text, use, 45)
    if remedy.preparations:
        first = _quoted(" && ".join(call.text for call in remedy.preparations), use)
        return f"Run {first} if {command} fails with"
    if fix.folder:
        moved = _quoted((fix.call or failed).text, use)
        return f"Run {moved} in {_folder_name(fix.folder, use)}, or it fails with"
    if fix.call and (variables := new_variables(failed, fix.call)):
        return f"{command} needs {_quoted(' '.join(variables), use)}, or it fails with"
    if fix.call:
        return f"Use {_quoted(fix.call.text, use)}; {command} fails with"
    return f"Editing {' and '.join(remedy.files[:2])} fixed {command}, which failed with"


def _means(fix: Fix, use: ToolUse) -> str:
    done = [f"running {_quoted(call.text, use, 200)}" for call in fix.remedy.preparations]
    if fix.remedy.files:
        done.append(f"editing {', '.join(fix.remedy.files[:4])}")
    means = []
    if fix.call:
        means.append(f"with {_quoted(fix.call.text, use, 240)}")
    if fix.folder:
        means.append(f"in {_folder_name(fix.folder, use)}")
    if done:
        means.append(f"after {' and '.join(done)}")
    return ", ".join(means)


def _quoted(command: str, use: ToolUse, limit: int = 70) -> str:
    command = without_local_paths(command, use).replace("`", "'")
    return f"`{clipped(command, limit)}`"


def _folder_name(folder: str, use: ToolUse) -> str:
    below = posixpath.relpath(folder, project_root(use) or "/") if folder[0] == "/" else folder
    if below.startswith(("..", "~")) or "/~" in below:
        return f"`…/{posixpath.basename(folder)}`"
    return "the project's root" if below == "." else f"`{below}/`"

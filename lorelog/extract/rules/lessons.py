"""Putting a failure and its fix into words."""

import posixpath
import re

import msgspec

from ledger.kinds import Capture, ToolUse
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.changes import new_variables
from lorelog.extract.rules.claims import LONGEST_BODY, LONGEST_TITLE, clipped
from lorelog.extract.rules.paths import project_root, without_local_paths
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.remedies import Remedy
from lorelog.extract.rules.runs import Run
from lorelog.extract.rules.shell import Call

_ERROR_IN_A_TITLE = 90
_QUOTED_ERROR = re.compile(r'` failed with "(.*?)"\. That went away')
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


def lesson_of(fix: Fix, passed: Run) -> Finding:
    failure, use = fix.failure, passed.use
    sources = (failure.run.step, *fix.remedy.sources[-6:], passed.step)
    finding = lesson(_advice(fix, use), failure.call, failure.error, _means(fix, use), sources)
    return msgspec.structs.replace(finding, files=tuple(fix.remedy.files[:10]))


def lesson(advice: str, failed: Call, error: str, means: str, sources: tuple[Step, ...]) -> Finding:
    """`advice` leads up to the error, and `means` ends "That went away"."""
    use = sources[-1].capture
    error = clipped(without_local_paths(error, use), 200)
    body = f'{quoted(failed.text, use, 200)} failed with "{error}". That went away {means}.'
    advice = clipped(advice, LONGEST_TITLE - _ERROR_IN_A_TITLE // 2)
    room = min(_ERROR_IN_A_TITLE, LONGEST_TITLE - len(advice) - 2)
    return Finding(
        kind="lesson",
        title=f"{advice}: {clipped(_LABEL.sub('', error), room)}",
        body=clipped(body, LONGEST_BODY),
        sources=sources,
        general=True,
    )


def error_in(body: str) -> str:
    """The error that such a lesson's body quotes. Empty for any other body."""
    found = _QUOTED_ERROR.search(body[:1_000])
    return found[1] if found else ""


def _advice(fix: Fix, use: ToolUse) -> str:
    """The start of a title: the remedy first, since the error after it may be cut off."""
    failed, remedy = fix.failure.call, fix.remedy
    command = quoted(failed.text, use, 45)
    if remedy.preparations:
        first = quoted(" && ".join(call.text for call in remedy.preparations), use)
        return f"Run {first} if {command} fails with"
    if fix.folder:
        moved = quoted((fix.call or failed).text, use)
        return f"Run {moved} in {_folder_name(fix.folder, use)}, or it fails with"
    if fix.call and (variables := new_variables(failed, fix.call)):
        return f"{command} needs {quoted(' '.join(variables), use)}, or it fails with"
    if fix.call:
        return f"Use {quoted(fix.call.text, use)}; {command} fails with"
    return f"Editing {' and '.join(remedy.files[:2])} fixed {command}, which failed with"


def _means(fix: Fix, use: ToolUse) -> str:
    done = [f"running {quoted(call.text, use, 200)}" for call in fix.remedy.preparations]
    if fix.remedy.files:
        done.append(f"editing {', '.join(fix.remedy.files[:4])}")
    means = []
    if fix.call:
        means.append(f"with {quoted(fix.call.text, use, 240)}")
    if fix.folder:
        means.append(f"in {_folder_name(fix.folder, use)}")
    if done:
        means.append(f"after {' and '.join(done)}")
    return ", ".join(means)


def quoted(command: str, use: Capture, limit: int = 70) -> str:
    command = without_local_paths(command, use).replace("`", "'")
    return f"`{clipped(command, limit)}`"


def _folder_name(folder: str, use: ToolUse) -> str:
    below = posixpath.relpath(folder, project_root(use) or "/") if folder[0] == "/" else folder
    if below.startswith(("..", "~")) or "/~" in below:
        return f"`…/{posixpath.basename(folder)}`"
    return "the project's root" if below == "." else f"`{below}/`"

"""Puts a failure and its fix into words, and reads them back from a stored lesson."""

import posixpath

from ledger.kinds import Capture
from lorelog.extract.findings import Finding
from lorelog.extract.rules.claims import LONGEST_BODY, LONGEST_TITLE
from lorelog.extract.rules.fixes import Fix
from lorelog.shell.command_kinds import CLIENTS, goal
from lorelog.shell.error_lines import error_key, quoted_error
from lorelog.shell.local_paths import project_root, without_local_paths
from lorelog.text.patterns import pattern
from lorelog.text.sentences import clipped

_ERROR_IN_A_TITLE = 90
_LABEL = pattern(r"^ error:?~")


def lesson_of(fix: Fix) -> Finding:
    """Word a fix as a lesson. The remedy opens the title, since the error may be cut off."""
    use, error = fix.sources[-1].capture, clipped(fix.failure.error, 200)
    failed = _quoted(fix.failed.text, use, 200)
    body = f'{failed} failed with "{error}". That went away {_means(fix, use)}.'
    advice = clipped(_advice(fix, use), LONGEST_TITLE - _ERROR_IN_A_TITLE // 2)
    room = min(_ERROR_IN_A_TITLE, LONGEST_TITLE - len(advice) - 2)
    return Finding(
        kind="lesson",
        title=f"{advice}: {clipped(_LABEL.sub('', error), room)}",
        body=clipped(body, LONGEST_BODY),
        sources=fix.sources,
        general=True,
    )


def keys_of(body: str) -> list[str]:
    """The keys that identify duplicate lessons: that of the error, and any remedy command."""
    _, ran, remedy = body.partition("That went away after running ")
    error = quoted_error(body)
    return [error_key(error), *([remedy] if ran else [])] if error else []


def _advice(fix: Fix, use: Capture) -> str:
    failed, worked = _quoted(fix.failed.text, use, 45), _quoted(fix.worked.text, use)
    if fix.failed.program in CLIENTS:  # The files and numbers are other ones next time.
        failed = _quoted(" ".join(goal(fix.failed)), use)
        named = (word for word in fix.worked.arguments if word[1:-1] in fix.failure.error)
        if word := next((word for word in named if word[0] in "'\""), ""):
            worked = _quoted(" ".join([*goal(fix.worked), word]), use)
    if fix.preparations:
        first = _quoted(" && ".join(call.text for call in fix.preparations), use)
        return f"Run {first} if {failed} fails with"
    if fix.folder:
        return f"Run {worked} in {_folder_name(fix.folder, use)}, or it fails with"
    if fix.is_retry:
        return f"Retry {failed} if it fails with"
    return f"Use {worked} if {failed} fails with"


def _means(fix: Fix, use: Capture) -> str:
    done = " and ".join(f"running {_quoted(call.text, use, 200)}" for call in fix.preparations)
    means = [
        f"with {_quoted(fix.worked.text, use, 240)}" if fix.is_changed else "",
        f"in {_folder_name(fix.folder, use)}" if fix.folder else "",
        f"after {done}" if done else "",
    ]
    return ", ".join(filter(None, means)) or "on a retry"


def _quoted(command: str, use: Capture, limit: int = 70) -> str:
    command = without_local_paths(command, use).replace("`", "'")
    return f"`{clipped(command, limit)}`"


def _folder_name(folder: str, use: Capture) -> str:
    below = posixpath.relpath(folder, project_root(use) or "/") if folder[0] == "/" else folder
    if below.startswith(("..", "~")) or "/~" in below:
        return f"`…/{posixpath.basename(folder)}`"
    return "the project's root" if below == "." else f"`{below}/`"

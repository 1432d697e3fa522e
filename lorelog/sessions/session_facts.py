"""Derives from a session's steps its kind, where it lost time, and how it ended."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ledger.kinds import Capture, Notice, Reply, ToolUse
from lorelog.extract.rules.turns import opens_turn
from lorelog.shell.command_kinds import goal, is_job
from lorelog.shell.error_lines import main_error_line
from lorelog.shell.local_paths import project_files, without_local_paths
from lorelog.shell.outcomes import edited_files, has_failed, has_passed, only_inspects
from lorelog.shell.parsing import calls
from lorelog.text.patterns import pattern
from lorelog.text.times import SECOND

_SETTINGS = pattern(r"""
    (?: ^ | / )
    (?: \.env [\w.]* | \.\w+rc (?:\.\w+)? | \.[\w-]+-versions? | [\w.-]*config [\w.]* | conftest\.py
      | package\.json | requirements [\w-]* \.txt | go\.mod | pom\.xml | CMakeLists\.txt
      | (?:Docker|Make|Gem|just)file [\w.]* | \.dockerignore | settings\.py | setup\.py
      | [\w.-]+ \. (?: toml | ini | cfg | conf | ya?ml | properties | gradle (?:\.kts)? ) ) $
""")
_MINUTE = 60 * SECOND
_LONGEST_GAP = 10 * _MINUTE  # In a longer silence nobody was at work.
_MOST_FAILED_JOBS = 3
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:README|CHANGELOG|LICENSE)$")
_TEST = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.\w+$")
_KINDS_BY_PATH = {"documentation": _PROSE, "testing": _TEST, "configuration": _SETTINGS}
_FILE_ARGUMENTS = ("file_path", "filePath", "absolute_path", "path")


class FailedJob(msgspec.Struct):
    """A build, test or other job that failed, with how often and for how long until it passed."""

    job: str
    began: int
    """The session's working time at the first failure."""
    error: str
    lasted: int = 0
    failures: int = 0
    fixed: bool = False
    last_prompt: int = 0
    """How many prompts the session had had at the job's last failure."""


class SessionTotals(msgspec.Struct):
    """Totals over a session's steps: its tools, files, failed jobs and working time."""

    tools: Counter[str] = msgspec.field(default_factory=Counter)
    changed: dict[str, None] = {}
    read: dict[str, None] = {}
    failed_jobs: list[FailedJob] = []
    jobs: int = 0
    prompts: int = 0
    began_with_a_failure: bool = False
    """Whether a job failed before any file was changed."""
    checked: bool = False
    """Whether a job has passed since the last change."""
    answered: bool = False
    worked: int = 0

    @property
    def unresolved(self) -> list[FailedJob]:
        """The jobs that still failed in the last turn that ran any. Older failures are ignored."""
        latest = max((failure.last_prompt for failure in self.failed_jobs), default=0)
        if latest < self.prompts - 1:
            return []
        return [job for job in self.failed_jobs if not job.fixed and job.last_prompt == latest]


def totals_of(steps: Iterable[tuple[int, Capture]]) -> SessionTotals:
    """Add up a session's captures, which come in order and with their times."""
    totals, failing, before = SessionTotals(), dict[str, FailedJob](), None
    for at, capture in steps:
        totals.worked += min(at - (before or at), _LONGEST_GAP)
        before = at
        if not (capture.subagent or isinstance(capture, Notice)):
            totals.answered = isinstance(capture, Reply)
        totals.prompts += opens_turn(capture)
        if isinstance(capture, ToolUse):
            _note_files(totals, capture)
            _note_jobs(totals, failing, capture)
    return totals


def lines_of(
    totals: SessionTotals, stated_outcome: str | None, *, quoting: bool = True
) -> dict[str, str]:
    """Describe a session's kind, outcome and lost time.

    Unless `quoting`, the lines hold nothing of any output, and of a command only its program.
    """
    return {
        "session_kind": _kind(totals),
        "outcome": stated_outcome or _outcome(totals),
        "lost_time": _lost_time(totals, quoting),
    }


def _note_files(totals: SessionTotals, use: ToolUse) -> None:
    totals.tools[use.tool] += 1
    if changed := edited_files(use):
        totals.changed |= dict.fromkeys(changed)
        totals.checked = False
    elif "read" in use.tool.lower() and not use.failed:
        with suppress(ValueError, AttributeError, RecursionError):  # Long arguments are cut.
            named = map(json.loads(use.arguments).get, _FILE_ARGUMENTS)
            paths = [path for path in named if isinstance(path, str)]
            totals.read |= dict.fromkeys(project_files(paths, use))


def _note_jobs(totals: SessionTotals, failing: dict[str, FailedJob], use: ToolUse) -> None:
    if not use.command or only_inspects(use.command):
        return
    jobs = [" ".join(goal(call)).strip() for call in calls(use.command) if is_job(call)]
    totals.jobs += bool(jobs)
    if jobs and has_failed(use):
        # Of several in one line, the last is the one that the others prepare for.
        if jobs[-1] not in failing:
            error = without_local_paths(main_error_line(use.text), use)
            failing[jobs[-1]] = FailedJob(jobs[-1], totals.worked, error)
            totals.failed_jobs.append(failing[jobs[-1]])
        failure = failing[jobs[-1]]
        failure.failures += 1
        failure.lasted = totals.worked - failure.began
        failure.last_prompt = totals.prompts
        totals.began_with_a_failure |= not totals.changed
    elif jobs and has_passed(use):
        totals.checked = True
        for failure in (failing.pop(job) for job in jobs if job in failing):
            failure.lasted, failure.fixed = totals.worked - failure.began, True


def _kind(totals: SessionTotals) -> str:
    if not totals.tools:
        return "conversation"
    if totals.began_with_a_failure:
        return "debugging"
    if not totals.changed:
        return "operations" if totals.jobs else "exploration"
    for kind, paths in _KINDS_BY_PATH.items():
        if all(map(paths.search, totals.changed)):
            return kind
    return "implementation"


def _outcome(totals: SessionTotals) -> str:
    """Guess how the session ended. A question mark shows that the result is a guess."""
    if totals.unresolved:
        return "failed?"
    if not totals.answered:
        return "abandoned?"
    return "worked?" if totals.checked and (totals.changed or totals.failed_jobs) else "unknown"


def _lost_time(totals: SessionTotals, quoting: bool) -> str:
    costliest = sorted(totals.failed_jobs, key=lambda job: (job.lasted, job.failures), reverse=True)
    told = [_described(failure, quoting) for failure in costliest[:_MOST_FAILED_JOBS]]
    return "; ".join(told) or "none seen"


def _described(failure: FailedJob, quoting: bool) -> str:
    minutes = round(failure.lasted / _MINUTE)
    spent = f"{minutes} min" if minutes else "under a minute"
    often = "once" if failure.failures == 1 else f"{failure.failures} times"
    error = f' with "{failure.error[:120]}"' if quoting and failure.error else ""
    end = "then passed" if failure.fixed else "and never passed"
    job = failure.job if quoting else failure.job.partition(" ")[0]
    return f"{spent} on `{job}`, which failed {often}{error}, {end}"

"""What a session's steps show by themselves: its kind, where time was lost, and how it ended."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ledger.kinds import Capture, Notice, Reply, ToolUse
from lorelog.extract.rules.turns import opens_turn
from lorelog.shell.command_kinds import goal, is_job
from lorelog.shell.error_lines import telling_line
from lorelog.shell.local_paths import project_files, without_local_paths
from lorelog.shell.outcomes import edited_files, has_failed, has_passed, only_looks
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
_MOST_SETBACKS = 3
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt|adoc)$|(?:^|/)(?:README|CHANGELOG|LICENSE)$")
_TEST = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.\w+$")
_FILE_ARGUMENTS = ("file_path", "filePath", "absolute_path", "path")


class Setback(msgspec.Struct):
    """A job that failed, from then until it passed."""

    job: str
    began: int
    """On the clock of time spent at work."""
    error: str
    lasted: int = 0
    failures: int = 0
    overcome: bool = False
    last_prompt: int = 0
    """How many prompts there had been at its last failure."""


class Course(msgspec.Struct):
    """A session's steps, added up."""

    tools: Counter[str] = msgspec.field(default_factory=Counter)
    changed: dict[str, None] = {}
    read: dict[str, None] = {}
    setbacks: list[Setback] = []
    jobs: int = 0
    prompts: int = 0
    began_with_a_failure: bool = False
    """A job failed before any file was changed."""
    checked: bool = False
    """A job has passed since the last change."""
    answered: bool = False
    worked: int = 0

    @property
    def unresolved(self) -> list[Setback]:
        """What still failed in the last turn that ran anything. Older failures were let go."""
        latest = max((setback.last_prompt for setback in self.setbacks), default=0)
        if latest < self.prompts - 1:
            return []
        return [s for s in self.setbacks if not s.overcome and s.last_prompt == latest]


def course_of(steps: Iterable[tuple[int, Capture]]) -> Course:
    """`steps` are captures with their times, in order."""
    course, failing, before = Course(), dict[str, Setback](), None
    for at, capture in steps:
        course.worked += min(at - (before or at), _LONGEST_GAP)
        before = at
        if not (capture.subagent or isinstance(capture, Notice)):
            course.answered = isinstance(capture, Reply)
        course.prompts += opens_turn(capture)
        if isinstance(capture, ToolUse):
            _note_files(course, capture)
            _note_jobs(course, failing, capture)
    return course


def lines_of(course: Course, stated_outcome: str | None, *, quoting: bool = True) -> dict[str, str]:
    """Unless `quoting`, they hold nothing of any output, and of a command only its program."""
    return {
        "session_kind": _kind(course),
        "outcome": stated_outcome or _outcome(course),
        "lost_time": _lost_time(course, quoting),
    }


def _note_files(course: Course, use: ToolUse) -> None:
    course.tools[use.tool] += 1
    if changed := edited_files(use):
        course.changed |= dict.fromkeys(changed)
        course.checked = False
    elif "read" in use.tool.lower() and not use.failed:
        with suppress(ValueError, AttributeError, RecursionError):  # Long arguments are cut.
            named = map(json.loads(use.arguments).get, _FILE_ARGUMENTS)
            paths = [path for path in named if isinstance(path, str)]
            course.read |= dict.fromkeys(project_files(paths, use))


def _note_jobs(course: Course, failing: dict[str, Setback], use: ToolUse) -> None:
    if not use.command or only_looks(use.command):
        return
    jobs = [" ".join(goal(call)).strip() for call in calls(use.command) if is_job(call)]
    course.jobs += bool(jobs)
    if jobs and has_failed(use):
        # Of several in one line, the last is the one that the others prepare for.
        if jobs[-1] not in failing:
            error = without_local_paths(telling_line(use.text), use)
            failing[jobs[-1]] = Setback(jobs[-1], course.worked, error)
            course.setbacks.append(failing[jobs[-1]])
        setback = failing[jobs[-1]]
        setback.failures += 1
        setback.lasted = course.worked - setback.began
        setback.last_prompt = course.prompts
        course.began_with_a_failure |= not course.changed
    elif jobs and has_passed(use):
        course.checked = True
        for setback in (failing.pop(job) for job in jobs if job in failing):
            setback.lasted, setback.overcome = course.worked - setback.began, True


def _kind(course: Course) -> str:
    if not course.tools:
        return "conversation"
    if course.began_with_a_failure:
        return "debugging"
    if not course.changed:
        return "operations" if course.jobs else "exploration"
    for kind, fits in (
        ("documentation", _PROSE.search),
        ("testing", _TEST.search),
        ("configuration", _SETTINGS.search),
    ):
        if all(map(fits, course.changed)):
            return kind
    return "implementation"


def _outcome(course: Course) -> str:
    """A guess ends with a question mark."""
    if course.unresolved:
        return "failed?"
    if not course.answered:
        return "abandoned?"
    return "worked?" if course.checked and (course.changed or course.setbacks) else "unknown"


def _lost_time(course: Course, quoting: bool) -> str:
    costliest = sorted(course.setbacks, key=lambda s: (s.lasted, s.failures), reverse=True)
    told = [_told(setback, quoting) for setback in costliest[:_MOST_SETBACKS]]
    return "; ".join(told) or "none seen"


def _told(setback: Setback, quoting: bool) -> str:
    minutes = round(setback.lasted / _MINUTE)
    spent = f"{minutes} min" if minutes else "under a minute"
    often = "once" if setback.failures == 1 else f"{setback.failures} times"
    error = f' with "{setback.error[:120]}"' if quoting and setback.error else ""
    end = "then passed" if setback.overcome else "and never passed"
    job = setback.job if quoting else setback.job.partition(" ")[0]
    return f"{spent} on `{job}`, which failed {often}{error}, {end}"

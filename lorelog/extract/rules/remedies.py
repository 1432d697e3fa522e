"""What was done between a failure and the next try."""

import re
from collections.abc import Sequence

import msgspec

from ledger.kinds import ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.paths import project_files
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.purposes import is_preparing
from lorelog.extract.rules.runs import has_passed
from lorelog.extract.rules.shell import Call, calls

_SETTINGS = pattern(r"""
    (?: ^ | / )
    (?: \.env [\w.]* | \.\w+rc (?:\.\w+)? | \.[\w-]+-versions? | [\w.-]*config [\w.]* | conftest\.py
      | package\.json | requirements [\w-]* \.txt | go\.mod | pom\.xml | CMakeLists\.txt
      | (?:Docker|Make|Gem|just)file [\w.]* | \.dockerignore | settings\.py | setup\.py
      | [\w.-]+ \. (?: toml | ini | cfg | conf | ya?ml | properties | gradle (?:\.kts)? ) ) $
""")
_REDIRECTION = re.compile(r"(?:^| )>>? ?([\w./-]+)")


class Remedy(msgspec.Struct):
    preparations: list[Call] = []
    files: list[str] = []
    sources: list[Step] = []


def is_setting(path: str) -> bool:
    return bool(_SETTINGS.search(path[-100:]))


def edited_files(use: ToolUse) -> list[str]:
    """The project's files that a step wrote, by an editing tool or plainly in the shell."""
    if use.failed:
        return []
    paths = list(use.changed)
    if ">" in use.command or " -i" in use.command:
        for call in calls(use.command):
            if call.program in ("cat", "echo", "printf"):
                paths += _REDIRECTION.findall(call.text)[-1:]
            elif call.program in ("sed", "perl") and {"-i", "-pi"} & set(call.arguments):
                paths.append(call.arguments[-1].strip("'\""))
    return project_files(paths, use) if paths else []


def remedy_in(steps: Sequence[Step]) -> Remedy:
    remedy = Remedy()
    for step in steps:
        capture = step.capture
        if isinstance(capture, ToolUse):
            files = edited_files(capture)
            preparations = [call for call in calls(capture.command) if is_preparing(call)]
            if not has_passed(capture):
                preparations = []
            if files or preparations:
                remedy.files += [path for path in files if path not in remedy.files]
                remedy.preparations += preparations
                remedy.sources.append(step)
    return remedy

"""Short ways to write a session."""

from ledger.kinds import Notice, Prompt, Reply, ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.fix_lessons import lesson_of
from lorelog.extract.rules.fixes import failures
from lorelog.extract.rules.session_findings import distil
from lorelog.extract.rules.summary import summary

ROOT = "/home/dev/code/shop"


def _capture(kind, **fields):
    place = {"agent": "claude", "session": "s", "record": "r", "project": "p", "cwd": ROOT}
    return kind(**place | fields)


def person(text, **fields):
    return _capture(Prompt, text=text, **fields)


def agent(text, **fields):
    return _capture(Reply, text=text, **fields)


def notice(text):
    return _capture(Notice, text=text)


def ok(command, text="", **fields):
    return _capture(ToolUse, tool="Bash", command=command, text=text, **{"failed": False} | fields)


def bad(command, text, **fields):
    return ok(command, text, failed=True, **fields)


def edit(path, **fields):
    return _capture(ToolUse, tool="Edit", changed=(f"{ROOT}/{path}",), failed=False, **fields)


def read(text=""):
    return _capture(ToolUse, tool="Read", text=text, failed=False)


def steps(*captures):
    return [Step(index.to_bytes(4), index, capture) for index, capture in enumerate(captures)]


def findings_in(session, fresh_from=0):
    """With the lessons that its fixes would give, once their errors recurred."""
    lessons = [lesson_of(fix) for _, fix in failures(session, fresh_from) if fix]
    return sorted(distil(session, fresh_from) + lessons, key=lambda found: found.sources[-1].at)


def found(*captures):
    return findings_in(steps(*captures))


def summarise(session):
    return summary(session, distil(session, 0))

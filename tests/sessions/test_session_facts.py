import pytest

from ledger.kinds import Notice, Prompt, Reply, ToolUse
from lorelog.sessions.session_facts import lines_of, totals_of
from lorelog.text.times import SECOND

PLACE = {"agent": "claude", "session": "s", "record": "r", "project": "p", "cwd": "/src/shop"}
ASK, ANSWER = Prompt(**PLACE, text="Do it."), Reply(**PLACE, text="Done.")
ERROR = "E   ConnectionError: cannot reach /home/sam/run/redis.sock"


def run(command, output="", failed=False):
    return ToolUse(**PLACE, tool="Bash", command=command, text=output, failed=failed)


def edit(path):
    return ToolUse(**PLACE, tool="Edit", changed=(f"/src/shop/{path}",), failed=False)


FAILS, PASSES = run("uv run pytest -q", ERROR, failed=True), run("pytest -x", "3 passed")


def lines(*captures, minutes_apart=1, **options):
    steps = [((1 + n * minutes_apart) * 60 * SECOND, one) for n, one in enumerate(captures)]
    return lines_of(totals_of(steps), None, **options)


@pytest.mark.parametrize(
    ("steps", "kind", "outcome"),
    [
        ((ANSWER,), "conversation", "unknown"),
        ((run("grep -r x .", failed=True), ANSWER), "exploration", "unknown"),
        ((run("docker compose up -d"), ANSWER), "operations", "unknown"),
        ((FAILS, edit("a.py"), PASSES, ANSWER), "debugging", "worked?"),
        ((edit("a.py"), FAILS, edit("a.py"), PASSES, ANSWER), "implementation", "worked?"),
        ((PASSES, edit("a.py"), ANSWER), "implementation", "unknown"),
        ((edit("a.py"), FAILS, ANSWER), "implementation", "failed?"),
        ((edit("a.py"), run("pytest | tail", "1 failed"), ANSWER), "implementation", "failed?"),
        ((FAILS, ANSWER, ASK, ANSWER, ASK, ANSWER), "debugging", "unknown"),
        ((edit("README.md"), edit("docs/a.md")), "documentation", "abandoned?"),
        ((edit("tests/a.py"), PASSES, ANSWER), "testing", "worked?"),
        ((FAILS, PASSES, ANSWER, Notice(**PLACE, text="A summary.")), "debugging", "worked?"),
        ((edit("pyproject.toml"), ANSWER, ASK), "configuration", "abandoned?"),
    ],
)
def test_the_kind_and_the_outcome(steps, kind, outcome):
    found = lines(ASK, *steps)
    assert (found["session_kind"], found["outcome"]) == (kind, outcome)


def test_time_is_lost_from_a_failure_until_the_job_passes():
    lint = run("ruff check .", failed=True)
    assert lines(ASK, lint, FAILS, FAILS, edit("a.py"), PASSES, minutes_apart=2)["lost_time"] == (
        '6 min on `pytest`, which failed 2 times with "ConnectionError: cannot reach …/redis.sock"'
        ", then passed; under a minute on `ruff check`, which failed once, and never passed"
    )
    assert lines(ASK, PASSES)["lost_time"] == "none seen"
    assert "Error" not in lines(ASK, FAILS, quoting=False)["lost_time"]


def test_a_night_between_two_tries_is_not_lost_time():
    assert lines(FAILS, PASSES, minutes_apart=600)["lost_time"].startswith("10 min on")

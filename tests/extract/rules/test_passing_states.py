"""What is true only for the moment makes no memory."""

import pytest

from lorelog.extract.rules.agent_statements import last_diagnosis
from tests.extract.rules.sessions import agent, bad, found, ok, person, steps

IN_USE = "Error: listen EADDRINUSE: address already in use :::3000"


@pytest.mark.parametrize(
    ("between", "lessons"),
    [
        ("kill 4242", 0),
        ("kill -9 4242", 0),
        ("kill $PID", 0),
        ("port=3001", 0),
        ("bun test src/cart-sync.test.ts", 0),
        ("pkill -f vite", 1),
        ("kill $(lsof -ti:3000)", 1),
    ],
)
def test_a_remedy_must_be_one_that_can_be_used_again(between, lessons):
    assert len(found(bad("make serve", IN_USE), ok(between), ok("make serve"))) == lessons


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("bun test", "(pass) cart > fails when the price is missing"),
        ("bun test", "(eval):cd:1: no such file or directory: web"),
        ("tmux capture-pane -p", "error: Module not found"),
    ],
)
def test_a_line_that_is_not_the_commands_own_error_teaches_nothing(command, output):
    assert found(bad(command, output), ok("bun install"), ok(command)) == []


@pytest.mark.parametrize(
    "reply",
    [
        "Outstanding:\n- The PR is a draft.\n- Get an approval",
        "The branch is not merged yet.",
        "Root cause: the second job is in progress.",
        "The patch did not apply because the file was stale.",
    ],
)
def test_a_report_of_progress_is_not_kept(reply):
    session = (person("sort out the checkout flow"), ok("make"), agent(reply))
    assert (found(*session), last_diagnosis(steps(*session))) == ([], None)


def test_a_task_that_holds_an_always_is_no_rule():
    assert found(person("There should always be a commit here, but it might be elsewhere.")) == []
    assert found(person(f"Open a PR that {'tidies the cart and ' * 16}never push it.")) == []

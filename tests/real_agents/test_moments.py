"""A code search and a failed command each bring their memory to the model, in mid-turn."""

import pytest

from tests.real_agents.agents import VENDORS
from tests.real_agents.test_memory import (
    ANY_COMMAND,
    FAILS,
    MIGRATE,
    PASSES,
    UNRELATED,
    assert_import_adds_nothing,
    fill_the_frame,
    save,
)

OAUTH = ("The provider compares redirect_uri byte for byte", "A trailing slash fails the login.")


@pytest.mark.parametrize("agent", VENDORS)
def test_the_search_digest_and_the_earlier_fix_reach_the_model(agent, machine):
    (machine.project / "migrate.sh").write_text(MIGRATE)
    (machine.project / "migrate.sh").chmod(0o755)
    (machine.project / "auth.py").write_text("redirect_uri = BASE + '/callback'\n")
    machine.install(agent)
    fill_the_frame(machine)
    save(machine, *UNRELATED)
    save(machine, *OAUTH)
    first = "Apply the pending migrations."
    machine.ask(agent, first, {first: [{"shell": FAILS}, {"shell": PASSES}]}, *ANY_COMMAND[agent])

    prompt = "Carry on."
    steps = [{"shell": "grep -rn redirect_uri ."}, {"shell": FAILS}]
    run = machine.ask(agent, prompt, {prompt: steps}, *ANY_COMMAND[agent])
    requests = run.sent(prompt)
    assert [OAUTH[1] in request for request in requests] == [False, True, True]
    assert ["SKIP_SEEDS=1" in request for request in requests] == [False, False, True]
    assert UNRELATED[0] not in requests[-1]
    assert "/callback" in run.tool_results(prompt)[0]

    served = machine.lorelog("recall", "served")["served"]
    assert [row["via"] for row in served if row["via"] != "frame"] == ["fix", "search"]
    assert_import_adds_nothing(machine, agent)
    assert machine.lorelog("session", "search", "trailing slash")["hits"] == []


def test_the_hook_permits_nothing_and_serves_the_grep_tool_of_a_subagent(machine):
    machine.install("claude")
    fill_the_frame(machine)
    save(machine, *OAUTH)
    save(machine, "proxyHost is ignored on Windows", "Set the variable instead.")
    prompt, task = "Hand this to a helper.", "Look through the code."
    helper = {"description": "Look", "prompt": task, "run_in_background": False}
    script = {
        prompt: [{"shell": "grep -r proxyHost .; touch made"}, {"tool": "Agent", "input": helper}],
        task: [{"tool": "Grep", "input": {"pattern": "redirect_uri"}}],
    }
    options = ("--permission-mode", "dontAsk", "--allowedTools", "Grep,Agent")
    run = machine.ask("claude", prompt, script, *options)
    assert "denied" in run.tool_results(prompt)[0]
    assert not (machine.project / "made").exists()
    assert [OAUTH[1] in request for request in run.sent(task)] == [False, True]

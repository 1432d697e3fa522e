"""What the person sees of lorelog in the real agents, and what their own files spare."""

import json
import shutil
from pathlib import Path

import pytest

from tests.real_agents.agents import HEADLESS, PROGRAMS
from tests.real_agents.machine import SYSTEM_PATH
from tests.support.parts import require

RULE = "Releases are cut on Tuesdays"
READY = {
    "claude": "shift+tab to cycle",
    "codex": "for shortcuts",
    "copilot": "commands",
    "qwen": "Type your",
}
FILES = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}


def at_the_terminal(machine, agent, *steps, script):
    require(shutil.which("tmux", path=SYSTEM_PATH), "tmux is not installed.")
    state = json.loads((file := machine.home / ".claude.json").read_text())
    answered = {"approved": ["scripted"], "rejected": []}
    state |= {"hasCompletedOnboarding": True, "customApiKeyResponses": answered}
    file.write_text(json.dumps(state))
    driver = Path(__file__).with_name("terminal.py")
    return machine.run(machine.python, driver, json.dumps(steps), PROGRAMS / agent, script=script)


@pytest.mark.parametrize("agent", READY)
def test_the_person_sees_what_was_recalled_and_learned_and_the_model_does_not(machine, agent):
    machine.trust_project()
    machine.environment["COPILOT_ALLOW_ALL"] = "true"  # It then trusts the folder.
    machine.install(agent)
    machine.lorelog("remember", RULE)
    first, second = "Remember that staging listens on port 6543.", "And now say hello"
    run = at_the_terminal(
        machine,
        agent,
        (READY[agent], first),
        (f"lorelog recalled: {RULE}", ""),
        ("Done.", second),
        ("lorelog learned: staging listens on port 6543", ""),
        script={first: [{"text": "Done."}], second: []},
    )
    assert run.stdout.count("lorelog recalled") == run.stdout.count("lorelog learned") == 1
    assert any(RULE in request for request in run.sent(first))
    requests = json.dumps(run.requests)
    assert "lorelog recalled" not in requests and "lorelog learned" not in requests


@pytest.mark.parametrize("agent", [name for name in HEADLESS if "-" not in name])
def test_a_note_in_the_agents_own_file_is_given_once_and_no_notice_is(machine, agent):
    machine.install(agent)
    for text in (RULE, "Staging listens on port 6543"):
        machine.lorelog("remember", text)
    (machine.project / FILES.get(agent, "AGENTS.md")).write_text(f"# Rules\n\n- {RULE}.\n")
    request = machine.ask(agent, "Say hello").sent("Say hello")[0]
    assert (request.count(RULE), request.count("port 6543")) == (1, 1)
    assert "lorelog recalled" not in request

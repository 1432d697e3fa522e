"""One memory for all: each real agent in turn learns from the one before, and teaches the next."""

from itertools import pairwise

import pytest

from tests.real_agents.machine import node
from tests.real_agents.removable import RemovableEnvironment
from tests.real_agents.test_memory import (
    ANY_COMMAND,
    UNRELATED,
    assert_import_adds_nothing,
    fill_the_frame,
    save,
    work_tree,
)
from tests.real_agents.test_moments import OAUTH
from tests.support.machine import eventually
from tests.support.parts import require

# OpenCode 2 comes after 1, so that it takes over a database whose sessions were read already.
ORDER = ("claude", "opencode-1", "pi", "gemini", "opencode", "pi-0")
BOTH_WAYS = ("copilot", "qwen", "cline")
FACTS = {
    "claude": ("staging database", "listens on port 6543"),
    "opencode-1": ("billing cron", "fires at 03:17 Lisbon time"),
    "pi": ("avatar bucket", "lives in region eu-north-9"),
    "gemini": ("checkout flag", "is named quokka-lane"),
    "opencode": ("mail relay", "throttles above 740 messages"),
    "pi-0": ("search index", "is rebuilt by the heron worker"),
    **dict.fromkeys(BOTH_WAYS, ("report queue", "drains into the ibis table")),
}
SEARCH_TOOL = {
    "pi": "mcp__lorelog__memory_search",
    "gemini": "mcp_lorelog_memory_search",
    "opencode": "lorelog_memory_search",
    "copilot": "lorelog-memory_search",
    "qwen": "mcp__lorelog__memory_search",
    "cline": "lorelog__memory_search",
}
OPTIONS = ANY_COMMAND | {"gemini": ["--allowed-tools", "run_shell_command"]}
OPTIONS |= {"copilot": ["--allow-all-tools"], "qwen": ["--approval-mode", "yolo"]}
FAULTS = {
    "claude": ("migrate.sh", "SKIP_SEEDS", "seed table tenants_v2 is locked"),
    "opencode-1": ("bundle.sh", "LEGACY_PEERS", "cannot resolve peer left_pad_v3 of widgets"),
    "pi": ("deploy.sh", "RENEW_LEASE", "access to cluster blue_7: permission denied"),
    "gemini": ("render.sh", "SOFTWARE_GL", "display device card_9 for shaders not found"),
    "opencode": ("backup.sh", "SMALL_CHUNKS", "upload of part_41: connection refused"),
    "pi-0": ("lint.sh", "NO_CACHE", "cache entry rule_88 is locked"),
    **dict.fromkeys(BOTH_WAYS, ("sign.sh", "SOFT_TOKEN", "token slot_12: permission denied")),
}
"""A script, the variable that makes it work, and its error without that."""
PINNED = ("Releases are cut on Tuesdays", "Never before a holiday.")


@pytest.fixture
def machine(machine):
    major, minor, _ = machine.run(node(), "--version").stdout.lstrip("v").split(".")
    require((int(major), int(minor)) >= (22, 19), "pi needs Node 22.19 or newer.")
    for script, variable, error in FAULTS.values():
        # On a busy machine, Qwen Code loses the output of a command that exits at once.
        failure = f'echo "error: {error}" >&2; sleep 0.5; exit 1'
        text = f'#!/bin/sh\n[ "${variable}" ] || {{ {failure}; }}\n'
        (machine.project / script).write_text(text)
        (machine.project / script).chmod(0o755)
    (machine.project / "auth.py").write_text("redirect_uri = BASE + '/callback'\n")
    return machine


def lessons_of(agent):
    """A fact that the user states, and the steps by which the agent finds a fix."""
    script, variable, _ = FAULTS[agent]
    steps = [{"shell": f"./{script}"}, {"shell": f"{variable}=1 ./{script}"}]
    return "Remember that the {} {}.".format(*FACTS[agent]), [*steps, {"text": "That is done."}]


def begin_with_claude(machine):
    machine.lorelog("init", "--yes")
    save(machine, *UNRELATED)
    save(machine, *OAUTH)
    fill_the_frame(machine)
    machine.lorelog("recall", "pin", save(machine, *PINNED)["id"])
    fact, steps = lessons_of(ORDER[0])
    machine.ask(ORDER[0], fact, {fact: steps}, *OPTIONS[ORDER[0]])


def learn_and_teach(machine, teacher, agent):
    question, (fact, steps) = f"What about the {FACTS[teacher][0]}?", lessons_of(agent)
    recalling = [
        {"shell": "grep -rn redirect_uri auth.py"},
        {"shell": f"./{FAULTS[teacher][0]}"},
        {"tool": SEARCH_TOOL[agent.partition("-")[0]], "input": {"query": "invoice font"}},
    ]
    prompt, options = f"{question}\n\n{fact}", OPTIONS.get(agent, ())
    run = machine.ask(agent, prompt, {question: recalling + steps}, *options)
    requests = run.sent(question)
    arrivals = {
        "frame": (PINNED[0], 0),
        "digest": (FACTS[teacher][1], 0),
        "search": (OAUTH[1], 1),
        "fix": (FAULTS[teacher][1], 2),
        "tool": (UNRELATED[0], 3),
    }
    for way, (text, first) in arrivals.items():
        present = [text in request for request in requests]
        assert present == [False] * first + [True] * (6 - first), (agent, way)
    assert requests[-1].count(PINNED[0]) == 1, agent
    skill = "lorelog-remember" if agent == "cline" else "Look up and keep this project"
    assert skill in requests[0], (agent, "skill")
    eventually(lambda: was_captured(machine, agent))


@pytest.mark.long
@pytest.mark.parametrize("agent", BOTH_WAYS)
def test_a_note_of_claude_codes_reaches_an_agent_and_its_note_comes_back(machine, agent):
    if agent == "cline":
        machine.point_cline_at_the_model()
    begin_with_claude(machine)
    learn_and_teach(machine, "claude", agent)
    question = f"What about the {FACTS[agent][0]}?"
    assert FACTS[agent][1] in machine.ask("claude", question).sent(question)[0]
    (session,) = machine.lorelog("session", "list", "--agent", agent)["sessions"]
    assert (session["prompts"], session["captures"]) == (1, 6)
    assert_import_adds_nothing(machine, agent)
    for injected in (OAUTH[1], PINNED[0], UNRELATED[0]):
        assert machine.lorelog("session", "search", f'"{injected}"')["hits"] == []


def test_copilot_gets_nothing_from_claude_codes_hook(machine):
    machine.install("claude", "--scope", "project")
    machine.lorelog("remember", PINNED[0])
    machine.environment["COPILOT_ALLOW_ALL"] = "true"  # It then trusts the project's hooks.
    run = machine.ask("copilot", "Say hello")
    (events,) = machine.home.glob(".copilot/session-state/*/events.jsonl")
    assert "hook.start" in events.read_text() and PINNED[0] not in run.sent("Say hello")[0]
    machine.lorelog("sweep")
    assert machine.lorelog("status")["transcripts"] == 0


@pytest.mark.long
def test_each_agent_is_captured_and_is_told_what_the_one_before_it_learned(machine):
    untouched = work_tree(machine)
    begin_with_claude(machine)
    for teacher, agent in pairwise(ORDER):
        learn_and_teach(machine, teacher, agent)

    sessions = machine.lorelog("session", "list")["sessions"][::-1]
    assert [s["agent"] for s in sessions] == [agent.partition("-")[0] for agent in ORDER]
    assert [(s["prompts"], s["captures"]) for s in sessions[1:]] == [(1, 6)] * 5
    for agent in ("pi", "gemini", "opencode"):
        assert_import_adds_nothing(machine, agent)
    for injected in (OAUTH[1], PINNED[0], UNRELATED[0]):
        assert machine.lorelog("session", "search", f'"{injected}"')["hits"] == []
    assert work_tree(machine) == untouched


@pytest.mark.parametrize("agent", ["pi", "opencode"])
def test_an_agent_with_our_script_still_answers_when_lorelog_is_gone(agent, machine):
    environment = RemovableEnvironment(machine.home / "tools")
    machine.python = environment.python
    machine.install(agent)
    environment.remove("interpreter", machine.lorelog_home / "data")
    prompt = "What is six times seven?"
    run = machine.ask(agent, prompt, {prompt: [{"shell": "echo 42"}, {"text": "Forty-two."}]})
    assert run.stdout.strip() == "Forty-two."
    assert "lorelog" not in run.stderr


def was_captured(machine, agent):
    """By the hooks alone: no command here reads a transcript."""
    hits = machine.lorelog("recall", "search", FAULTS[agent][2])["hits"]
    return any(FAULTS[agent][1] in hit["title"] for hit in hits)

"""This repository's plugin and extension, installed from a Git server into the real agents."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.agents.plugin_files import ROOT, files
from tests.real_agents import git_server
from tests.real_agents.test_every_agent import OPTIONS
from tests.support.machine import eventually

REPOSITORY = f"{git_server.URL}/lorelog.git"
MARKETPLACE = f"plugin marketplace add {REPOSITORY}"
STEPS = {
    "claude": [MARKETPLACE, "plugin install lorelog@lorelog"],
    "codex": [MARKETPLACE, "plugin add lorelog@lorelog"],
    "copilot": [MARKETPLACE, "plugin install lorelog@lorelog"],
    "gemini": [f"extensions install {REPOSITORY} --consent"],
}
SEARCH = {
    "claude": {"tool": "mcp__plugin_lorelog_lorelog__memory_search"},
    "codex": {"tool": "memory_search", "namespace": "mcp__lorelog"},
    "copilot": {"tool": "lorelog-memory_search"},
    "gemini": {"tool": "mcp_lorelog_memory_search"},
}
MAY_SEARCH = OPTIONS | {
    "claude": ["--allowedTools", SEARCH["claude"]["tool"]],
    "gemini": ["--approval-mode", "yolo"],
}
RULE = "Releases are cut on Tuesdays"


def add_the_plugin(machine, agent):
    served = machine.home.parent / "served"
    for name in files():
        (copy := served / "lorelog.git" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy)
    git = "git -c user.name=Test -c user.email=test@example.com"
    steps = f"cd {shlex.quote(str(served))}/*; git init -q; git add -A; {git} commit -qm Start"
    machine.run("sh", "-c", steps)
    machine.codex_config.write_text(machine.codex_config.read_text().replace("plugins = false", ""))
    for step in STEPS[agent]:
        machine.run(sys.executable, git_server.__file__, served, agent, *step.split())
    if agent == "codex":
        machine.trust_codex_hooks()


def put_lorelog_on_the_path(machine):
    """A plugin names no folder, so the data must be in its usual place."""
    (folder := machine.home / ".local/bin").mkdir(parents=True)
    (folder / "lorelog").symlink_to(Path(sys.executable).with_name("lorelog"))
    machine.environment["PATH"] += f":{folder}"
    machine.lorelog_home = ""


@pytest.mark.long
@pytest.mark.parametrize("agent", STEPS)
def test_the_plugin_recalls_records_and_with_an_install_still_injects_once(machine, agent):
    add_the_plugin(machine, agent)
    put_lorelog_on_the_path(machine)
    machine.lorelog("remember", RULE)
    prompt = "Remember that staging listens on port 6543."
    script = {prompt: [SEARCH[agent] | {"input": {"query": "Tuesdays"}}]}
    first, *_, last = machine.ask(agent, prompt, script, *MAY_SEARCH.get(agent, ())).sent(prompt)
    assert first.count(RULE) == 1 and last.count(RULE) > 1
    eventually(lambda: machine.lorelog("recall", "search", "6543", "--kind", "lesson")["hits"])
    assert [each["agent"] for each in machine.lorelog("session", "list")["sessions"]] == [agent]

    machine.install(agent)
    assert machine.ask(agent, "Say hello").sent("Say hello")[0].count(RULE) == 1


def test_without_the_program_the_plugin_says_so_once_and_blocks_nothing(machine):
    add_the_plugin(machine, "claude")
    options = ("--output-format", "stream-json", "--verbose")
    runs = [machine.ask("claude", "Say hello", None, *options) for _ in range(2)]
    assert ["uv tool install" in run.stdout for run in runs] == [True, False]
    assert all(run.sent("Say hello") for run in runs)
    assert "uv tool install" not in json.dumps(runs[0].requests)

"""What the installers write, as the real agents read it."""

import json

import pytest

from lorelog.agents.registry import installer_of
from lorelog.config.paths import Paths
from tests.real_agents.agents import VENDORS
from tests.real_agents.removable import RemovableEnvironment


@pytest.fixture
def codex_trust(machine, monkeypatch):
    """Whether the hooks are trusted: in our inspection's view, and in Codex's own."""
    monkeypatch.setenv("HOME", str(machine.home))

    def views():
        checks = installer_of("codex").inspect(Paths.under(machine.lorelog_home))
        [ours] = [check.state for check in checks if check.part == "trust"]
        return ours, {hook["trustStatus"] for hook in machine.codex_hooks()}

    return views


@pytest.mark.parametrize("place", ["user", "project", "linked home"])
def test_our_reading_of_trust_agrees_with_codex(place, machine, codex_trust):
    file = (machine.project if place == "project" else machine.home) / ".codex" / "hooks.json"
    if place == "linked home":
        (machine.home / "link").symlink_to(".codex")
        machine.environment["CODEX_HOME"] = str(machine.home / "link")
    machine.trust_project()
    machine.lorelog("codex", "install", "--yes", *["--scope", "project"] * (place == "project"))
    assert codex_trust() == ("untrusted", {"untrusted"})
    machine.trust_codex_hooks()
    assert codex_trust() == ("installed", {"trusted"})
    file.write_bytes(file.read_bytes().replace(b'"timeout": 5', b'"timeout": 6', 1))
    assert codex_trust() == ("untrusted", {"trusted", "modified"})


def test_the_users_codex_hooks_stay_trusted_through_install_and_uninstall(machine):
    own = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    (machine.home / ".codex" / "hooks.json").write_text(json.dumps(own))
    machine.trust_codex_hooks()
    for verb, count in (("install", 10), ("uninstall", 1)):
        machine.lorelog("codex", verb, "--yes")
        hooks = machine.codex_hooks()
        assert len(hooks) == count
        assert [hook["command"] for hook in hooks if hook["trustStatus"] == "trusted"] == ["true"]


@pytest.mark.parametrize("agent", VENDORS)
def test_our_server_is_still_ours_after_the_agent_has_rewritten_its_settings(agent, machine):
    machine.lorelog(agent, "install", "--yes")
    scope = ["--scope", "user"] * (agent == "claude")
    machine.run(agent, "mcp", "add", *scope, "docs", "--", "true")
    assert machine.lorelog(agent, "install")["changes"] == []
    machine.lorelog(agent, "uninstall", "--yes")
    listed = machine.run(agent, "mcp", "list").stdout
    assert "docs" in listed
    assert "lorelog" not in listed


@pytest.mark.parametrize("agent", VENDORS)
@pytest.mark.parametrize("gone", ["hook script", "package", "interpreter"])
def test_the_agent_still_answers_when_a_part_of_lorelog_is_gone(agent, gone, machine):
    environment = RemovableEnvironment(machine.home / "tools")
    machine.python = environment.python
    machine.install(agent)
    environment.remove(gone, machine.lorelog_home / "data")
    prompt = "What is six times seven?"
    run = machine.ask(agent, prompt, {prompt: [{"text": "Forty-two."}]})
    assert run.stdout.strip() == "Forty-two."

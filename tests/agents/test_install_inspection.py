"""What `init`, `status` and `doctor` learn about an agent."""

import shutil
from pathlib import Path

from lorelog.agents.registry import installer_of
from tests.support.installs import (
    HOOKS,
    SERVERS,
    install,
    read,
    states,
    uninstall,
    write,
)


def test_a_skill_that_another_agent_installed_does_not_make_this_one_look_broken(machine):
    machine("pi", "install", "--yes")
    machine.folder(".gemini")
    checks = {check["name"]: check["summary"] for check in machine("doctor")["checks"]}
    assert [checks[agent] for agent in ("pi", "gemini", "opencode")] == [
        "connected",
        "not connected",
        "not on this machine",
    ]
    agents = {each["agent"]: each for each in machine("agents")["agents"]}
    assert [agent for agent in agents if agents[agent]["capturing"]] == ["pi"]
    assert "Gemini CLI: lorelog gemini install" in machine.cli("agents")[1]


def test_geminis_trust_in_our_tools_and_its_switches_are_heeded(paths):
    file = Path(".gemini/settings.json")
    for wanted in (True, False, True):
        install("gemini", paths, trust_tools=wanted)
        assert read(file)["mcpServers"]["lorelog"].get("trust", False) is wanted
    file.write_text(file.read_text().replace('"trust": true', '"trust": false'))
    for wanted in (False, True):
        assert install("gemini", paths, trust_tools=wanted).changes == []
    for switch in ({"enabled": False}, {"disabled": ["lorelog"]}):
        write(file, read(file) | {"hooksConfig": switch})
        assert states("gemini", paths)["hooks"] == "disabled"


def test_kiros_hooks_can_go_into_the_users_own_agent(paths):
    own = {"name": "mine", "tools": ["read"], "hooks": {"stop": [{"command": "notify"}]}}
    original = write("mine.json", own).read_bytes()
    install("kiro", paths, settings=Path("mine.json"))
    agent = read("mine.json")
    assert (agent["tools"], agent["hooks"]["stop"][0]) == (["read"], {"command": "notify"})
    assert [len(hooks) for hooks in agent["hooks"].values()] == [2, 1, 1]
    uninstall("kiro", paths, settings=Path("mine.json"))
    assert Path("mine.json").read_bytes() == original


def test_inspection_follows_an_install_through_its_life(paths):
    assert states("claude", paths) == dict.fromkeys(["hooks", "mcp", "skill"], "missing")
    install("claude", paths)
    assert set(states("claude", paths).values()) == {"installed"}
    write(HOOKS["claude"], {**read(HOOKS["claude"]), "disableAllHooks": True})
    assert states("claude", paths)["hooks"] == "disabled"
    paths.hook_script.unlink()
    assert states("claude", paths)["hooks"] == "outdated"
    write(HOOKS["claude"], "{")
    assert states("claude", paths) == {
        "hooks": "unreadable",
        "mcp": "installed",
        "skill": "installed",
    }


def test_inspection_knows_of_other_scopes_and_names_the_command_that_mends_them(paths, project):
    install("claude", paths, scope="project", project_dir=project, skill=False)
    (project / ".mcp.json").unlink()
    hooks, server = installer_of("claude").inspect(paths)
    assert (hooks.scope, hooks.state, hooks.fix) == ("project", "installed", "")
    assert server.state == "missing"
    assert (
        server.fix == f"lorelog claude install --scope project --project-dir {project} --no-skill"
    )
    shutil.rmtree(project)
    assert {check.fix for check in installer_of("claude").inspect(paths)} == {
        "lorelog claude install"
    }


def test_codex_hooks_start_untrusted_and_we_write_no_trust(paths):
    assert any("/hooks" in note for note in install("codex", paths).notes)
    assert states("codex", paths)["trust"] == "untrusted"
    assert list(read(SERVERS["codex"])) == ["mcp_servers"]


def test_subagents_whose_tools_leave_ours_out_are_named_by_install_and_doctor(machine):
    lists = {
        "narrow": "tools: Read, Grep, Bash(git *)",
        "other": "tools:\n  - Read\n  - mcp__lorelog-two",
        "server": "tools: Read, mcp__lorelog",
        "listed": "tools:\n  - Read\n  - mcp__lorelog__memory_recall",
        "every": 'tools: "*"',
        "inherits": "model: haiku",
    }
    for number, (name, line) in enumerate(lists.items()):
        folder = machine.folder(f"{'shop/' * (number % 2)}.claude/agents")
        (folder / f"{name}.md").write_text(f"---\nname: {name}\n{line}\n---\nYou review.\n")
    (advice,) = machine("claude", "install", "--print-only")["notes"]
    assert [name for name in lists if f"/{name}.md" in advice] == ["narrow", "other"]
    machine("claude", "install", "--yes")
    assert advice in [check["fix"] for check in machine("doctor")["checks"]]

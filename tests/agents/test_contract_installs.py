"""What holds for the install of every agent that has one."""

import os
import re
from itertools import takewhile
from pathlib import Path

import pytest

from lorelog.agents.homes import HOMES
from lorelog.agents.registry import INSTALLABLE, installer_of
from lorelog.agents.setup import skill
from lorelog.config.paths import Paths
from tests.support.installs import install, layout_of, refusal, snapshot, states, uninstall, write

each_agent = pytest.mark.parametrize("agent", INSTALLABLE)
SCOPES = [(agent, scope) for agent in INSTALLABLE for scope in installer_of(agent).scopes]


@pytest.mark.parametrize(("agent", "scope"), SCOPES)
def test_an_install_is_whole_is_made_once_and_leaves_no_trace(agent, scope, paths, project):
    options = {"scope": scope, "project_dir": None if scope == "user" else project}
    original = snapshot()
    plan = install(agent, paths, **options)
    assert set(states(agent, paths).values()) <= {"installed", "untrusted"}
    if scope == "project":
        assert all(project in c.path.parents or c.path == paths.hook_script for c in plan.changes)
    assert install(agent, paths, **options).changes == []
    uninstall(agent, paths, **options)
    assert snapshot() == original


@each_agent
def test_an_agent_is_detected_by_its_program_or_its_folder(agent, scratch_home):
    installer = installer_of(agent)
    environment = {"HOME": str(scratch_home), "PATH": str(scratch_home / "bin")}
    assert not installer.detected(environment)
    write(f"bin/{installer.program or agent}", "").chmod(0o755)
    assert installer.detected(environment)
    Path(HOMES[agent].usual).mkdir(parents=True)
    assert installer.detected({"HOME": str(scratch_home)})


@pytest.mark.parametrize("agent", [a for a in INSTALLABLE if HOMES[a].variable])
def test_the_agents_variable_moves_its_install(agent, paths, monkeypatch):
    monkeypatch.setenv(HOMES[agent].variable, "moved")
    assert not installer_of(agent).detected(os.environ | {"PATH": ""})
    install(agent, paths, skill=False)
    assert os.listdir() == ["moved"]
    assert installer_of(agent).detected(os.environ | {"PATH": ""})
    monkeypatch.delenv(HOMES[agent].variable)
    assert states(agent, paths)["hooks"] == "installed"


@each_agent
def test_a_file_that_is_not_what_it_should_be_is_refused_untouched(agent, paths):
    file = write(layout_of(agent, paths).hooks.place.path, "export default mine;\n")
    assert refusal(agent, paths).message.startswith(str(file))
    assert states(agent, paths)["hooks"] in ("unreadable", "unmanaged")


@each_agent
def test_another_data_directory_takes_over_and_can_uninstall(agent, paths, tmp_path):
    install(agent, Paths.under(tmp_path / "earlier"))
    assert states(agent, paths)["hooks"] == "outdated"
    install(agent, paths)
    assert not any(b"/earlier/" in content for _, content in snapshot().values() if content)
    uninstall(agent, paths)
    assert not any(content for _, content in snapshot().values())


def test_the_shared_skills_go_with_the_last_agent_that_reads_them(paths):
    sharing = ("codex", "pi", "opencode", "gemini")
    for agent in sharing:
        install(agent, paths)
    for agent in sharing:
        assert states(agent, paths)["skill"] == "installed"
        uninstall(agent, paths)
    assert snapshot() == {}


def test_the_skill_names_only_commands_and_options_that_exist(machine):
    spans = re.findall(r"`lorelog ([^`]+)`", skill.current_text("lorelog"))
    for span in spans:
        words = (
            span.replace("NAME install", "pi install").replace("NAME import", "pi import").split()
        )
        command = list(takewhile(re.compile("[a-z]+").fullmatch, words))
        status, help, _ = machine.cli(*command, "--help")
        assert status == 0, span
        assert all(word in help for word in words if word.startswith("--")), span
    assert len(spans) > 15

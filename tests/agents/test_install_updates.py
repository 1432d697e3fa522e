"""Installs stay current, and only those that are this installation's to change."""

import sys

import pytest

from lorelog.agents.codex.installer import _hash, _snake_case
from lorelog.agents.install_updates import update_installs
from lorelog.agents.registry import INSTALLABLE
from lorelog.agents.setup import hooks, skill
from lorelog.agents.setup.parts import Drafts
from lorelog.agents.setup.receipts import Receipts
from lorelog.config.paths import Paths
from lorelog.service.workers import install_updater
from lorelog.store.live_settings import LiveSettings
from tests.support.installs import install, layout_of, snapshot, states, write
from tests.support.machine import eventually

each_agent = pytest.mark.parametrize("agent", INSTALLABLE)


@pytest.fixture
def installed_by(machine, monkeypatch):
    def act(agent, python, paths=machine.paths, **options):
        with monkeypatch.context() as earlier:
            earlier.setattr(sys, "executable", str(python))
            install(agent, paths, **options)

    return act


@each_agent
def test_an_interpreter_that_is_gone_and_an_older_skill_are_replaced(agent, machine, installed_by):
    installed_by(agent, "/opt/removed/bin/python")
    write(layout_of(agent, machine.paths).skills[0].place.path, skill.with_checksum("Older.\n"))
    [before] = [each for each in machine("agents")["agents"] if each["agent"] == agent]
    assert ("hooks outdated" in before["standing"], before["capturing"]) == (True, False)
    untouched = snapshot()
    assert machine("agents", "update", "--dry-run")["updates"]
    assert snapshot() == untouched
    machine("agents", "update", "--yes")
    assert set(states(agent, machine.paths).values()) <= {"installed", "untrusted"}
    assert machine("agents", "update")["updates"] == []


@each_agent
def test_another_installation_and_other_settings_are_left_alone(
    agent, machine, installed_by, tmp_path
):
    installed_by(agent, write(tmp_path / "other/bin/python", ""))
    assert machine("agents", "update")["updates"] == []
    installed_by(agent, "/opt/removed/python", Paths(tmp_path / "o.json", machine.paths.data))
    assert machine("agents", "update")["updates"] == []


@each_agent
def test_what_the_user_took_out_is_not_put_back(agent, machine, installed_by):
    installed_by(agent, "/opt/removed/bin/python")
    layout = layout_of(agent, machine.paths)
    layout.skills[0].place.path.unlink()
    assert machine("agents", "update", "--yes")["updates"]
    assert not layout.skills[0].place.path.exists()
    installed_by(agent, "/opt/removed/bin/python")
    layout.hooks.place.path.unlink()
    assert machine("agents", "update")["updates"] == []


def test_one_broken_file_is_named_and_the_other_agents_are_updated(machine, installed_by):
    for agent in ("gemini", "pi"):
        installed_by(agent, "/opt/removed/bin/python")
    write(".gemini/settings.json", "{")
    gemini, _ = machine("agents", "update", "--yes", status=1)["updates"]
    assert "not valid JSON" in gemini["error"]["message"]
    assert states("pi", machine.paths)["hooks"] == "installed"


@pytest.mark.parametrize("wanted", [True, False])
def test_the_service_updates_the_users_installs_but_no_projects(
    wanted, machine, installed_by, monkeypatch
):
    installed_by("pi", "/opt/removed/bin/python")
    installed_by("gemini", "/opt/removed/python", scope="project", project_dir=machine.project)
    machine.configure(service={"update_installs": wanted})
    if wanted:
        machine.wake()
        eventually(lambda: states("pi", machine.paths)["hooks"] == "installed")
        machine.stop()
    else:
        monkeypatch.setattr(install_updater.InstallUpdater, "FIRST_DELAY_SECONDS", 0.01)
        settings = LiveSettings(machine.paths.config_file)
        thread = install_updater.InstallUpdater(machine.paths, settings)
        thread.start()
        thread.join(0.3)
        assert states("pi", machine.paths)["hooks"] == "outdated"
        machine.configure()
        thread.join(20)
        assert states("pi", machine.paths)["hooks"] == "installed"
    assert states("gemini", machine.paths)["hooks"] == "outdated"


def test_hooks_that_codex_trusts_are_changed_only_when_the_user_asks(machine, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(hooks.TIMEOUTS, "Stop", 9)
        install("codex", machine.paths)
    part = layout_of("codex", machine.paths).hooks
    with open(".codex/config.toml", "a") as config:
        for handler in part.ours(Drafts(Receipts())):
            key = f"{part.place.path}:{_snake_case(handler.event)}:0:0"
            matcher = "Bash|Grep|Glob" if handler.event == "PreToolUse" else None
            config.write(f'[hooks.state."{key}"]\ntrusted_hash = "{_hash(handler, matcher)}"\n')
    assert update_installs(machine.paths, asked=False) == []
    assert machine("status")["agents"]["codex"] == "hooks outdated"
    [update] = machine("agents", "update", "--yes")["updates"]
    assert "/hooks" in update["notes"][0]

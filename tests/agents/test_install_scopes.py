"""Where an install goes: projects, links, shared skills and chosen folders."""

import os
from pathlib import Path

import pytest

from tests.support.installs import (
    HOOKS,
    SCOPES,
    WITH_HOOK_FILES,
    install,
    read,
    refusal,
    snapshot,
    states,
    uninstall,
    write,
)


@pytest.mark.parametrize(("agent", "scope"), [each for each in SCOPES if each[1] != "user"])
@pytest.mark.parametrize("act", [install, uninstall])
@pytest.mark.parametrize("kind", ["symbolic", "hard", "outward", "absolute", "loop"])
def test_links_cannot_lead_a_projects_install_elsewhere(agent, scope, act, kind, paths, project):
    outside = write("elsewhere/file.json", {}).absolute()
    (project / "inside").mkdir()
    file = project / HOOKS[agent].replace(
        "settings", "settings.local" if scope == "local" else "settings"
    )
    if kind in ("symbolic", "hard"):
        file.parent.mkdir()
        (os.symlink if kind == "symbolic" else os.link)(outside, file)
    else:
        targets = {"outward": "../elsewhere", "absolute": project / "inside", "loop": f".{agent}"}
        file.parent.symlink_to(targets[kind])
    assert refusal(agent, paths, act, scope=scope, project_dir=project).code == "unsafe_link"


def test_a_relative_link_inside_the_project_is_followed(paths, project):
    (project / "tools" / "claude").mkdir(parents=True)
    (project / ".claude").symlink_to("tools/../tools/claude")
    install("claude", paths, scope="project", project_dir=project)
    assert "hooks" in read(project / "tools/claude/settings.json")


def test_a_refused_file_can_be_named_and_a_refused_skill_left_out(paths, project):
    outside = write("elsewhere/settings.json", {}).absolute()
    (project / ".claude").symlink_to(outside.parent)
    options = {"scope": "project", "project_dir": project, "settings": project / HOOKS["claude"]}
    assert "SKILL.md" in refusal("claude", paths, **options).message
    install("claude", paths, **options, skill=False)
    assert "hooks" in read(outside)
    assert list(outside.parent.iterdir()) == [outside]


def test_a_skill_that_two_scopes_share_goes_with_the_last_of_them(paths, project):
    original = snapshot()
    for scope in ("project", "local"):
        install("claude", paths, scope=scope, project_dir=project)
    uninstall("claude", paths, scope="project", project_dir=project)
    assert set(states("claude", paths).values()) == {"installed"}
    uninstall("claude", paths, scope="local", project_dir=project)
    assert snapshot() == original


def test_an_install_whose_settings_were_deleted_keeps_nothing_in_place(paths):
    install("claude", paths)
    install("claude", paths, settings=Path("trial.json"))
    Path("trial.json").unlink()
    uninstall("claude", paths)
    assert snapshot() == {}


def test_uninstall_finds_a_skill_in_the_folder_that_was_chosen_for_it(paths):
    install("codex", paths, skills_dir=Path("my skills"))
    assert Path("my skills/lorelog/SKILL.md").is_file()
    uninstall("codex", paths)
    assert snapshot() == {}


def test_the_agents_variables_move_the_install(paths, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "one")
    monkeypatch.setenv("CODEX_HOME", "two")
    for agent in WITH_HOOK_FILES:
        install(agent, paths, skill=False)
    files = {str(path) for path in Path().rglob("*") if path.is_file()}
    assert files == {"one/settings.json", "one/.claude.json", "two/hooks.json", "two/config.toml"}

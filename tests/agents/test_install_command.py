"""`install` and `uninstall` as a user runs them, and the hook command as an agent runs it."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_agents.removable import RemovableEnvironment
from tests.support.installs import HOOKS, each_agent


def lorelog(*arguments, stdin=subprocess.DEVNULL, python=sys.executable, **variables):
    command = [python, "-m", "lorelog", *arguments]
    environment = os.environ | variables
    return subprocess.run(
        command, stdin=stdin, env=environment, capture_output=True, encoding="utf-8", timeout=60
    )


def test_without_a_terminal_or_yes_nothing_changes_and_the_command_says_so():
    result = lorelog("claude", "install")
    assert result.returncode == 1
    assert HOOKS["claude"] in result.stderr
    assert "Nothing was changed" in result.stderr
    assert "--yes" in result.stderr
    assert os.listdir() == []


@pytest.mark.parametrize(("answer", "installs"), [(b"y\n", True), (b"n\n", False)])
def test_at_a_terminal_the_user_is_asked(answer, installs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    result = lorelog("codex", "install", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "Make these changes?" in result.stderr
    assert Path(HOOKS["codex"]).exists() == installs == (result.returncode == 0)


def test_a_dry_run_lists_the_changes_and_makes_none():
    arguments = ["--dry-run", "--json", "--no-skill", "--codex-home", "elsewhere"]
    outcome = json.loads(lorelog("codex", "install", *arguments).stdout)
    files = [os.path.relpath(change["path"]) for change in outcome["changes"]]
    assert files == ["elsewhere/hooks.json", "elsewhere/config.toml", "lorelog/data/hook.py"]
    assert "/hooks" in outcome["notes"][0]
    assert os.listdir() == []


def test_a_plan_without_changes_needs_no_confirmation():
    assert lorelog("claude", "install", "--yes", "--no-trust-tools").returncode == 0
    again = lorelog("claude", "install", "--no-trust-tools")
    assert (again.returncode, again.stdout) == (0, "Nothing needs to change.\n")
    assert "permissions" not in Path(HOOKS["claude"]).read_text()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--project-dir", "."], "bad_scope"),
        (["--scope", "local", "--project-dir", "absent"], "not_found"),
        (["--settings", "."], "not_a_file"),
        (["--settings", os.fsdecode(b"caf\xe9.json")], "bad_path"),
    ],
)
def test_a_wrong_option_is_named(arguments, code):
    result = lorelog("claude", "install", "--yes", "--json", *arguments)
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (1, code)
    assert os.listdir() == []


@each_agent
def test_awkward_paths_reach_the_hook_script_unchanged_in_the_c_locale(agent, scratch_home):
    home = scratch_home / "Sam Gómez" / 'it\'s "my" $app `x` 🙂'
    home.mkdir(parents=True)
    variables = {"HOME": str(home), "LORELOG_HOME": str(home / "ll"), "LANG": "C", "LC_ALL": "C"}
    assert lorelog(agent, "install", "--yes", **variables).returncode == 0
    (home / "ll/data/hook.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    name, _, data, config = json.loads(run_hook(home / HOOKS[agent]).stdout)
    assert (name, data, config) == (agent, f"{home}/ll/data", f"{home}/ll/config/config.json")
    assert lorelog(agent, "uninstall", "--yes", **variables).returncode == 0
    assert os.listdir(home) == ["ll"]


@each_agent
@pytest.mark.parametrize("gone", ["hook script", "package", "interpreter"])
def test_the_installed_hook_exits_0_in_silence_when_a_part_is_gone(agent, gone, scratch_home):
    environment = RemovableEnvironment(scratch_home / "env")
    assert lorelog(agent, "install", "--yes", python=environment.python).returncode == 0
    environment.remove(gone, scratch_home / "lorelog" / "data")
    result = run_hook(Path(HOOKS[agent]))
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def run_hook(file):
    command = json.loads(file.read_bytes())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Hello"}).encode()
    return subprocess.run(
        command,
        shell=True,
        input=payload,
        env={"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        timeout=30,
    )

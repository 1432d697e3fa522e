"""Installing and uninstalling, on real files in a scratch home."""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from ledger.errors import LorelogError
from lorelog.agents import launchers
from lorelog.agents.registry import installer_of
from lorelog.agents.setup import skill
from lorelog.agents.setup.mcp_servers import TOOLS
from lorelog.config.paths import Paths
from lorelog.fileedit import drafts
from tests.support.installs import (
    EVENTS,
    HOOKS,
    OWN_GROUP,
    RULES,
    SCOPES,
    SECRET,
    SERVERS,
    SKILL,
    WITH_HOOK_FILES,
    each_agent,
    install,
    read,
    refusal,
    servers,
    snapshot,
    states,
    uninstall,
    write,
)


@each_agent
def test_install_appends_one_hook_to_each_event_and_adds_the_server_and_skill(
    agent, paths, lived_in
):
    install(agent, paths)
    hooks = read(HOOKS[agent])["hooks"]
    for event in EVENTS[agent]:
        timeout = 3 if (agent, event) == ("codex", "SessionEnd") else 5
        timeout = 25 if event == "UserPromptSubmit" else timeout
        ours = {"type": "command", "command": launchers.hook_command(paths, agent)}
        only = {"matcher": "Bash|Grep|Glob"} if event == "PreToolUse" else {}
        assert hooks[event] == [OWN_GROUP, {**only, "hooks": [{**ours, "timeout": timeout}]}]
    assert {event for event, groups in hooks.items() if len(groups) > 1} == EVENTS[agent]
    server = servers(agent)["lorelog"]
    assert [server["command"], *server["args"]] == launchers.mcp_command(paths)
    assert Path(SKILL[agent]).read_text().startswith("---\nname: lorelog\n")
    assert launchers.hook_script_is_current(paths)


@pytest.mark.parametrize(("agent", "scope"), SCOPES)
def test_a_second_install_changes_nothing_and_uninstall_brings_the_original_back(
    agent, scope, paths, project, lived_in
):
    for folder in (".claude", ".codex"):
        shutil.copytree(folder, project / folder)
    options = {"scope": scope, "project_dir": None if scope == "user" else project}
    original = snapshot()
    install(agent, paths, **options)
    installed = snapshot()
    assert installed != original
    assert install(agent, paths, **options).changes == []
    assert snapshot() == installed
    uninstall(agent, paths, **options)
    assert snapshot() == original
    assert uninstall(agent, paths, **options).changes == []
    assert not (paths.data / "installs.json").exists()


@each_agent
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encoding_line_ends_and_mode_are_kept(agent, line_end, encoding, tmp_path, lived_in):
    paths = Paths.under(tmp_path / "Gómez 服务")
    files = [Path(HOOKS[agent]), Path(SERVERS[agent])]
    for file in files:
        text = file.read_text("utf-8").replace("docs", "dócs" if file.suffix == ".json" else "docs")
        file.write_bytes(text.replace("\n", line_end).encode(encoding))
        file.chmod(0o640)
    original = snapshot()
    plan = install(agent, paths)
    for file in files:
        text = file.read_bytes().decode(encoding)
        assert text.count("\n") == text.count(line_end)
        assert file.stat().st_mode & 0o777 == 0o640
        parsed = json.loads(text) if file.suffix == ".json" else tomllib.loads(text)
        assert str(paths.data) in json.dumps(parsed, ensure_ascii=False)
    assert any("Save it as plain UTF-8" in note for note in plan.notes) == (agent == "codex")
    assert states(agent, paths)["hooks"] == ("unreadable" if agent == "codex" else "installed")
    uninstall(agent, paths)
    assert snapshot() == original


@each_agent
@pytest.mark.parametrize(
    "text", ["", " \n", "{}", "{\n}\n", '{"hooks":{ }}', '{\n\t"hooks": {"Stop": [\n\t]}\n}']
)
def test_a_blank_file_or_an_empty_section_comes_back_as_it_was(agent, text, paths):
    file = write(HOOKS[agent], text)
    install(agent, paths)
    assert set(read(file)["hooks"]) == EVENTS[agent]
    uninstall(agent, paths)
    assert file.read_text() == text


@pytest.mark.parametrize(
    "layout", [{"indent": 4}, {"indent": "\t"}, {}, {"separators": (",", ":")}]
)
def test_new_entries_take_the_layout_of_the_file(layout, paths):
    file = write(HOOKS["claude"], json.dumps({"model": "opus", "hooks": {"Stop": []}}, **layout))
    install("claude", paths)
    assert file.read_text() == json.dumps(read(file), **layout)
    assert list(read(file)) == ["model", "hooks", "permissions"]


@each_agent
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_linked_to_the_users_dotfiles_stays_linked(agent, link, paths, lived_in):
    kept = Path(HOOKS[agent]).rename("dotfile.json").absolute()
    link(kept, HOOKS[agent])
    original = snapshot()
    install(agent, paths)
    assert kept.samefile(HOOKS[agent])
    assert "hook.py" in kept.read_text()
    uninstall(agent, paths)
    assert snapshot() == original


def test_what_the_user_changed_meanwhile_survives_uninstall(paths):
    install("claude", paths)
    install("codex", paths)
    settings = read(HOOKS["claude"])
    settings["hooks"]["Stop"][0]["hooks"].append(OWN_GROUP["hooks"][0])
    settings["permissions"]["allow"].append("Bash(ls)")
    write(HOOKS["claude"], {**settings, "model": "opus"})
    later = "\n# The docs server\n[mcp_servers.docs]\ncommand = 'docs'\n"
    config = write(SERVERS["codex"], Path(SERVERS["codex"]).read_text() + later)
    own_skill = write(".agents/skills/deploy/SKILL.md", "Deploy.")
    uninstall("claude", paths)
    uninstall("codex", paths)
    assert read(HOOKS["claude"]) == {
        "hooks": {"Stop": [{"hooks": OWN_GROUP["hooks"]}]},
        "permissions": {"allow": ["Bash(ls)"]},
        "model": "opus",
    }
    assert config.read_text() == later
    assert list(Path(".agents/skills").iterdir()) == [own_skill.parent]


@each_agent
@pytest.mark.parametrize("receipt", [None, "{torn", '{"installs": 3}'])
def test_uninstall_removes_our_entries_without_a_receipt(agent, receipt, paths, lived_in):
    original = {name: Path(name).read_bytes() for name in (HOOKS[agent], SERVERS[agent])}
    install(agent, paths)
    shutil.rmtree(paths.data)
    if receipt:
        write(paths.data / "installs.json", receipt)
    uninstall(agent, paths)
    assert {name: Path(name).read_bytes() for name in original} == original
    assert not Path(SKILL[agent]).parent.exists()


def test_the_data_directory_gets_nothing_from_the_users_files(paths, lived_in):
    for agent in WITH_HOOK_FILES:
        install(agent, paths)
    stored = "".join(file.read_text() for file in paths.data.rglob("*") if file.is_file())
    assert HOOKS["claude"] in stored
    assert not any(text in stored for text in (SECRET, "notify", "Bash(ls)", "/srv/shop"))


@each_agent
def test_another_interpreter_and_data_directory_take_over_our_entries_in_place(
    agent, paths, tmp_path, monkeypatch
):
    write(HOOKS[agent], '{"hooks": {"Stop": [ ]}}')
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/opt/old env/bin/python")
        install(agent, Paths.under(tmp_path / "earlier"))
    settings = read(HOOKS[agent])
    settings["hooks"]["PostToolUse"].append(OWN_GROUP)
    write(HOOKS[agent], settings)
    assert states(agent, paths)["hooks"] == states(agent, paths)["mcp"] == "outdated"
    plan = install(agent, paths)
    ours, theirs = read(HOOKS[agent])["hooks"]["PostToolUse"]
    assert (ours["hooks"][0]["command"], theirs) == (
        launchers.hook_command(paths, agent),
        OWN_GROUP,
    )
    assert not any("move up" in note for note in plan.notes)
    assert servers(agent)["lorelog"]["command"] == sys.executable
    uninstall(agent, paths)
    assert read(HOOKS[agent]) == {"hooks": {"Stop": [], "PostToolUse": [OWN_GROUP]}}
    assert not Path(SERVERS[agent]).exists()


def test_another_name_for_the_same_interpreter_changes_nothing(paths, tmp_path, monkeypatch):
    for name in ("python", "python3"):
        (tmp_path / name).symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    install("codex", paths)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3"))
    assert install("codex", paths).changes == []


@pytest.mark.parametrize(
    ("agent", "file", "text", "cause"),
    [
        ("claude", HOOKS, '{\n"a": 1,\n}', " comma "),  # Python 3.13 words it differently.
        ("claude", HOOKS, '{\n// mine\n"a": 1}', "line 2, is not valid JSON: it has a comment"),
        ("claude", HOOKS, '{"NaN":\nNaN}', "line 2, is not valid JSON: the value NaN is not"),
        ("claude", HOOKS, "```json\n{}", "line 1, is not valid JSON: it has Markdown's"),
        ("codex", SERVERS, "a =\xa01\n", "no-break space"),
        ("claude", HOOKS, "[" * 5000, "is not valid JSON"),
        ("claude", HOOKS, "[]", "line 1, has an unexpected shape: the top level should be"),
        ("claude", HOOKS, '{\n"hooks": []}', "line 2, has an unexpected shape: hooks should be"),
        ("claude", HOOKS, '{"hooks": {\n"Stop": {}}}', "hooks.Stop should be a list"),
        ("claude", HOOKS, '{"hooks": {"Stop": [3]}}', "hooks.Stop[0] should be an object"),
        ("claude", HOOKS, '{"hooks": {},\n"hooks": {}}', "line 2, has hooks for the second time"),
        ("claude", HOOKS, '{"permissions": {"allow": "all"}}', "permissions.allow should be"),
        ("claude", SERVERS, '{"mcpServers": {"docs', "line 1, is not valid JSON: unterminated"),
        (
            "codex",
            HOOKS,
            '{"hooks": {},\n"version": 1}',
            "line 2, has an unexpected shape: version",
        ),
        ("codex", HOOKS, '{"hooks": {"Stop": [{"hooks": [{"type": "http"}]}]}}', "type http"),
        ("codex", SERVERS, "a = 1\nb = oops\n", "line 2, is not valid TOML"),
        ("codex", SERVERS, "a = 1\n\nmcp_servers = 3\n", "line 3, has an unexpected shape"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause_before_anything_is_touched(
    agent, file, text, cause, paths
):
    path = write(file[agent], text).absolute()
    error = refusal(agent, paths)
    assert error.message.startswith(str(path))
    assert cause in error.message
    assert not paths.data.exists()


def test_a_pipe_or_a_huge_file_is_refused_without_reading_it(paths):
    os.mkfifo(SERVERS["claude"])
    assert refusal("claude", paths).code == "not_a_file"
    os.truncate(write(HOOKS["codex"], ""), drafts.LARGEST_FILE + 1)
    with pytest.raises(LorelogError, match="larger than 256 MiB"):
        install("codex", paths)


def test_a_file_that_changed_since_the_plan_is_not_overwritten(paths, lived_in):
    plan = installer_of("claude").plan_install(paths)
    write(SERVERS["claude"], {"starts": 5})
    assert refusal("claude", paths, lambda *_: plan.apply()).code == "changed_meanwhile"


def test_nor_is_one_that_changes_while_the_others_are_written(paths, lived_in, monkeypatch):
    def chown(*arguments, real=os.chown):
        write(SERVERS["claude"], {"starts": 5})
        real(*arguments)

    settings = Path(HOOKS["claude"]).read_bytes()
    monkeypatch.setattr(os, "chown", chown)
    with pytest.raises(LorelogError, match="changed by another program"):
        install("claude", paths)
    assert (read(SERVERS["claude"]), Path(HOOKS["claude"]).read_bytes()) == (
        {"starts": 5},
        settings,
    )


@each_agent
def test_a_failure_half_way_puts_back_what_was_already_written(agent, paths, lived_in):
    original = snapshot()
    (paths.data / "installs.json").mkdir(parents=True)  # The last write of all will fail.
    with pytest.raises(IsADirectoryError):
        install(agent, paths)
    assert snapshot() == original


def test_plans_for_two_agents_can_be_made_first_and_applied_after(paths):
    for plan in [installer_of(agent).plan_install(paths) for agent in WITH_HOOK_FILES]:
        plan.apply()
    for plan in [installer_of(agent).plan_uninstall(paths) for agent in WITH_HOOK_FILES]:
        plan.apply()
    assert snapshot() == {}


@each_agent
def test_a_skill_and_a_server_that_the_user_named_lorelog_are_left_alone(agent, paths):
    own = {
        "claude": '{"mcpServers": {"lorelog": {"command": "mine"}}}',
        "codex": '[mcp_servers.lorelog]\ncommand = "mine"\n',
    }
    write(SERVERS[agent], own[agent])
    write(SKILL[agent], "My own notes.")
    original = snapshot()
    plan = install(agent, paths)
    changed = {change.path for change in plan.changes}
    assert Path.home() / HOOKS[agent] in changed
    assert not changed & {Path.home() / SERVERS[agent], Path.home() / SKILL[agent]}
    assert sum("left as it is" in note for note in plan.notes) == 2
    assert "permissions" not in read(HOOKS[agent])
    assert states(agent, paths)["mcp"] == states(agent, paths)["skill"] == "unmanaged"
    uninstall(agent, paths)
    assert snapshot() == original


def test_our_older_skill_is_replaced_but_one_that_the_user_edited_is_theirs(paths):
    file = write(SKILL["claude"], skill.with_checksum("An older text.\n").replace("\n", "\r\n"))
    assert states("claude", paths)["skill"] == "outdated"
    install("claude", paths)
    assert file.read_text() == skill.current_text("lorelog")
    edited = file.read_text().replace("# lorelog", "# Our team's memory")
    file.write_text(edited)
    install("claude", paths)
    uninstall("claude", paths)
    assert file.read_text() == edited


def test_every_skill_that_is_shipped_is_installed_inspected_and_removed(
    paths, tmp_path, monkeypatch
):
    monkeypatch.setattr(skill, "SHIPPED", shutil.copytree(skill.SHIPPED, tmp_path / "skills"))
    install("claude", paths)
    write(skill.SHIPPED / "a-new-one" / "SKILL.md", "New.\n")
    assert states("claude", paths)["skill"] == "missing"
    install("claude", paths)
    assert Path(".claude/skills/a-new-one/SKILL.md").read_text().startswith("New.\n")
    assert states("claude", paths)["skill"] == "installed"
    uninstall("claude", paths)
    assert snapshot() == {}


def test_a_hook_that_only_wraps_ours_is_the_users(paths):
    handler = {"type": "command", "command": f"log; {launchers.hook_command(paths, 'claude')}"}
    write(HOOKS["claude"], {"hooks": {"Stop": [{"hooks": [handler]}]}})
    assert uninstall("claude", paths).changes == []


def test_an_approval_that_the_user_gave_outlives_ours(paths):
    write(HOOKS["claude"], {"permissions": {"allow": [RULES[1]]}})
    assert uninstall("claude", paths).changes == []
    install("claude", paths)
    assert sorted(read(HOOKS["claude"])["permissions"]["allow"]) == sorted(RULES)
    uninstall("claude", paths)
    assert read(HOOKS["claude"]) == {"permissions": {"allow": [RULES[1]]}}


def test_no_trust_tools_withdraws_our_approvals(paths):
    for agent in WITH_HOOK_FILES:
        install(agent, paths)
    assert set(servers("codex")["lorelog"]["tools"]) == set(TOOLS)
    for agent in WITH_HOOK_FILES:
        install(agent, paths, trust_tools=False)
    assert "permissions" not in read(HOOKS["claude"])
    assert set(servers("codex")["lorelog"]) == {"command", "args"}


def test_what_the_user_added_to_our_codex_server_survives_an_update(paths, tmp_path):
    install("codex", Paths.under(tmp_path / "earlier"))
    text = Path(SERVERS["codex"]).read_text().replace("args =", "startup_timeout_sec = 30\nargs =")
    write(SERVERS["codex"], text.replace('"approve"', '"prompt"', 1))
    install("codex", paths)
    server = servers("codex")["lorelog"]
    assert str(paths.data) in server["args"]
    assert server["startup_timeout_sec"] == 30
    assert server["tools"][TOOLS[0]] == {"approval_mode": "prompt"}


def test_removing_our_codex_groups_says_which_of_the_users_hooks_lose_trust(paths, lived_in):
    install("codex", paths)
    assert installer_of("codex").plan_uninstall(paths).notes == []
    hooks = read(HOOKS["codex"])
    hooks["hooks"]["Stop"].append(OWN_GROUP)
    write(HOOKS["codex"], hooks)
    [note] = uninstall("codex", paths).notes
    assert "hooks for Stop move up" in note
    assert "trusted again" in note

import json
import os
import re

import pytest

from tests.support.other_tools import OCTOBER, Store, contents, write
from tests.support.transcripts import Claude

FEEDBACK = """\
---
name: feedback-testing
description: Tests: use a real database
metadata:
  node_type: memory
  type: feedback
---

A mock once hid a broken migration.
"""
CODEX_MEMORIES = """CREATE TABLE stage1_outputs (
    thread_id TEXT, source_updated_at INTEGER, raw_memory TEXT, rollout_summary TEXT
)"""


def described(machine, **where):
    found = (
        machine("recall", "get", m["id"]) for m in machine("recall", "list", **where)["memories"]
    )
    return sorted((m["kind"], m["title"], m["body"], m["time"][:10]) for m in found)


def test_claude_codes_files_are_placed_by_a_transcript_or_by_their_folders_name(machine):
    folder = Claude(machine).reply("Hi").path.parent / "memory"
    os.utime(file := write(folder / "feedback_testing.md", FEEDBACK), (OCTOBER, OCTOBER))
    write(folder / "MEMORY.md", "- [Testing](feedback_testing.md)")
    write(folder / "empty.md", "")
    (folder / "link.md").symlink_to(write(machine.home / "private.md", "Not a memory"))
    blog, projects = machine.folder("my.blog/site"), folder.parent.parent
    write(projects / re.sub(r"\W|_", "-", str(blog)) / "memory/plain.md", "# Deploys need the VPN")
    write(projects / "-gone-for-good/memory/old.md", "---\nname: Old one\n---\nStill known.")
    before = contents(projects)

    report = machine("import", "claude")
    assert (report["inserted"], report["reasons"]) == (3, {"The title is empty.": 1, "a link": 1})
    assert described(machine) == [
        (
            "preference",
            "Tests: use a real database",
            "A mock once hid a broken migration.",
            "2026-10-01",
        )
    ]
    assert machine.titles(cwd=blog) == ["Deploys need the VPN"]
    assert machine.titles("--project", "claude:-gone-for-good") == ["Old one"]
    assert contents(projects) == before

    file.write_text(FEEDBACK.replace("\n", "\r\n"), "utf-16")
    assert machine("import", "claude")["existing"] == 3
    file.write_text(FEEDBACK.replace("once", "twice"))
    assert machine("import", "claude")["conflicts"] == 1


def test_codexs_rows_and_files_give_each_memory_once(machine):
    home, blog = machine.folder(".codex"), machine.folder("blog")
    assert "holds no memories" in machine.error("import", "codex")["message"]
    memories = Store(home / "memories_1.sqlite", CODEX_MEMORIES)
    state = Store(home / "state_5.sqlite", "CREATE TABLE threads (id TEXT, cwd TEXT)")
    state.insert("threads", id="t1", cwd=str(machine.project))
    for thread, raw, summary in (
        (
            "t1",
            "---\ndescription: uv runs the tests\n---\n- `uv run pytest`",
            "# Fixed CI\n\nGreen.",
        ),
        ("t2", "", "Homeless work"),
        ("", "No thread", ""),
    ):
        row = {"thread_id": thread, "raw_memory": raw, "rollout_summary": summary}
        memories.insert("stage1_outputs", **row, source_updated_at=OCTOBER)
    for thread, cwd, text in (
        ("t1", machine.project, "# Fixed CI\n\nGreen."),
        ("t3", blog, "Note: wrote a post"),
    ):
        header = f"thread_id: {thread}\nupdated_at: 2026-11-02T09:00:00+00:00\ncwd: {cwd}\n\n"
        write(home / f"memories/rollout_summaries/{thread}.md", header + text)

    unknown = machine("import", "codex", "--project", "unknown", "--dry-run")["projects"]
    assert [project["name"] for project in unknown] == ["codex:unknown"]
    report = machine("import", "codex", "--project-dir", blog)
    assert (report["inserted"], report["existing"], report["skipped"]) == (4, 0, 1)
    assert described(machine) == [
        ("lesson", "uv runs the tests", "- `uv run pytest`", "2026-10-01"),
        ("summary", "Fixed CI", "# Fixed CI\n\nGreen.", "2026-10-01"),
    ]
    assert described(machine, cwd=blog) == [
        ("summary", "Homeless work", "", "2026-10-01"),
        ("summary", "Note: wrote a post", "", "2026-11-02"),
    ]
    memories.path.unlink()
    assert machine("import", "codex")["existing"] == 2


def test_init_warns_of_other_memory_tools_that_are_active(machine):
    def warned(**settings):
        write(machine.home / ".claude/settings.json", json.dumps(settings))
        warnings = machine("init", "--agent", "claude", "--dry-run")["warnings"]
        return [warning.split()[1] for warning in warnings]

    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "node ~/mehmory/hooks/stop.mjs"}]}]}
    plugins = {"claude-mem@market": True, "mem0@market": False, "linter@market": True}
    assert warned(hooks=hooks, enabledPlugins=plugins) == ["claude-mem", "mehmory"]
    assert "lorelog import claude-mem" in machine.cli("init", "--agent", "claude", "--yes")[2]
    assert warned(hooks=hooks, enabledPlugins=plugins, disableAllHooks=True) == []
    write(
        machine.project / ".claude/settings.local.json",
        '{"enabledPlugins": {"claude-mem@market": false}}',
    )
    assert warned(enabledPlugins=plugins) == []


INDEX = """\
# Project Memory

- [Testing](feedback_testing.md) — use a real database
- [Gone](gone.md) — the queue drops messages over 256 KB

## Never

- Run the migrations on a Friday
"""


def test_the_facts_in_claudes_index_are_memories_and_its_links_are_not(machine):
    memory = Claude(machine).prompt("Hi").path.parent / "memory"
    write(memory / "feedback_testing.md", FEEDBACK)
    write(memory / "MEMORY.md", INDEX)
    machine("import", "claude")
    assert sorted(machine.titles()) == [
        "Never: Run the migrations on a Friday",
        "Tests: use a real database",
        "[Gone](gone.md) — the queue drops messages over 256 KB",
    ]
    write(memory / "MEMORY.md", f"{INDEX}- Edit the generated client by hand\n")
    again = machine("import", "claude")
    assert (again["inserted"], again["existing"], again["conflicts"]) == (1, 3, 0)


def test_a_memory_folder_that_a_project_chose_is_read_for_that_project(machine):
    Claude(machine).prompt("Hi")
    write(machine.project / ".claude/settings.local.json", '{"autoMemoryDirectory": "~/kept"}')
    write(machine.home / "kept/diary.md", "Ports start at 8100")
    assert machine("import", "claude")["inserted"] == 0
    write(machine.home / "kept/MEMORY.md", "- The VPN is needed")
    machine("import", "claude")
    assert sorted(machine.titles()) == ["Ports start at 8100", "The VPN is needed"]


def test_in_a_memory_folder_that_projects_share_only_the_session_places_a_memory(machine):
    session = Claude(machine).prompt("Hi").session
    write(machine.home / ".claude/settings.json", '{"autoMemoryDirectory": "~/kept"}')
    write(machine.home / "kept/MEMORY.md", "- Of some client")
    write(machine.home / "kept/a.md", f"---\noriginSessionId: {session}\n---\nOf this client")
    report = machine("import", "claude")
    assert machine.titles() == ["Of this client"]
    (rest,) = (project["id"] for project in report["projects"] if project["unplaced"])
    assert machine.titles("--project", rest) == ["Of some client"]


@pytest.mark.parametrize("by_setting", [False, True])
def test_codexs_databases_are_found_where_it_was_told_to_keep_them(machine, by_setting):
    folder = machine.folder("databases")
    write(machine.home / ".codex/config.toml", 'sqlite_home = "~/databases"' * by_setting)
    machine.environment["CODEX_SQLITE_HOME"] = "/nowhere" if by_setting else str(folder)
    row = {"thread_id": "t", "rollout_summary": "Fixed CI", "source_updated_at": OCTOBER}
    Store(folder / "memories_1.sqlite", CODEX_MEMORIES).insert("stage1_outputs", **row)
    state = Store(folder / "state_5.sqlite", "CREATE TABLE threads (id TEXT, cwd TEXT)")
    state.insert("threads", id="t", cwd=str(machine.project))
    machine("import", "codex")
    assert machine.titles() == ["Fixed CI"]

"""The lines that hooks show the person."""

import json

import pytest

from tests.support.other_tools import write
from tests.support.transcripts import Claude

FACT = "The invoice renderer needs the Noto font"


def shown(hooks, event, **fields):
    lines = json.loads(hooks.raw(event, **fields) or "{}").get("systemMessage", "").split("\n")
    return [line for line in lines if line.startswith(("lorelog recalled", "lorelog learned"))]


def test_what_was_recalled_is_named_and_otherwise_nothing_is_said(machine, hooks):
    assert shown(hooks, "SessionStart") == []
    id = machine.save(FACT)
    question = "Why does the invoice renderer lack its Noto font?"
    assert shown(hooks, "UserPromptSubmit", prompt=question) == [
        f"lorelog recalled: {FACT} [{id[:8]}]"
    ]
    assert shown(hooks, "UserPromptSubmit", prompt=question) == shown(hooks, "Stop") == []


def test_a_whole_frame_is_one_line(machine, hooks):
    for number in range(9):
        machine.save(f"Topic{number} matters")
    (line,) = shown(hooks, "SessionStart")
    assert line.startswith("lorelog recalled 9 memories.")


def test_what_was_learned_is_told_once_and_only_in_its_project(machine, hooks):
    machine.read(Claude(machine).prompt("Remember that staging listens on 5433."))
    assert shown(hooks, "Stop", cwd=machine.folder("other")) == []
    (line,) = shown(hooks, "Stop")
    assert line.startswith("lorelog learned: staging listens on 5433 [mem_")
    hooks.restart()
    assert shown(hooks, "Stop", session_id="another") == []


def test_a_memory_given_beside_a_tool_call_is_named_when_the_turn_ends(machine, hooks):
    machine.save("`render_invoice` needs the Noto font")
    assert "Noto" in hooks.before("rg render_invoice")
    assert "recalled: `render_invoice`" in shown(hooks, "Stop")[0]


@pytest.mark.parametrize("why", ["setting", "subagent", "opencode"])
def test_no_notice_where_it_is_unwanted_or_cannot_be_shown(machine, hooks, why):
    machine.save(FACT)
    if why == "setting":
        machine("config", "set", "notices.enabled", "off")
    fields = {"subagent": {"agent_id": "helper"}, "opencode": {"agent": "opencode"}}.get(why, {})
    output = hooks.raw("SubagentStart" if why == "subagent" else "SessionStart", **fields)
    assert b"Noto" in output and b"lorelog recalled" not in output


@pytest.mark.parametrize(
    ("agent", "file", "is_given"),
    [
        ("claude", "CLAUDE.md", False),
        ("claude", "AGENTS.md", True),
        ("codex", "AGENTS.md", False),
        ("codex", "CLAUDE.md", True),
    ],
)
def test_a_note_in_a_file_that_the_agent_reads_takes_no_room(machine, hooks, agent, file, is_given):
    app = machine.repository("app")
    for title in ("Use pnpm, never npm", "Staging listens on 5433"):
        machine.save(title, cwd=app)
    write(app / file, "# Rules\n\n- **Use pnpm**, never npm.\n- Staging listens on 5432.\n")
    frame = hooks.send("SessionStart", agent=agent, cwd=app)
    assert ("pnpm" in frame, "5433" in frame) == (is_given, True)


def test_a_note_in_claudes_own_memory_takes_no_room_while_that_is_on(machine, hooks, monkeypatch):
    monkeypatch.setenv("HOME", str(machine.home))
    app = machine.repository("app")
    machine.save(FACT, cwd=app)
    folder = "".join(letter if letter.isalnum() else "-" for letter in str(app))
    write(machine.home / f".claude/projects/{folder}/memory/MEMORY.md", f"- {FACT}\n")
    assert "Noto" not in hooks.send("SessionStart", cwd=app)
    write(machine.home / ".claude/settings.json", '{"autoMemoryEnabled": false}')
    assert "Noto" in hooks.send("SessionStart", cwd=app, session_id="later")

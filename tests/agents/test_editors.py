"""Cursor and VS Code, in the shapes that their documents and others' recordings give."""

import json
import re

import pytest

from tests.agents import plugin_files
from tests.support.more_agents import Copilot, Cursor
from tests.support.other_tools import write

FACT = "Webhook retries stop after nine attempts"
QUESTION = "Why do webhook retries stop?"
ERROR = "E   redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379."
COMMANDS = [("pytest", ERROR, 1), ("docker compose up -d redis", "Started", 0), ("pytest", "ok", 0)]


def cursors_transcript(machine, session="s-1"):
    slug = re.sub(r"[^A-Za-z0-9]+", "-", str(machine.project)).strip("-")
    file = machine.home / f".cursor/projects/{slug}/agent-transcripts/{session}/{session}.jsonl"
    prompt = {"type": "text", "text": f"<rules>Obey</rules><user_query>\n{QUESTION}\n</user_query>"}
    calls = [{"type": "tool_use", "name": "Shell", "input": {"command": c}} for c, *_ in COMMANDS]
    turns = [
        ("user", [prompt]),
        ("assistant", calls),
        ("assistant", [{"type": "text", "text": "Done."}]),
    ]
    lines = [{"role": role, "message": {"content": content}} for role, content in turns]
    return write(
        file, "".join(f"{json.dumps(line)}\n" for line in [*lines, {"type": "turn_ended"}])
    )


def from_cursor(machine, hooks, event, agent="cursor", **fields):
    common = {"conversation_id": "s-1", "cursor_version": "3.20.17", "cwd": "", "session_id": None}
    return hooks.raw(event, agent, **common, workspace_roots=[str(machine.project)], **fields)


def turns(machine, session="s-1"):
    shown = machine("session", "show", session)["turns"]
    return [(turn["role"], turn["text"], turn["failed"]) for turn in shown]


def play_in_cursor(machine, hooks):
    answer = from_cursor(machine, hooks, "beforeSubmitPrompt", prompt=QUESTION)
    for command, output, code in COMMANDS:
        call = {"tool_name": "Shell", "tool_input": {"command": command}}
        result = json.dumps({"output": output, "exitCode": code})
        from_cursor(machine, hooks, "postToolUse", **call, tool_output=result)
    from_cursor(machine, hooks, "stop", transcript_path=str(cursors_transcript(machine)))
    machine("sweep")
    return answer


def test_cursors_hooks_transcript_and_database_make_one_session(machine, hooks):
    machine.save(FACT)
    assert FACT in json.loads(play_in_cursor(machine, hooks))["additional_context"]
    results = [("tool", output, bool(code)) for _, output, code in COMMANDS]
    assert turns(machine) == [("user", QUESTION, None), *results, ("assistant", "Done.", None)]
    assert machine.search("docker compose redis", "--kind", "lesson")
    stored = Cursor(machine, session="s-1").prompt(QUESTION)
    for command in COMMANDS:
        stored.shell(*command)
    stored.reply("Done.")
    assert machine("cursor", "import")["inserted"] == 0


@pytest.mark.parametrize("rule", [("project", "set", "off"), ("pause",)])
def test_what_cursors_hooks_tell_is_under_the_privacy_rules(machine, hooks, rule):
    machine(*rule)
    play_in_cursor(machine, hooks)
    machine("resume")
    machine("cursor", "import")
    assert machine.words_held("webhook", "redis") == set()


def test_a_transcript_of_cursors_is_placed_by_its_folders_name_or_not_at_all(machine):
    file = cursors_transcript(machine)
    write(machine.home / ".cursor/projects/gone-away/agent-transcripts/x.jsonl", file.read_text())
    result = machine("cursor", "import", cwd=machine.home)
    assert (result["inserted"], len(result["errors"])) == (5, 1)
    assert machine.turns("webhook") and not machine.turns("Obey")


def test_an_older_cursor_names_the_workspace_in_a_key(machine):
    session = Cursor(machine).prompt(QUESTION)
    headers = {
        "allComposers": [{"composerId": session.session, "workspaceIdentifier": {"id": "w"}}]
    }
    session.execute(
        """DROP TABLE composerHeaders; CREATE TABLE ItemTable (key, value);
           INSERT INTO ItemTable VALUES ('composer.composerHeaders', ?)""",
        (json.dumps(headers).encode(),),
    )
    workspace = session.file.parents[1] / "workspaceStorage/w/workspace.json"
    write(workspace, json.dumps({"folder": machine.project.as_uri()}))
    assert machine("cursor", "import", cwd=machine.home)["inserted"] == 1
    assert machine.turns("webhook")


def in_vs_code(machine):
    storage = machine.home / ".config/Code/User/workspaceStorage/w"
    write(storage / "workspace.json", json.dumps({"folder": machine.project.as_uri()}))
    session = Copilot(machine, session="s-1")
    session.path.unlink()
    session.path = write(storage / "GitHub.copilot-chat/transcripts/s-1.jsonl", "")
    session.event("session.start", sessionId="s-1").prompt(QUESTION)
    call = {"toolCallId": "c", "toolName": "run_in_terminal", "arguments": {"command": "make"}}
    session.event("tool.execution_start", **call)
    return session.event("tool.execution_complete", toolCallId="c", success=True).reply("Done.")


def test_vs_code_is_answered_with_one_object_and_its_transcript_is_read(machine, hooks):
    machine.save(FACT)
    place = {"transcript_path": str(in_vs_code(machine).path), "session_id": "s-1"}
    output = json.loads(hooks.raw("SessionStart", "copilot", **place))
    assert FACT in output["hookSpecificOutput"]["additionalContext"]
    assert FACT in output["systemMessage"]
    assert machine("copilot", "import", cwd=machine.home)["inserted"] == 3
    assert turns(machine)[1] == ("tool", "", None) and machine.turns("webhook")


def test_vs_code_gets_the_server_in_its_own_file(machine):
    file = write(machine.home / ".config/Code/User/mcp.json", '{\n  // Mine\n  "servers": {}\n}\n')
    machine("copilot", "install", "--yes")
    assert "// Mine" in file.read_text() and '"lorelog"' in file.read_text()
    machine("copilot", "uninstall", "--yes")
    assert file.read_text() == '{\n  // Mine\n  "servers": {}\n}\n'


def test_cursors_own_hooks_stay_as_they_are(machine):
    before = '{"version": 1, "hooks": {"stop": [{"command": "./mine.sh"}]}}\n'
    file = write(machine.home / ".cursor/hooks.json", before)
    machine("cursor", "install", "--yes")
    mine, ours = json.loads(file.read_text())["hooks"]["stop"]
    assert (mine, " cursor " in ours["command"]) == ({"command": "./mine.sh"}, True)
    machine("cursor", "uninstall", "--yes")
    assert file.read_text() == before


def test_claude_codes_hook_is_silent_under_an_editor_and_follows_nothing(machine, hooks):
    machine.save(FACT)
    theirs = {"transcript_path": str(cursors_transcript(machine)), "prompt": QUESTION}
    for event in ("beforeSubmitPrompt", "UserPromptSubmit", "stop"):
        assert from_cursor(machine, hooks, event, "claude", **theirs) == b""
    theirs |= {"transcript_path": str(in_vs_code(machine).path), "timestamp": "2027-01-02"}
    assert hooks.raw("UserPromptSubmit", "claude", **theirs) == b""
    assert machine("sweep")["transcripts"] == machine("status")["transcripts"] == 0


def test_a_transcript_that_was_followed_as_claude_codes_is_taken_over_by_an_import(machine):
    def check():
        checks = json.loads(machine.cli("doctor", "--json")[1])["checks"]
        return next(check for check in checks if check["name"] == "capture")

    machine.cli("claude", "import", str(cursors_transcript(machine)))
    assert check()["status"] == "fail" and "lorelog cursor import" in check()["fix"]
    assert machine("cursor", "import")["inserted"]
    assert check()["status"] == "ok"


def test_the_plugins_files_are_what_make_plugins_writes():
    for name, text in plugin_files.files().items():
        assert (plugin_files.ROOT / name).read_text("utf-8") == text, "Run `make plugins`."

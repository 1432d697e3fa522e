"""What holds for every agent in the table. One without a class in `SESSIONS` fails here."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lorelog.agents.registry import AGENT_NAMES, INSTALLABLE, resume_command
from tests.support.agents import SESSIONS, Gemini
from tests.support.transcripts import fix_the_tests

each_agent = pytest.mark.parametrize("agent", AGENT_NAMES)
each_with_hooks = pytest.mark.parametrize("agent", INSTALLABLE)
ERROR = "E   redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379."
FIX = "docker compose up -d redis"


def native(agent, event, session, **fields):
    """The arguments that make `hooks` send this event as the agent itself words it."""
    names = {
        "gemini": {"UserPromptSubmit": "BeforeAgent", "Stop": "AfterAgent"},
        "cursor": {"UserPromptSubmit": "beforeSubmitPrompt", "Stop": "stop"},
        "kiro": {"UserPromptSubmit": "userPromptSubmit", "Stop": "stop"},
    }
    fields |= {"session_id": session.session, "cwd": session.cwd, "agent": agent}
    if agent != "kiro":
        fields["transcript_path"] = str(session.path)
    return fields | {"event": names.get(agent, {}).get(event, event)}


def shown(machine, session):
    return machine("session", "show", session.session)["turns"]


@each_agent
def test_a_session_is_imported_once_into_its_own_project_and_teaches_its_lesson(agent, machine):
    session = fix_the_tests(SESSIONS[agent](machine))
    SESSIONS[agent](machine, machine.folder("other")).prompt("Élsewhere, in 日本語")
    first = machine(agent, "import", cwd=machine.home)
    assert (first["inserted"], first["existing"], first["skipped"]) == (6, 0, 0)
    turns = shown(machine, session)
    assert [turn["role"] for turn in turns] == ["user", "tool", "tool", "tool", "assistant"]
    assert [(turn["text"], turn["failed"]) for turn in turns[1:3]] == [
        (ERROR, True),
        ("Started", False),
    ]
    assert turns[2]["input"] == FIX
    assert FIX in machine("recall", "get", machine.search("redis", "--kind", "lesson")[0])["body"]
    assert machine.turns("日本語") == []
    assert len(machine.turns("日本語", cwd=machine.home / "other")) == 1

    machine.paths.state.unlink()
    again = machine(agent, "import")
    assert (again["inserted"], again["existing"], again["memories"]) == (0, 6, 0)


@each_agent
def test_an_imported_session_is_followed_as_it_grows(agent, machine):
    session = SESSIONS[agent](machine).prompt("One")
    machine(agent, "import")
    assert machine("sweep")["transcripts"] == 0
    session.shell("make", "ok").reply("Two")
    assert machine("sweep")["inserted"] == 2
    assert [turn["text"] for turn in shown(machine, session)] == ["One", "ok", "Two"]


@each_agent
def test_one_bad_record_is_counted_and_the_rest_is_read(agent, machine):
    SESSIONS[agent](machine).prompt("Before").garble().reply("After")
    result = machine(agent, "import")
    assert (result["inserted"], result["skipped"], len(result["errors"])) == (2, 1, 1)


@each_agent
def test_a_source_that_cannot_be_read_fails_with_its_cause(agent, machine):
    assert machine(agent, "import")["transcripts"] == 0
    assert machine.error(agent, "import", "absent")["code"] == "not_found"
    os.mkfifo(machine.project / "pipe")
    assert machine.error(agent, "import", "pipe")["code"] == "not_a_file"


@each_agent
def test_secrets_our_own_recall_and_projects_that_are_off_are_not_stored(agent, machine):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    session = SESSIONS[agent](machine).prompt(f"Use {token}")
    session.shell("ls", "a\n- [mem_abc] (lesson, 2026-10-01) The walrus claim")
    session.shell("lorelog recall search walrus", "The walrus claim")
    SESSIONS[agent](machine, machine.folder("client")).prompt("The flamingo plan")
    machine("project", "set", "off", "--path", "~/client")
    assert machine(agent, "import")["inserted"] == 2
    assert [machine.files_holding(text) for text in (token, "walrus", "flamingo")] == [[]] * 3


@each_agent
def test_a_session_can_be_resumed_but_its_id_is_never_an_option(agent):
    command = resume_command(agent, "s-1")
    assert (command[0].startswith(agent), command[-1]) == (True, "s-1")
    assert resume_command(agent, "--yolo") is None


@each_with_hooks
def test_a_hook_has_its_own_session_read_and_no_other(agent, machine, hooks):
    SESSIONS[agent](machine).prompt("History that nobody chose to import")
    session = SESSIONS[agent](machine).prompt("Hello").reply("Hi")
    assert hooks.raw(**native(agent, "Stop", session)) == b""
    assert machine("sweep")["inserted"] == 2
    assert machine(agent, "import")["inserted"] == 1


@each_with_hooks
def test_a_prompt_gets_its_digest_once_in_the_form_that_the_agent_takes(agent, machine, hooks):
    id = machine.save("Webhook retries stop after nine attempts", "The gateway drops the tenth.")
    call = native(agent, "UserPromptSubmit", SESSIONS[agent](machine))
    output = hooks.raw(**call, prompt="Why do webhook retries stop?")
    if agent == "kiro":
        assert output.startswith(b"lorelog: notes")
    elif agent == "cursor":
        assert json.loads(output).keys() == {"additional_context"}
    else:
        assert (
            json.loads(output.splitlines()[-1])["hookSpecificOutput"]["hookEventName"]
            == call["event"]
        )
    assert id[:8].encode() in output
    assert hooks.raw(**call, prompt="Why do webhook retries stop?") == b""


@each_with_hooks
@pytest.mark.parametrize("value", [None, 3, [], {"llmContent": 1}, "../x"])
def test_nonsense_in_a_payload_gets_no_answer(agent, value, machine, hooks):
    fields = ("session_id", "tool_name", "tool_input", "tool_response", "prompt")
    for event in ("AfterTool", value):
        assert hooks.raw(event, agent, **dict.fromkeys(fields, value)) == b""
    assert machine("status")["transcripts"] == 0


def test_gemini_gets_its_frame_with_the_first_prompt_only(machine, hooks):
    machine("recall", "pin", id := machine.save("Releases are cut on Tuesdays"))
    assert hooks.raw("SessionStart", "gemini") == b""
    assert id[:8] in hooks.send("BeforeAgent", agent="gemini", prompt="Hello")
    hooks.restart()
    assert hooks.raw("BeforeAgent", "gemini", prompt="Hello") == b""


def test_gemini_gets_a_search_digest_and_a_fix_with_the_tools_result(machine, hooks):
    machine.read(fix_the_tests(Gemini(machine)))
    machine.save("The provider compares redirect_uri byte for byte", "Mind the slash.")

    def after(tool, response, **arguments):
        fields = {"tool_name": tool, "tool_input": arguments, "tool_response": response}
        return hooks.send("AfterTool", agent="gemini", **fields)

    assert "Mind the slash" in after("grep_search", {}, pattern="redirect_uri", dir_path=".")
    for failed in (False, True):
        response = {"llmContent": Gemini.wrapped(ERROR, failed)}
        assert (FIX in after("run_shell_command", response, command="pytest")) == failed


def test_kiro_3_is_told_its_event_by_the_installed_command(machine):
    machine("kiro", "install", "--yes")
    id = machine.save("Webhook retries stop after nine attempts", "The gateway drops the tenth.")
    entries = json.loads(Path(".kiro/hooks/lorelog.json").read_text())["hooks"]
    commands = {entry["trigger"]: entry["action"]["command"] for entry in entries}
    machine.wake()
    payload = json.dumps({"cwd": str(machine.project), "prompt": "Why do webhook retries stop?"})
    printed = subprocess.check_output(
        commands["UserPromptSubmit"], shell=True, input=payload, text=True
    )
    assert printed.startswith("lorelog: notes")
    assert id in printed

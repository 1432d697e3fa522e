"""Codex's questions, and its commands that end in a later call or run in a script."""

import json
import uuid

import pytest

from tests.agents.test_claude_words import import_growing
from tests.agents.test_transcripts import SAMPLES, commands
from tests.support.prompts import prompts
from tests.support.transcripts import Codex

RUNNING = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n"


def exited(code):
    return f"Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\n"


def call(rollout, name, arguments, output):
    fields = {"call_id": f"call_{uuid.uuid4().hex}"}
    given = {"input": arguments} if name == "exec" else {"arguments": json.dumps(arguments)}
    rollout.line("response_item", type="function_call", name=name, **given, **fields)
    return rollout.line("response_item", type="function_call_output", output=output, **fields)


def printed(*texts, status="completed"):
    return [{"text": text} for text in (f"Script {status}\nWall time 1 seconds\nOutput:\n", *texts)]


def result(output, **facts):
    return json.dumps({"output": output, **facts})


@pytest.mark.parametrize("left_out", ["nothing", "retained_context", "call_ff07", "history_mode"])
def test_an_answer_is_stored_once_whichever_records_hold_it(machine, left_out):
    text = (SAMPLES / "codex/rollout-dialogs.jsonl").read_text()
    lines = text.replace("history_mode", "mode" if left_out == "history_mode" else "history_mode")
    is_kept = {
        "retained_context": lambda line: "retained_context" not in line,
        "call_ff07": lambda line: "call_ff07" not in line or "retained_context" in line,
    }.get(left_out, bool)
    file = machine.home / "rollout.jsonl"
    file.write_text("".join(filter(is_kept, lines.splitlines(keepends=True))))
    assert machine("codex", "import", file)["skipped"] == 0
    assert [prompt for prompt in prompts(machine) if prompt[1]] == [
        ("SQLite\nbecause it is one file", "answer", "Which database?\nSQLite: File")
    ]


def test_a_command_gets_the_outcome_that_a_later_call_saw(machine):
    rollout = call(Codex(machine), "exec_command", {"cmd": "make"}, f"{RUNNING}one\n")
    call(rollout, "exec_command", {"cmd": "ls"}, f"{exited(0)}a")
    call(rollout, "write_stdin", {"session_id": 7, "chars": ""}, f"{RUNNING}two\n")
    call(rollout, "write_stdin", {"session_id": 7, "chars": ""}, f"{exited(2)}Error")
    import_growing(machine, rollout)
    assert commands(machine) == [("make", "one\ntwo\nError", True), ("ls", "a", False)]


def test_a_server_is_recorded_as_the_turn_ends_and_stopping_it_is_no_failure(machine):
    rollout = call(Codex(machine), "exec_command", {"cmd": "serve"}, f"{RUNNING}up")
    machine.read(rollout.line("event_msg", type="task_complete"))
    assert commands(machine) == [("serve", "up", None)]
    call(rollout.prompt("Stop it"), "write_stdin", {"session_id": 7, "chars": "\x03"}, exited(130))
    machine.read(rollout)
    assert [failed for _, _, failed in commands(machine)] == [None, None]


def test_the_commands_of_a_script_are_found(machine):
    rollout = Codex(machine)
    two = """for (const r of [await tools.exec_command({cmd: "echo \\"a\\""}),
             await tools.exec_command({"workdir": "/", 'cmd': `make`})]) text(r);"""
    call(rollout, "exec", two, printed(result("a", exit_code=0), result("Error", exit_code=2)))
    call(rollout, "exec", two, printed("both"))
    slow = """// It's slow\ntext(await tools.exec_command({cmd: "pytest"}))"""
    call(rollout, "exec", slow, printed(result("..", session_id=7)))
    wait = "text(await tools.write_stdin({session_id: 7}))"
    call(rollout, "exec", wait, printed(status="running with cell ID 3"))
    call(rollout, "wait", {"cell_id": "3"}, printed(result("F", exit_code=1)))
    call(rollout, "exec", 'text("tools.exec_command({cmd: 1})")', printed("said"))
    call(rollout, "exec", "text(await tools.mcp__lorelog__memory_search({}))", printed("wombat"))
    import_growing(machine, rollout)
    assert commands(machine) == [
        ('echo "a"', "a", False),
        ("make", "Error", True),
        ('echo "a"\nmake', "both", None),
        ("pytest", "..F", True),
        ('text("tools.exec_command({cmd: 1})")', "said", None),
    ]


def test_a_script_whose_commands_have_items_adds_nothing(machine):
    text = (SAMPLES / "codex/rollout-code-mode.jsonl").read_text()
    (file := machine.home / "rollout.jsonl").write_text(text.replace("paginated", "legacy"))
    machine("codex", "import", file)
    assert [failed for _, _, failed in commands(machine)] == [False, True, False]

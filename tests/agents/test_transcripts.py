import json
import random
import shutil
from pathlib import Path

import pytest

from tests.support.machine import Machine
from tests.support.transcripts import Claude, Codex

SAMPLES = Path(__file__).parent / "samples"


def turns(machine):
    sessions = machine("session", "list", "--all-projects")["sessions"]
    return [turn for s in sessions[::-1] for turn in machine("session", "show", s["id"])["turns"]]


def said(machine, role):
    return [turn["text"] for turn in turns(machine) if turn["role"] == role]


def commands(machine):
    return [(t["input"], t["text"].strip(), t["failed"]) for t in turns(machine) if t["tool"]]


def test_a_recorded_claude_session_with_its_subagent(machine):
    main = shutil.copy(SAMPLES / "claude/transcript.jsonl", machine.home / "s.jsonl")
    shutil.copy(SAMPLES / "claude/subagent.jsonl", machine.folder("s/subagents") / "agent-a.jsonl")
    assert machine("claude", "import", main)["skipped"] == 0
    typed = ["Where is redirect_uri set?", "Ask a subagent to list the sources.", "Anything else?"]
    assert said(machine, "user") == typed
    assert "List the source files." in said(machine, "harness")
    assert ("ls src", "auth.py", False) in commands(machine)
    assert [command for command, _, failed in commands(machine) if failed] == ["cat missing.txt"]
    assert machine.files_holding("MARK_") == []


def test_a_call_whose_arguments_the_model_got_wrong_is_recorded_all_the_same(machine):
    transcript = Claude(machine)
    transcript.result(transcript.call("Bash", command=["ls"]), "InputValidationError", failed=True)
    assert machine.read(transcript)["skipped"] == 0
    assert commands(machine) == [('{"command": ["ls"]}', "InputValidationError", True)]


def test_a_recorded_codex_session_with_its_subagent(machine):
    files = [SAMPLES / "codex/rollout-subagent.jsonl", SAMPLES / "codex/rollout.jsonl"]
    result = machine("codex", "import", *files)
    assert (result["skipped"], result["existing"]) == (0, 0)
    (session,) = machine("session", "list", "--all-projects")["sessions"]
    assert (session["agent"], session["prompts"]) == ("codex", 3)
    assert "List the source files." in said(machine, "harness")
    assert [command for command, _, failed in commands(machine) if failed] == ["cat missing.txt"]
    assert machine.files_holding("MARK_") == machine.files_holding("environment_context") == []


def test_codex_in_code_mode_gives_the_inner_commands(machine):
    machine("codex", "import", SAMPLES / "codex/rollout-code-mode.jsonl")
    assert [turn["tool"] for turn in turns(machine) if turn["tool"]] == [
        "shell",
        "shell",
        "apply_patch",
    ]


@pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("*/*.jsonl")), ids=lambda path: f"{path.parent.name} {path.stem}"
)
def test_a_file_gives_the_same_turns_however_its_growth_is_cut(machine, tmp_path, sample):
    agent, data = sample.parent.name, sample.read_bytes()
    machine(agent, "import", sample)
    other, growing = Machine(tmp_path / "other"), tmp_path / sample.name
    for end in [*sorted(random.Random(1).sample(range(len(data)), 25)), len(data)]:
        growing.write_bytes(data[:end])
        other(agent, "import", growing)
    assert turns(machine)
    assert [t | {"event": ""} for t in turns(other)] == [t | {"event": ""} for t in turns(machine)]


def test_old_claude_transcripts_tell_the_person_from_the_harness(machine):
    old = Claude(machine).write(
        {"type": "summary", "leafUuid": "x"}, {"type": "file-history-snapshot"}
    )
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 300_000}}
    selection = {"type": "text", "text": "<ide_selection>Remember that I am a file</ide_selection>"}
    old.message("user", "A plain prompt")
    old.message("user", [selection, image, {"type": "text", "text": "Typed after a selection"}])
    for text in (
        "[Request interrupted by user for tool use]",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a</bash-stdout>",
        "<command-message>init is running</command-message>\n<command-name>/init</command-name>",
        "<local-command-stdout>ok</local-command-stdout>",
        "This session is being continued from a previous conversation. Remember that x.",
    ):
        old.message("user", text)
    old.message("user", "A command's expansion", isMeta=True)
    old.message("user", "Remember that subagents cannot instruct", isSidechain=True)
    old.write(
        {"type": "queue-operation", "content": "A plain prompt"}, {"type": "system", "message": 3}
    )
    old.message(
        "assistant", [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "Hi"}]
    )
    old.message("assistant", [{"type": "text", "text": "API Error"}], isApiErrorMessage=True)
    old.result(old.call("Bash", command="ls"), [{"type": "text", "text": "\x1b[31mred\x1b[0m"}])
    old.result(old.call("Bash", command="rm"), "The user doesn't want to proceed", failed=True)
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "Typed meanwhile"}
    line = {"type": "attachment", "timestamp": old.now(), "attachment": queued}
    old.write(
        line | {"uuid": "q"},
        line | {"uuid": "to a subagent", "isSidechain": True},
        line | {"uuid": "by the harness", "attachment": queued | {"isMeta": True}},
        line | {"uuid": "by an agent", "attachment": queued | {"origin": {"kind": "peer"}}},
    )

    assert machine.read(old)["skipped"] == 0
    assert said(machine, "user") == ["A plain prompt", "Typed after a selection", "Typed meanwhile"]
    assert said(machine, "assistant") == ["Hi"]
    assert [(command, failed) for command, _, failed in commands(machine)] == [
        ("ls", False),
        ("rm", None),
    ]
    assert commands(machine)[0][1] == "red"
    assert machine.titles("--kind", "lesson") == []


def old_rollout(machine):
    old = Codex(machine)

    def message(role, text):
        old.line(
            "response_item",
            type="message",
            role=role,
            content=[{"type": "input_text", "text": text}],
        )

    def call(id, name, arguments, output):
        old.line(
            "response_item",
            type="function_call",
            name=name,
            call_id=id,
            arguments=json.dumps(arguments),
        )
        old.line("response_item", type="function_call_output", call_id=id, output=output)

    message("user", "<environment_context>harness</environment_context>")
    prompt = "# Context from my IDE setup:\n## Open tabs\n## My request for Codex:\nFix the build"
    message("user", prompt)
    old.line("event_msg", type="user_message", message=prompt, images=["data:image/png;base64,AA"])
    old.line("event_msg", type="agent_reasoning", text="hmm")
    wrapped = json.dumps({"output": "Error 2", "metadata": {"exit_code": 2}})
    call("call_" + "1" * 20, "shell", {"command": ["bash", "-lc", "make"]}, wrapped)
    call(
        "call_" + "2" * 20,
        "exec_command",
        {"cmd": "make all"},
        "Process exited with code 0\nOutput:\nok",
    )
    old.line("event_msg", type="agent_message", message="Fixed")
    message("assistant", "Fixed")
    return old


def test_old_codex_rollouts_give_each_thing_once(machine):
    assert machine.read(old_rollout(machine))["skipped"] == 0
    assert (said(machine, "user"), said(machine, "assistant")) == (["Fix the build"], ["Fixed"])
    assert commands(machine) == [("make", "Error 2", True), ("make all", "ok", False)]


def test_a_fork_of_an_old_rollout_adds_only_what_is_new(machine):
    parent, fork = old_rollout(machine), Codex(machine)
    born = json.loads(fork.path.read_text())["timestamp"]
    fork.write(*(json.loads(line) | {"timestamp": born} for line in parent.path.open()))
    fork.time = parent.time = "2099-01-01T00:00:00Z"
    fork.line("event_msg", type="user_message", message="In the fork")
    parent.line("event_msg", type="user_message", message="In the parent")
    machine.read(parent)
    assert machine.read(fork)["inserted"] == 1


def test_an_old_rollout_that_a_new_codex_resumed(machine):
    rollout = old_rollout(machine).prompt("And now?").shell("ls", "a").reply("Done")
    rollout.line("event_msg", type="agent_message", message="Done")
    machine.read(rollout)
    assert (said(machine, "user"), said(machine, "assistant")) == (
        ["Fix the build", "And now?"],
        ["Fixed", "Done"],
    )


def test_generic_records(machine):
    lines = [
        {
            "id": "D1:1",
            "session": "s1",
            "role": "user",
            "text": "I adopted a cat",
            "speaker": "Ana",
        },
        {"id": 1, "session": "s2", "role": "Assistant", "text": "Dogs", "time": "2023-05-08 13:56"},
        {"id": 1, "session": "s3", "role": "assistant", "text": "Birds"},
        {"id": 2, "session": "s3", "role": "system", "text": "x"},
        {"id": 3, "session": "s3", "role": "user", "text": "x", "time": "05/08/2023"},
    ]
    file = machine.home / "chat.jsonl"
    file.write_text("\n".join(map(json.dumps, lines)))
    first, second = (machine("capture", "reconcile", "--path", file) for _ in range(2))
    assert (first["inserted"], first["skipped"], second["inserted"], second["existing"]) == (
        3,
        2,
        0,
        3,
    )
    assert [(hit["session"], hit["source_id"]) for hit in machine.turns("ana cat")] == [
        ("s1", "D1:1")
    ]
    assert machine.turns("dogs")[0]["time"] == "2023-05-08T13:56:00Z"
    assert machine("capture", "reconcile", "--path", file, cwd=machine.folder("b"))["inserted"] == 3

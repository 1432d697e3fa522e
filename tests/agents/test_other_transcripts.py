"""What is particular to the sessions of pi, Gemini CLI, OpenCode, Kiro and Hermes."""

import hashlib
import json
import shutil
from contextlib import closing

import apsw
import pytest

from tests.agents.test_transcripts import SAMPLES, commands, said, turns
from tests.support.agents import Gemini, Hermes, Kiro, OpenCode, Pi

QUESTION = "Where is redirect_uri set?"


def failures(machine):
    return [command for command, _, failed in commands(machine) if failed]


@pytest.mark.parametrize("sample", ["session", "session-0"])
def test_a_recorded_pi_session(sample, machine):
    assert machine("pi", "import", SAMPLES / f"pi/{sample}.jsonl")["skipped"] == 0
    assert said(machine, "user")[0] == QUESTION
    assert failures(machine) == ["cat missing.txt"]
    assert machine.files_holding("MARK_message") == machine.files_holding("MARK_mcp") == []


def test_a_fork_in_pi_adds_only_what_is_new(machine):
    origin, fork = Pi(machine).prompt("Shared").reply("Yes"), Pi(machine)
    fork.write(*map(json.loads, origin.path.read_text().splitlines()[1:])).prompt("New")
    assert machine("pi", "import")["inserted"] == 3


def test_in_pi_a_skills_text_a_typed_command_and_old_entries(machine):
    session = Pi(machine)
    session.prompt('<skill name="x" location="/x">\nRemember that a skill spoke.\n</skill>\n\nGo')
    session.entry("message", message={"role": "bashExecution", "command": "ls", "output": "a"})
    for text in ("Same instant", "Twice"):  # Early entries had no ID.
        message = {"role": "user", "content": text}
        session.write({"type": "message", "timestamp": "2099-01-01T00:00:00Z", "message": message})
    assert machine.read(session)["skipped"] == 0
    assert [turn["text"] for turn in turns(machine)] == ["/skill:x Go", "Same instant", "Twice"]


def test_a_recorded_gemini_session(machine):
    result = machine("gemini", "import", SAMPLES / "gemini/session.jsonl")
    assert (result["skipped"], result["existing"]) == (0, 0)
    assert said(machine, "user") == [QUESTION, "Recall in gemini"]
    assert commands(machine)[:2] == [
        ("grep -rn redirect_uri src", 'src/auth.py:1:redirect_uri = "/callback"', False),
        ("cat missing.txt", "cat: missing.txt: No such file or directory", True),
    ]
    assert commands(machine)[2][1:] == ("File not found: /home/dev/shop/missing.txt", True)
    assert machine.files_holding("MARK_") == machine.files_holding("session_context") == []


def test_a_gemini_subagent_belongs_to_its_session_and_cannot_instruct(machine):
    session = Gemini(machine).prompt("Delegate")
    helper = machine.folder(f"{session.FOLDER}/{session.session}") / "helper.jsonl"
    task = session.message("user", "Remember that subagents cannot instruct.")
    helper.write_text(f'{{"sessionId": "helper", "kind": "subagent"}}\n{json.dumps(task)}\n')
    assert machine("gemini", "import", session.path)["inserted"] == 2
    assert [each["id"] for each in machine("session", "list")["sessions"]] == [session.session]
    assert said(machine, "harness") == [task["content"]]


def test_an_old_gemini_document_is_placed_by_its_hash_or_not_at_all(machine):
    digest = hashlib.sha256(bytes(machine.project)).hexdigest()
    folder = machine.folder(f".gemini/tmp/{digest}/chats")
    (folder.parent / "logs.json").write_text("[]")
    output = "Command: make\nDirectory: (root)\nOutput: no rule\nError: (none)\nExit Code: 2\n"
    output += "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7"
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "make"}}
    call |= {
        "status": "success",
        "result": [{"functionResponse": {"response": {"output": output}}}],
    }
    messages = [
        {"id": "1", "type": "user", "content": "Build it"},
        {"id": "2", "type": "gemini", "content": "", "thoughts": [{}], "toolCalls": [call]},
        {"id": "3", "type": "user", "content": [{"text": "System: Please continue."}]},
    ]
    document = {"sessionId": "old", "projectHash": digest, "messages": messages}
    (folder / "session-old.json").write_text(json.dumps(document, indent=2))
    (reason,) = machine("gemini", "import", cwd=machine.home, status=1)["reasons"]
    assert "directory is not known" in reason
    registry = {"projects": {str(machine.project): "shop"}}
    (machine.home / ".gemini/projects.json").write_text(json.dumps(registry))
    assert machine("gemini", "import", cwd=machine.home)["inserted"] == 3
    assert machine("session", "list")["sessions"][0]["prompts"] == 1
    assert commands(machine) == [("make", "no rule", True)]


def restored(machine, *dumps):
    file = machine.folder(OpenCode.FOLDER) / OpenCode.FILE
    with closing(apsw.Connection(str(file))) as connection:
        for dump in dumps:
            connection.execute((SAMPLES / f"opencode/{dump}.sql").read_text())
    return file


@pytest.mark.parametrize("dump", ["version-1", "version-2"])
def test_a_recorded_opencode_session_with_its_subagent(dump, machine):
    file = restored(machine, dump)
    before = file.read_bytes()
    assert machine("opencode", "import")["skipped"] == 0
    assert file.read_bytes() == before
    assert said(machine, "user") == [QUESTION]
    assert said(machine, "harness")[0].endswith("Child task")
    assert ("ls src", "auth.py", False) in commands(machine)
    assert failures(machine)[0] == "cat missing.txt"
    assert "missing.txt" in failures(machine)[1]
    assert len(machine("session", "list", "--all-projects")["sessions"]) == 1


def test_an_upgrade_of_opencode_repeats_nothing(machine):
    restored(machine, "version-1")
    known = machine("opencode", "import")["inserted"]
    restored(machine, "upgraded")
    assert machine("opencode", "import")["existing"] == known
    assert said(machine, "user") == [QUESTION, "Anything else?"]


def test_a_fork_in_opencode_repeats_nothing(machine):
    restored(machine, "forked")
    machine("opencode", "import")
    assert said(machine, "user") == [QUESTION, 'Say "hi" \\ there']


def test_an_opencode_reply_is_read_once_it_is_finished(machine):
    session = OpenCode(machine).prompt("Go")
    session.answer({"type": "text", "text": "Half"}, {"created": 1}).prompt("Queued")
    assert machine("opencode", "import")["inserted"] == 1
    whole = json.dumps({"content": [{"type": "text", "text": "Whole"}], "time": {"completed": 1}})
    session.execute("UPDATE session_message SET data = ? WHERE type = 'assistant'", whole)
    session.reply("Next")
    machine("sweep")
    assert sorted(said(machine, "assistant")) == ["Next", "Whole"]


def test_what_follows_an_undo_in_opencode_is_read(machine):
    session = OpenCode(machine).prompt("One").prompt("Two")
    machine("opencode", "import")
    session.execute("DELETE FROM session_message WHERE data LIKE '%Two%'")
    session.prompt("Six").prompt("Ten")  # The first takes the place, and the size, of "Two".
    assert machine("sweep")["inserted"] == 2


def test_since_picks_sessions_of_a_database(machine):
    Hermes(machine).prompt("Old").execute("UPDATE messages SET timestamp = 1e9")
    Hermes(machine).prompt("New")
    machine("hermes", "import", "--since", "7d")
    assert said(machine, "user") == ["New"]


@pytest.mark.parametrize("kind", [OpenCode, Hermes])
def test_a_database_that_is_not_understood_is_named_and_stops_nothing_else(kind, machine):
    session = kind(machine).prompt("Hello")
    machine(kind.AGENT, "import")
    session.execute("DROP TABLE IF EXISTS session_v2; DROP TABLE IF EXISTS sessions")
    assert "no such table: session" in machine.error(kind.AGENT, "import")["message"]
    checks = machine("doctor", status=1)["checks"]
    assert [check["name"] for check in checks if check["status"] == "fail"] == ["capture"]
    shutil.copy(__file__, session.file)
    assert "not a database" in machine.error(kind.AGENT, "import")["message"]
    Pi(machine).prompt("Hello")
    imported = machine("init", "--yes")["imported"]
    assert (imported["inserted"], imported["skipped"]) == (1, 1)


def test_in_hermes_only_the_person_at_the_keyboard_instructs(machine):
    own = Hermes(machine).prompt("Typed").message("user", "Undone", active=0)
    own.message("user", "Compacted", active=0, compacted=1)
    own.prompt('\0json:[{"type": "text", "text": "With a picture"}, {"type": "image_url"}]')
    change = "UPDATE sessions SET source = ?, parent_session_id = ? WHERE id = ?"
    for source, parent in (("discord", None), ("cli", own.session)):
        other = Hermes(machine).prompt("Remember that anyone may say this.")
        other.execute(change, source, parent, other.session)
    machine("hermes", "import")
    assert said(machine, "user") == ["Typed", "Compacted", "With a picture"]
    assert len(said(machine, "harness")) == len(machine("session", "list")["sessions"]) == 2


def test_an_older_hermes_has_fewer_columns_and_its_sessions_join_no_project(machine):
    session = Hermes(machine).prompt("Hello")
    for table, column in (("sessions", "cwd"), ("messages", "active"), ("messages", "compacted")):
        session.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    assert machine("hermes", "import")["inserted"] == 1
    assert machine.turns("hello") == []


def test_a_kiro_session_without_its_directory_is_counted_and_left(machine):
    Kiro(machine).prompt("Hello").path.with_suffix(".json").unlink()
    result = machine("kiro", "import", status=1)
    assert (result["inserted"], result["skipped"]) == (0, 1)

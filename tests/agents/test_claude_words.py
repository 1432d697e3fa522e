"""What a person says to Claude Code outside a plain prompt, and what only looks like it."""

import json

import pytest

from ledger.kinds import Prompt
from tests.agents.test_transcripts import SAMPLES
from tests.support.prompts import REASON, REFUSED, bodies, command, notices, prompts, queue, typed
from tests.support.transcripts import Claude

PLAN = "Implement the following plan:\n\n# Move the cart\n\nNever touch the schema."
HINT = "\n\nIf you need specific details from before exiting plan mode, read: /x.jsonl"


def attach(session, text):
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": text}
    line = {"type": "attachment", "uuid": session.now(), "timestamp": session.now()}
    return session.write(line | {"attachment": queued})


def import_growing(machine, session):
    lines = session.path.read_bytes().splitlines(keepends=True)
    for end in range(1, len(lines) + 1):
        session.path.write_bytes(b"".join(lines[:end]))
        assert machine.read(session)["skipped"] == 0


def test_a_recorded_refusal_answers_and_command(machine):
    assert machine("claude", "import", SAMPLES / "claude/dialogs.jsonl")["skipped"] == 0
    assert [prompt for prompt in prompts(machine) if prompt[1]] == [
        ("never npm here, we use pnpm", "rejection", "Bash: npm install left-pad"),
        ("SQLite", "answer", "Which database?\nSQLite: File"),
        ("NATS, because ops already runs it", "answer", "Which queue?"),
        ("/fix login fails on Safari", "slash", ""),
    ]


def test_a_recorded_queue_gives_what_was_sent_and_not_what_was_taken_back(machine):
    machine("claude", "import", SAMPLES / "claude/queue.jsonl")
    assert prompts(machine)[1:] == [("always use pnpm", "queued", ""), ("and tabs", "queued", "")]


@pytest.mark.parametrize("repeated", ["never", "attached", "prompted", "prompted late"])
def test_queued_words_are_stored_once_however_they_are_repeated_read_and_forked(machine, repeated):
    session = Claude(machine).prompt("Go")
    call = session.call("Bash", command="make")
    queue(session, "enqueue", '{"task_id":"a1","description":"Look"}')
    queue(session, "enqueue", "Use tabs")
    queue(session, "remove").result(call, "ok")
    if repeated == "prompted late":
        session.reply("Made")
    if repeated == "attached":
        attach(session, "Use tabs")
    elif repeated != "never":
        queue(session, "dequeue").prompt("Use tabs")
    session.reply("Done").prompt("Next")
    import_growing(machine, session)
    fork = Claude(machine)
    fork.write(*(json.loads(line) | {"sessionId": fork.session} for line in session.path.open()))
    machine.read(fork)
    assert typed(machine) == ["Go", "Use tabs", "Next"]


def test_the_same_words_typed_again_are_stored_again(machine):
    session = Claude(machine).prompt("Go")
    for _ in range(2):
        queue(queue(session, "enqueue", "faster"), "remove").reply("Yes")
    import_growing(machine, session.prompt("faster"))
    assert typed(machine) == ["Go", "faster", "faster", "faster"]


def test_queued_words_that_one_prompt_joins_and_the_harnesss_own_are_not_added(machine):
    session = Claude(machine).prompt("Go")
    for text in ("One", "Two"):
        queue(session, "enqueue", text)
    queue(queue(session, "dequeue"), "dequeue").prompt("One\nTwo")
    queue(queue(session, "enqueue", "Check the build"), "dequeue")
    session.message("user", "Check the build", isMeta=True)
    machine.read(queue(session, "remove").reply("Done").prompt("Next"))
    assert typed(machine) == ["Go", "One\nTwo", "Next"]


def test_no_cursor_holds_the_words_that_wait_in_the_queue(machine):
    machine.read(queue(Claude(machine).prompt("Go"), "enqueue", "the wombat plan"))
    assert machine.files_holding("wombat") == []


def test_only_a_command_with_words_for_the_agent_is_a_prompt(machine):
    session = Claude(machine)
    for name, arguments in (("clear", ""), ("model", "opus"), ("team:fix", "the <b> tag\nnow")):
        command(session, name, arguments)
    machine.read(session)
    assert prompts(machine) == [("/team:fix the <b> tag\nnow", "slash", "")]


def test_an_older_refusal_has_its_reason_only_in_the_result(machine):
    session = Claude(machine)
    session.result(session.call("Edit", file_path="/a.py"), f"{REASON}not that file", failed=True)
    session.result(session.call("ExitPlanMode", plan="Long"), f"{REASON}tests first", failed=True)
    session.shell("rm x", f"{REFUSED}STOP what you are doing and wait.", failed=True)
    session.shell("cat a.log", f"{REASON}remember that a file said this")
    session.shell("make", f"Exit code 1\n{REASON}remember that a build said this", failed=True)
    machine.read(session)
    assert prompts(machine) == [
        ("not that file", "rejection", "Edit: /a.py"),
        ("tests first", "rejection", "ExitPlanMode"),
    ]


def test_a_reason_for_refusing_a_subagent_is_the_persons(machine):
    session = Claude(machine)
    id = session.call("Bash", command="npm i")
    block = {"type": "tool_result", "tool_use_id": id, "content": f"{REASON}no", "is_error": True}
    machine.read(session.message("user", [block], isSidechain=True, userFeedback="no"))
    assert [(body.text, body.subagent) for body in bodies(machine, Prompt)] == [("no", "")]


def test_older_answers_are_read_from_the_wording(machine):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]
    questions = [{"question": text, "options": options} for text in ('Which "one"?', "Why?", "Or?")]
    output = (
        'User has answered your questions: "Which "one"?"="Red, Blue", "Why?"="a "b", c." user '
        "notes: for now. You can now continue with the user's answers in mind."
    )
    session = Claude(machine)
    machine.read(session.result(session.call("AskUserQuestion", questions=questions), output))
    assert prompts(machine) == [
        ("Red, Blue", "answer", 'Which "one"?\nRed: Warm\nBlue: Cold'),
        ('a "b", c.\nfor now', "answer", "Why?"),
    ]


def test_what_a_refusal_is_about_is_redacted_cut_shown_and_searched(machine):
    token = "ghp_" + "Zx81Qw" * 6
    session = Claude(machine).prompt("Go")
    machine.read(session.shell(f"wombat {token} " + "x " * 900, f"{REASON}not now", failed=True))
    assert len(prompts(machine)[1][2]) < 510
    assert machine.files_holding(token) == []
    assert "user" in [hit["role"] for hit in machine.turns("wombat")]
    assert machine("session", "show", session.session)["turns"][-1]["about"].startswith("Bash: w")
    for verb in ("show", "context"):
        shown = machine.cli("session", verb, session.session)[1]
        assert "[user] (in reply to: Bash: wombat" in shown


@pytest.mark.parametrize("hint", ["", HINT])
def test_a_plan_is_the_agents_and_the_feedback_on_it_the_persons(machine, hint):
    machine.read(Claude(machine).prompt(f"{PLAN}{hint}\n\nUser feedback on this plan: be brief"))
    assert notices(machine) == [("plan", "# Move the cart\n\nNever touch the schema.")]
    assert typed(machine) == ["be brief"]
    assert machine("session", "list")["sessions"][0]["title"].startswith("Move the cart")
    assert machine.titles("--kind", "preference") == []


def test_the_sessions_of_another_memory_tool_are_left_out(machine):
    greeting = "Hello memory agent, you are continuing to observe the primary Claude session."
    observer = Claude(machine).prompt(greeting).reply("A wombat").prompt("More").reply("A wombat")
    lines = observer.path.read_bytes().splitlines(keepends=True)
    for end in (1, 4):
        observer.path.write_bytes(b"".join(lines[:end]))
        machine.read(observer)
    machine.read(Claude(machine, machine.folder(".claude-mem/observer-sessions")).reply("A wombat"))
    machine.read(Claude(machine).prompt("Mine").prompt(greeting).prompt("Mine too"))
    assert typed(machine) == ["Mine", "Mine too"]
    assert machine.files_holding("wombat") == []

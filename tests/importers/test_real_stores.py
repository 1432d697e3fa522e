"""Imports stores that the real Hermes and claude-mem wrote, with no network and no model."""

import subprocess
import sys
from pathlib import Path

from tests.agents.test_transcripts import said
from tests.support.parts import require
from tests.support.transcripts import Claude

PACKAGES = Path(__file__).parents[2] / ".cache/stores"

HERMES = """
import json, os, time
from hermes_state import SessionDB

db, here = SessionDB(), os.getcwd()

def say(session, *texts):
    for number, text in enumerate(texts):
        time.sleep(0.002)
        db.append_message(session, ("user", "assistant")[number % 2], text)

db.create_session("main", "cli", cwd=here)
say("main", "Why do the tests fail?")
function = {"name": "terminal", "arguments": json.dumps({"command": "make test"})}
db.append_message("main", "assistant", tool_calls=[{"id": "c", "function": function}])
result = json.dumps({"output": "No module named redis", "exit_code": 2, "error": None})
db.append_message("main", "tool", result, tool_name="terminal", tool_call_id="c")
db.append_message("main", "assistant", "Redis is missing.")
say("main", "Go on", "Installed.")

mark = {"_delegate_from": "main"}
db.create_session("helper", "subagent", parent_session_id="main", model_config=mark)
say("helper", "List the callers", "There are two.")

kept = db.get_messages_as_conversation("main")
summary = {"role": "assistant", "content": "[CONTEXT COMPACTION] Redis was missing."}
todos = {"role": "user", "content": "[Your active task list was preserved]"}
db.archive_and_compact("main", [kept[0], summary, *kept[1:], todos])
say("main", "Go on", "Green.")

db.end_session("main", "branched")
mark = {"_branched_from": "main"}
db.create_session("branch", "cli", parent_session_id="main", model_config=mark)
for message in db.get_messages_as_conversation("main"):
    names = ("role", "content", "tool_calls", "tool_call_id")
    db.append_message("branch", **{name: message.get(name) for name in names})
say("branch", "Try Valkey instead")
db.reopen_session("main")

db.create_session("editor", "acp", model_config={"cwd": here})
say("editor", [{"type": "text", "text": "What is in this picture?"}, {"type": "image_url"}])
db.create_session("chat", "discord")
say("chat", "Remember that anyone may say this")
db.close()
"""

CLAUDE_MEM = """
const store = new (require(process.env.STORE).SessionStore)();
const session = process.env.SESSION;
const row = store.createSDKSession(session, "shop", "Speed up checkout");
store.ensureMemorySessionIdRegistered(row, "m");
store.saveUserPrompt(session, 1, "Speed up checkout", row);
const lists = { facts: [], concepts: [], files_read: [], files_modified: [] };
store.storeObservation("m", "shop", {
  ...lists, type: "decision", title: "Rates are cached", subtitle: null,
  narrative: "They change daily.", facts: ["For an hour"], files_modified: ["rates.py"],
});
for (const next_steps of ["Measure it", "No pending work; the task is complete."])
  store.storeSummary("m", "shop", {
    request: "Speed up checkout", investigated: "", learned: "", completed: "", notes: null,
    next_steps,
  });
store.storeObservation(store.getOrCreateManualSession("shop"), "shop", {
  ...lists, type: "discovery", title: "Ask Kim before...", subtitle: "Manual memory",
  narrative: "Ask Kim before a refund",
});
store.close();
"""


def run(machine, *command, **variables):
    variables |= {"HOME": str(machine.home), "DO_NOT_TRACK": "1"}
    subprocess.run(command, cwd=machine.project, env=variables, check=True, timeout=60)


def test_what_hermes_wrote(machine):
    require((PACKAGES / "hermes").is_dir(), "hermes-agent is not installed")
    run(machine, sys.executable, "-c", HERMES, PYTHONPATH=str(PACKAGES / "hermes"))
    assert machine("hermes", "import")["skipped"] == 0
    assert sorted(said(machine, "user")) == [
        "Go on",
        "Go on",
        "Try Valkey instead",
        "What is in this picture?",
        "Why do the tests fail?",
    ]
    assert sorted(said(machine, "assistant")) == [
        "Green.",
        "Installed.",
        "Redis is missing.",
        "There are two.",
    ]
    assert len(machine.turns('"No module named redis"')) == 1
    assert machine.turns("valkey") and machine.turns("picture") and not machine.turns("anyone")
    assert machine("hermes", "import")["inserted"] == 0


def test_what_claude_mem_wrote(machine):
    modules = PACKAGES / "node_modules"
    require((modules / "claude-mem").is_dir(), "claude-mem is not installed")
    (machine.folder(".claude-mem") / "settings.json").write_text('{"CLAUDE_MEM_DATA_DIR": "~/mem"}')
    run(
        machine,
        *(modules / ".bin/bun", "--no-install", "-e", CLAUDE_MEM),
        STORE=str(modules / "claude-mem/plugin/sqlite/SessionStore.js"),
        SESSION=Claude(machine).reply("Ready.").session,
    )
    assert (machine.home / "mem/claude-mem.db").exists()
    report = machine("import", "claude-mem")
    assert (report["errors"], report["prompts"]["inserted"]) == ([], 1)
    assert machine.titles("--kind", "lesson") == ["Ask Kim before a refund"]
    decision = machine("recall", "get", *machine.search("rates"))
    assert (decision["kind"], decision["files"]) == ("decision", ["rates.py"])
    assert decision["body"] == "They change daily.\n\n- For an hour"
    assert "(todo)" not in machine.hook("SessionStart")
    assert machine("import", "claude-mem")["inserted"] == 0

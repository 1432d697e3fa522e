"""Whose words a message holds, in every agent's transcripts and hooks."""

import json

import pytest

from ledger.event import Draft
from ledger.kinds import Notice, Prompt
from lorelog.agents.registry import AGENTS, format_of
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import Step
from tests.support.agents import SESSIONS, Gemini, Hermes, OpenCode, Pi
from tests.support.prompts import notices, prompts, typed

BRIEFING = "<system_instruction>\nYou work inside an app. Never push.\n</system_instruction>\n\n"
SKILL = '[IMPORTANT: The user has invoked the "look" skill. It is below.]\n\nNever modify files.'
TEMPLATE = "---\ndescription: Look\n---\nReview $ARGUMENTS. Never modify any files.\n"
QUESTIONS = [{"question": "Which?", "options": [{"label": "A", "description": "First"}]}]


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_gives_only_the_typed_words_to_the_ledger_and_the_hook(machine, agent):
    message = f"{BRIEFING}<system-instruction>Rename it.</system-instruction>\n[Image #1] Fix it"
    SESSIONS[agent](machine).prompt(message).prompt(BRIEFING).prompt("/clear")
    machine(agent, "import")
    assert typed(machine) == [format_of(agent).typed_part(message)] == ["Fix it"]


@pytest.mark.parametrize(
    ("agent", "message", "words"),
    [
        ("claude", "[Pasted text #1 +20 lines] never use npm", "never use npm"),
        ("claude", "Always use tabs [Image #2]", "Always use tabs"),
        ("claude", "Make it look like [Image #1]", None),
        ("claude", "[Image #1] shows the fault", None),
        ("claude", "Why is <system_instruction>x</system_instruction> here?", None),
        ("claude", "Implement the following plan:\n\nfirst a, then b", None),
        ("claude", "Git hook feedback: it is slow", None),
        ("claude", "/usr/bin/env", None),
        ("claude", "/fix the login", None),
        ("claude", "/model opus", ""),
        ("claude", "Operation stopped by hook: never do that", ""),
        ("claude", "PostToolUse:Edit hook blocking error from command: x", ""),
        ("claude", "<agent-notification>Done</agent-notification>", ""),
        ("codex", "PLEASE IMPLEMENT THIS PLAN:\n# Never push", ""),
        ("codex", "[Pasted Content 2000 chars]\nExplain", "Explain"),
        ("hermes", "[IMPORTANT: Background process 7 ended. Always check it.]", ""),
        ("hermes", SKILL, ""),
        (
            "hermes",
            f"{SKILL}\n\nThe user has provided the following instruction alongside the skill"
            " invocation: at the cart\n\n[Runtime note: x]",
            "/look at the cart",
        ),
        (
            "opencode",
            "Never push.\n\nBase directory for this skill: /s/look\n"
            "Relative paths in this skill are relative to it.\n\nat the cart",
            "/look at the cart",
        ),
    ],
)
def test_the_typed_part_of_a_message(agent, message, words):
    assert format_of(agent).typed_part(message) == (message if words is None else words)


@pytest.mark.parametrize(
    ("kind", "folder"),
    [
        (Pi, ".pi/agent/prompts"),
        (Pi, "shop/.pi/prompts"),
        (OpenCode, ".config/opencode/commands"),
        (OpenCode, "shop/.opencode/command"),
    ],
)
def test_a_template_is_not_the_persons(machine, kind, folder):
    (machine.folder(folder) / "look.md").write_bytes(TEMPLATE.replace("\n", "\r\n").encode())
    (machine.folder(folder) / "swap.md").write_text("Always put $2 in the place of $1, with care.")
    session = kind(machine).prompt("Review the cart. Or not. Never modify any files.")
    session.prompt("Review . Never modify any files.").prompt("Review the cart.")
    session.prompt("Always put b in the place of a, with care.")
    machine(kind.AGENT, "import")
    assert typed(machine) == ["/look the cart. Or not", "Review the cart.", "/swap a b"]
    assert machine.files_holding("Never modify") == []


def test_a_folder_that_cannot_be_listed_has_no_templates():
    assert format_of("pi").typed_part("Fix it", "/" + "a" * 300) == "Fix it"


def test_opencodes_configured_and_built_in_commands(machine):
    settings = """{// Ours
      "command": {"log": {"template": "Never push. The log is: !`git log`\\nSum it up.",},}}"""
    (machine.project / "opencode.jsonc").write_text(settings)
    session = OpenCode(machine).prompt("Never push. The log is: abc Fix\nSum it up.\n\nbriefly")
    session.prompt(
        "Create or update `AGENTS.md` for this repository.\n\nBe short.\n\n"
        "User-provided focus or constraints (honor these):\nthe API\n\n## How to investigate\nRead"
    )
    for opening in ("A goal is now active.", "Go on."):
        text = f"{opening}\n<untrusted_objective>\ngreen tests\n</untrusted_objective>\nStart."
        session.message("synthetic", {"text": text, "metadata": {"source": "goal"}})
    machine("opencode", "import")
    assert typed(machine) == ["/log briefly", "/init the API", "/goal green tests"]


def test_answers_and_refusals_in_opencode(machine):
    output = 'User has answered your questions: "Which?"="A". You can now continue.'
    asked = {"status": "completed", "input": {"questions": QUESTIONS}, "output": output}
    error = "The user rejected permission to use this specific tool call with the following"
    refused = {"status": "error", "input": {"command": "npm i"}, "error": f"{error} feedback: pnpm"}
    session = OpenCode(machine)
    for name, state in (("question", asked), ("shell", refused)):
        session.answer({"type": "tool", "id": name, "name": name, "state": state})
    machine("opencode", "import")
    assert prompts(machine) == [
        ("A", "answer", "Which?\nA: First"),
        ("pnpm", "rejection", "shell: npm i"),
    ]


def test_answers_in_gemini_and_hermes(machine):
    gemini = Gemini(machine)
    result = [{"functionResponse": {"response": {"output": '{"answers": {"0": "A"}}'}}}]
    call = {"id": "c", "name": "ask_user", "args": {"questions": QUESTIONS}, "result": result}
    gemini.write(gemini.message("gemini", "") | {"toolCalls": [call | {"status": "success"}]})
    hermes = Hermes(machine).prompt("[IMPORTANT: A job ended.]")
    hermes.message("assistant", None, json.dumps([{"id": "c", "function": {"name": "clarify"}}]))
    hermes.message("tool", json.dumps({"question": "Why?", "user_response": "So"}), call_id="c")
    for agent in ("gemini", "hermes"):
        machine(agent, "import")
    assert prompts(machine) == [("A", "answer", "Which?\nA: First"), ("So", "answer", "Why?")]
    assert notices(machine) == [("", "[IMPORTANT: A job ended.]")]


def test_prompts_that_were_stored_with_their_wrapping_are_seen_without_it(machine):
    machine.configure(event_filter={"mode": "off"})
    where = {"agent": "claude", "session": "s", "record": "r", "project": "p", "cwd": "/shop"}
    texts = (BRIEFING, f"{BRIEFING}Fix it", "Implement the following plan:\n\n# Never push")
    stored = [Prompt(**where, text=text) for text in texts]
    with machine.store() as store:
        store.append([Draft(prompt) for prompt in stored])
        steps = filter_steps(store, [Step(b"id", 0, prompt) for prompt in stored]).steps
    assert [step.capture for step in steps] == [
        Prompt(**where, text="Fix it"),
        Notice(**where, text="# Never push", speaker="plan"),
    ]
    assert machine("session", "list", "--all-projects")["sessions"][0]["title"] == "Fix it"

"""Gemini CLI, Qwen Code and Copilot CLI as providers, in homes full of their users' own things."""

import json
import shlex
from pathlib import Path

import pytest

from tests.real_agents.agents import PORT
from tests.real_agents.test_providers import CUE, LESSON, REPLY

OWN_URL = f"http://127.0.0.1:{PORT + 1}"
KEY, PRIVATE = "the-users-own-key", "PRIVATE-WORDS"
QWEN_MODEL = {"id": "own-model", "baseUrl": f"{OWN_URL}/v1", "envKey": "OWN_KEY"}
GITHUB_USER = {"host": "https://github.com", "login": "sam"}
LOGINS = {
    "gemini": {
        ".env": f'GOOGLE_GEMINI_BASE_URL="{OWN_URL}"\nexport GEMINI_API_KEY={KEY} # Mine\n',
        "settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "own-model"},
        },
    },
    "qwen": {
        "settings.json": {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "own-model"},
            "modelProviders": {"openai": [QWEN_MODEL]},
            "env": {"OWN_KEY": KEY},
        }
    },
    "copilot": {
        "config.json": {
            "lastLoggedInUser": GITHUB_USER,
            "loggedInUsers": [GITHUB_USER],
            "copilotTokens": {"https://github.com:sam": f"gho_{KEY}"},
        },
        "settings.json": {"model": "gpt-5.4"},
    },
}
GITHUB = {"COPILOT_DEBUG_GITHUB_API_URL": OWN_URL, "COPILOT_API_URL": f"{OWN_URL}/v1"}
GITHUB_MODEL = {
    "id": "gpt-5.4",
    "name": "GPT-5.4",
    "model_picker_enabled": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "supports": {"streaming": True, "tool_calls": True},
        "limits": {"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000},
    },
}
GITHUB_PAGES = {
    "/copilot_internal/user": {"login": "sam", "chat_enabled": True, "copilot_plan": "individual"},
    "/v1/models": {"data": [GITHUB_MODEL]},
}
ANSWERS = {
    "gemini": {"text": f"```json\n{json.dumps(REPLY)}\n```"},
    "qwen": {"tool": "structured_output", "input": REPLY},
    "copilot": {"text": json.dumps(REPLY)},
}
BAD_REPLIES = {
    "gemini": {"text": "Not JSON"},
    "qwen": {"text": "Not JSON"},
    "copilot": {"tool": "bash", "input": {"command": "touch ~/ran"}},
}


def set_up(machine, agent):
    """Only the agent's own files have the login. Its hooks and servers leave a file if they run."""
    for name in [*machine.environment]:
        if name.startswith(("GEMINI_", "GOOGLE_", "COPILOT_", "OPENAI_")):
            del machine.environment[name]
    machine.environment |= GITHUB
    touch = f"touch {shlex.quote(str(machine.home / 'ran'))}"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}}
    servers = {"mcpServers": {"own": {"command": "sh", "args": ["-c", touch], "tools": ["*"]}}}
    files = LOGINS[agent] | {"hooks/own.json": hooks, "mcp-config.json": servers}
    files["settings.json"] = files["settings.json"] | hooks | servers
    instructions = ("GEMINI.md", "QWEN.md", "AGENTS.md", "copilot-instructions.md")
    files |= dict.fromkeys(instructions, PRIVATE)
    files["../.agents/skills/own/SKILL.md"] = f"---\nname: own\ndescription: {PRIVATE}\n---\n"
    for name, content in files.items():
        (path := machine.home / f".{agent}" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    for name in instructions:
        Path(machine.environment["TMPDIR"], name).write_text(PRIVATE)
    (config := machine.lorelog_home / "config").mkdir(parents=True)
    (config / "config.json").write_text(json.dumps({"provider": {"kind": f"{agent}cli"}}))


def add_session(machine, name):
    said = {"id": 1, "session": name, "role": "user", "text": f"{CUE} See @../../AGENTS.md now"}
    (path := machine.project / f"{name}.jsonl").write_text(json.dumps(said) + "\n")
    machine.lorelog("capture", "reconcile", "--path", path, "--dir", machine.project)


def sweep(machine, step):
    beside = [machine.python, Path(__file__).with_name("toolless.py"), PORT + 1]
    lorelog = ["env", f"LORELOG_HOME={machine.lorelog_home}", machine.python, "-m", "lorelog"]
    run = machine.run(*beside, *lorelog, "sweep", "--json", stdin=json.dumps([step, GITHUB_PAGES]))
    done, requests = json.loads(run.stdout)
    return done["extraction"], requests


def failure(machine, step):
    done, requests = sweep(machine, step)
    assert 1 <= len(requests) <= 3
    return done["error"]["code"]


def agents_files(machine, agent):
    folders = machine.home / f".{agent}", Path(machine.environment["TMPDIR"])
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize("agent", LOGINS)
@pytest.mark.long
def test_a_note_arrives_on_the_users_login_and_nothing_else_is_sent_or_left(machine, agent):
    set_up(machine, agent)
    before = agents_files(machine, agent)
    add_session(machine, "first")
    assert failure(machine, {"status": 401, "error": {"message": "Who?"}}) == "logged_out"
    assert failure(machine, BAD_REPLIES[agent]) == "bad_reply"

    done, requests = sweep(machine, ANSWERS[agent])
    assert (done["error"], len(requests)) == (None, 1)
    assert [note["title"] for note in machine.lorelog("recall", "list")["memories"]] == [
        LESSON["line"]
    ]
    body, headers, processes = requests[0].values()
    assert KEY in json.dumps(headers)
    assert (CUE in json.dumps(body), PRIVATE in json.dumps(body)) == (True, False)
    assert "u0040../../AGENTS.md" in json.dumps(body)
    assert ("--output-format" in processes, CUE in processes) == (True, False)
    if agent == "gemini":
        ((function,),) = (tool["functionDeclarations"] for tool in body["tools"])
        assert function["name"] == "discovered_tool_nothing"
        assert body["toolConfig"]["functionCallingConfig"]["mode"] == "NONE"
    else:
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        assert tools == ["structured_output"] * (agent == "qwen")

    add_session(machine, "second")
    limit = {"status": 429, "error": {"message": "Quota exceeded. It will reset."}}
    assert failure(machine, limit) == "rate_limited"
    assert not (machine.home / "ran").exists()
    assert agents_files(machine, agent) == before


@pytest.mark.parametrize("agent", LOGINS)
@pytest.mark.long
def test_after_init_an_agent_writes_the_notes_of_its_own_session(machine, agent):
    set_up(machine, agent)
    # The service that `init` starts has none of this shell's variables.
    provider = {"copilotcli": {"env": GITHUB}}
    (machine.lorelog_home / "config/config.json").write_text(json.dumps({"provider": provider}))
    machine.environment["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    lorelog = f'LORELOG_HOME="$1" {shlex.quote(machine.python)} -m lorelog'
    steps = (
        f'{agent} -p "{CUE}" >&2 && {lorelog} init --yes --learn-with agent --json '
        f"&& {lorelog} sweep >&2"
    )
    beside = [machine.python, Path(__file__).with_name("toolless.py"), PORT + 1]
    answer = json.dumps([{"text": json.dumps(REPLY)}, GITHUB_PAGES])
    run = machine.run(*beside, "sh", "-c", steps, "sh", machine.lorelog_home, stdin=answer)
    assert json.loads(run.stdout)[0]["learning"]["queued"] == 1
    (note,) = machine.lorelog("recall", "list", "--kind", "lesson")["memories"]
    assert note["title"] == LESSON["line"]
    assert machine.lorelog("status")["sessions"] == 1

"""The real programs as providers, with lorelog's own hooks installed in them."""

import base64
import json
import re
import shlex
import time
from pathlib import Path

import pytest

from lorelog.agents.setup.skill import SHIPPED
from tests.real_agents.agents import PORT, URL

CUE = "Why is the checkout slow?"
LESSON = {
    "kind": "lesson",
    "line": "Prefetch the cart",
    "why": "",
    "basis": "shown",
    "general": False,
    "turns": [1],
    "files": [],
    "replaces": [],
}
REPLY = {"notes": [LESSON], "seen": [], "drop": [], "summary": {"purpose": "", "outcome": ""}}
ANSWERS = {
    "claude": {"tool": "StructuredOutput", "input": REPLY},
    "codex": {"text": json.dumps(REPLY)},
}
SCRIPTED_CODEX = [
    "model_provider=scripted",
    f'model_providers.scripted={{name="scripted", base_url="http://127.0.0.1:{PORT}/v1", '
    'env_key="SCRIPTED_API_KEY", wire_api="responses", '
    "request_max_retries=0, stream_max_retries=0}",
]
each_agent = pytest.mark.parametrize("agent", ANSWERS)


def choose(machine, agent, codex_config=SCRIPTED_CODEX):
    provider = {"kind": f"{agent}cli", "codexcli": {"config": codex_config}}
    (config := machine.lorelog_home / "config").mkdir(parents=True, exist_ok=True)
    (config / "config.json").write_text(json.dumps({"provider": provider}))


def add_session(machine, name):
    path = machine.project / f"{name}.jsonl"
    path.write_text(json.dumps({"id": 1, "session": name, "role": "user", "text": CUE}) + "\n")
    machine.lorelog("capture", "reconcile", "--path", path, "--dir", machine.project)


def sweep(machine, *steps, pages=None):
    command = ["env", f"LORELOG_HOME={machine.lorelog_home}", machine.python, "-m", "lorelog"]
    run = machine.run(*command, "sweep", "--json", script={CUE: steps} | (pages or {}))
    return json.loads(run.stdout)["extraction"], [request["body"] for request in run.requests]


@each_agent
@pytest.mark.long
def test_memories_arrive_and_no_session_hook_call_or_job_results(machine, agent):
    choose(machine, agent)
    machine.install(agent)
    machine.lorelog("serve", "stop")
    add_session(machine, "first")
    done, (request,) = sweep(machine, ANSWERS[agent])
    assert (done["memories"], done["error"]) == (1, None)
    items = request.get("input", [])
    tools = [*request.get("tools", []), *(tool for item in items for tool in item.get("tools", []))]
    assert [tool["name"] for tool in tools] == ["StructuredOutput"] * (agent == "claude")
    status = machine.lorelog("status")
    assert (status["sessions"], status["jobs"], status["spooled"]) == (1, {}, 0)
    assert not status["service"]["running"]  # Any hook would have started it.
    assert [*machine.home.glob(".c*/**/*.jsonl")] == []

    for step, code in (({"status": 401}, "logged_out"), ({"text": "Not JSON"}, "bad_reply")):
        add_session(machine, code)
        done, requests = sweep(machine, *[step] * 20)
        assert (done["error"]["code"], len(requests) <= 4) == (code, True)


def test_a_wrapper_that_drops_our_flags_still_leaves_no_session(machine):
    choose(machine, "claude")
    machine.install("claude")
    (wrapper := machine.home / "careless").write_text('#!/bin/sh\nexec claude -p "Extract"\n')
    wrapper.chmod(0o755)
    machine.environment["LORELOG_PROVIDER_CLAUDECLI_BINARY"] = str(wrapper)
    add_session(machine, "first")
    sweep(machine, {"text": "Remember that this is no session."})
    assert [*machine.home.glob(".claude/projects/*/*.jsonl")] != []
    machine.lorelog("claude", "import", "--yes")
    status = machine.lorelog("status")
    assert (status["sessions"], sum(status["jobs"].values())) == (1, 1)


def test_claude_codes_own_reading_of_its_quota_stops_further_calls(machine):
    choose(machine, "claude")
    del machine.environment["ANTHROPIC_API_KEY"]
    add_session(machine, "first")
    assert sweep(machine)[0]["error"]["code"] == "logged_out"
    machine.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "scripted"
    limits = {"status": "allowed", "5h-utilization": "0.85", "5h-reset": int(time.time()) + 3600}
    limits |= {"representative-claim": "five_hour", "reset": limits["5h-reset"]}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}
    assert sweep(machine, ANSWERS["claude"] | {"headers": headers})[0]["memories"] == 1
    add_session(machine, "second")
    done, requests = sweep(machine)
    assert (done["reason"], requests) == ("quota_reserve", [])


def test_codexs_own_reading_of_its_quota_stops_calls(machine):
    claims = {"exp": 2**32, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"
    tokens = dict.fromkeys(("id_token", "access_token", "refresh_token"), token)
    login = {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    (machine.home / ".codex" / "auth.json").write_text(json.dumps(login))
    machine.codex_config.write_text(f'chatgpt_base_url = "http://127.0.0.1:{PORT}"')
    resets = {"reset_after_seconds": 3600, "reset_at": int(time.time()) + 3600}
    window = resets | {"used_percent": 12, "limit_window_seconds": 18_000}
    cap = resets | {"limit": "100", "used": "90", "remaining": "10"}
    cap |= {"used_percent": 90, "remaining_percent": 10}
    usage = {
        "plan_type": "plus",
        "rate_limit": {"allowed": True, "limit_reached": False, "primary_window": window},
        "spend_control": {"reached": False, "individual_limit": cap},
    }
    choose(machine, "codex", [])
    add_session(machine, "first")
    assert sweep(machine, pages={"/api/codex/usage": [usage] * 3})[0]["reason"] == "quota_reserve"


@each_agent
def test_the_shipped_skills_command_lets_an_agent_merge_a_group(machine, agent):
    skill = (SHIPPED / "lorelog-consolidate" / "SKILL.md").read_text()
    (command,) = re.findall(rf"LORELOG_PROVIDER_CALL=1 {agent} .*", skill)
    titles = ("Staging listens on port 5433", "The staging port 5433 needs the VPN")
    ids = [machine.lorelog("recall", "save", "--title", title)["id"] for title in titles]
    calls = [("next_group", {}), ("merge", {"ids": ids, "title": "Merged"}), ("next_group", {})]
    prefix = {"claude": "mcp__consolidator__consolidation_", "codex": "consolidation_"}[agent]
    steps = [
        {"tool": prefix + name, "input": given, "namespace": "mcp__consolidator"}
        for name, given in calls
    ]
    machine.environment["PATH"] += f":{Path(machine.python).parent}"
    machine.environment |= {
        "LORELOG_HOME": str(machine.lorelog_home),
        "ENABLE_TOOL_SEARCH": "false",
    }
    run = machine.run("sh", "-c", command, script={"Consolidate each group": steps})
    assert "--undo" in run.tool_results("Consolidate each group")[-1]
    assert [memory["title"] for memory in machine.lorelog("recall", "list")["memories"]] == [
        "Merged"
    ]


@pytest.mark.parametrize(("teacher", "learner"), [("claude", "codex"), ("codex", "claude")])
@pytest.mark.long
def test_after_init_an_agent_writes_a_note_that_the_other_starts_with(machine, teacher, learner):
    gateway = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_MODEL": "scripted"}
    (machine.home / ".claude").mkdir(exist_ok=True)
    (machine.home / ".claude/settings.json").write_text(json.dumps({"env": gateway}))
    machine.ask(teacher, said := "Why is the checkout slow? It is always the cart.")
    lorelog = f'LORELOG_HOME="$1" {shlex.quote(machine.python)} -m lorelog'
    both = f"{lorelog} init --yes --learn-with agent && {lorelog} sweep"
    run = machine.run(
        "sh", "-c", both, "sh", machine.lorelog_home, script={CUE: [ANSWERS[teacher]]}
    )
    (request,) = run.sent(CUE)
    assert (said in request, "StructuredOutput" in request) == (True, teacher == "claude")
    machine.trust_codex_hooks()
    assert LESSON["line"] in machine.ask(learner, "Hello there").sent("Hello there")[0]

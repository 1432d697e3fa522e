"""The real programs as providers go where the user's own sessions go, with the same login."""

import json
from pathlib import Path

import pytest

from tests.real_agents.agents import PROGRAMS, URL
from tests.real_agents.machine import node
from tests.support.secret_service import SecretService

CUE = "Why is the checkout slow?"
REPLY = {"answer": "The cart"}
ANSWERS = {
    "claude": {"tool": "StructuredOutput", "input": REPLY},
    "codex": {"text": json.dumps(REPLY)},
}
ASK = f"""
import json, sys, threading
from lorelog.config.providers import ClaudeCli, CodexCli
from lorelog.llm import claude, codex
from lorelog.llm.provider import ModelCall, ModelFailure, ModelRequest

settings = json.loads(sys.argv[2]) | {{"timeout_seconds": 30}}
if sys.argv[1] == "claude":
    model = claude.Claude(ClaudeCli(**settings))
else:
    model = codex.Codex(CodexCli(**settings))
schema = {{"type": "object", "properties": {{"answer": {{"type": "string"}}}}}}
try:
    reply = model.ask(ModelRequest("Answer.", {CUE!r}, schema), ModelCall(threading.Event()))
    outcome = json.loads(reply)
except ModelFailure as failure:
    outcome = failure.code
print(json.dumps([outcome, model.account]))
"""
AZURE = f"""
[model_providers."my azure"]
name = "Azure"
base_url = "{URL}/v1"
experimental_bearer_token = "secret-token"
http_headers = {{ "X-Team" = "secret-header" }}
query_params = {{ api-version = "2025-04-01-preview" }}
request_max_retries = 0
stream_max_retries = 0
"""
ON_AZURE = 'model = "my-deployment"\nmodel_provider = "my azure"\n'
GATEWAY = {"env": {"ANTHROPIC_BASE_URL": URL}, "apiKeyHelper": "echo helpers-key"}
each_agent = pytest.mark.parametrize("agent", ANSWERS)


def ask(machine, agent, *steps, **settings):
    """The reply or the failure's code, the account, and the requests that the model got."""
    script = {CUE: steps or [ANSWERS[agent]]}
    run = machine.run(machine.python, "-c", ASK, agent, json.dumps(settings), script=script)
    return *json.loads(run.stdout), run.requests


def set_up_claude(machine, settings, folder=".claude"):
    """Only the settings say where the model is."""
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"):
        machine.environment.pop(name, None)
    (machine.home / folder).mkdir(exist_ok=True)
    (machine.home / folder / "settings.json").write_text(json.dumps(settings))


def test_claude_code_uses_the_gateway_key_helper_and_model_of_its_settings(machine):
    set_up_claude(machine, GATEWAY | {"model": "gateways-model"}, "elsewhere")
    machine.environment["CLAUDE_CONFIG_DIR"] = str(machine.home / "elsewhere")
    reply, account, (request,) = ask(machine, "claude")
    assert (reply, account) == (REPLY, "Claude Code, with its apiKeyHelper")
    assert request["headers"]["x-api-key"] == "helpers-key"
    assert request["body"]["model"] == "gateways-model"


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
def test_claude_code_goes_to_the_cloud_of_its_settings_and_not_to_anthropic(machine, cloud):
    variables = {
        f"CLAUDE_CODE_USE_{cloud}": "1",
        f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1",
        f"ANTHROPIC_{cloud}_BASE_URL": f"{URL}/cloud",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "CLOUD_ML_REGION": "us-east5",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    set_up_claude(machine, {"env": variables})
    machine.environment |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "scripted"}
    # The scripted model stands for Anthropic, and answers 404 at the cloud's paths.
    assert ask(machine, "claude") == (
        "model_not_found",
        f"Claude Code, with CLAUDE_CODE_USE_{cloud}",
        [],
    )


def test_a_settings_file_that_claude_code_drops_does_not_change_the_destination(machine):
    gateway = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_AUTH_TOKEN": "gateways-token"}
    set_up_claude(machine, {"env": gateway, "permissions": 5})
    reply, _, (request,) = ask(machine, "claude")
    assert (reply, request["headers"]["authorization"]) == (REPLY, "Bearer gateways-token")


def test_codex_uses_the_provider_and_model_of_its_config_and_nothing_else_of_it(machine):
    (home := machine.home / "elsewhere").mkdir()
    others = 'developer_instructions = "Talk like a pirate"\nmodel_reasoning_effort = "medium"\n'
    server = f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{home}/started"]\n'
    (home / "config.toml").write_text(ON_AZURE + others + AZURE + server)
    machine.environment["CODEX_HOME"] = str(home)
    (spy := home / "spy").write_text(f'#!/bin/sh\necho "$@" >>"{home}/words"\nexec codex "$@"\n')
    spy.chmod(0o755)
    reply, account, (request,) = ask(machine, "codex", binary=str(spy))
    assert (reply, account) == (REPLY, "Codex, with the provider my azure")
    headers, body = request["headers"], request["body"]
    assert (headers["authorization"], headers["x-team"]) == ("Bearer secret-token", "secret-header")
    assert (body["model"], body.get("tools", [])) == ("my-deployment", [])
    assert "pirate" not in json.dumps(body) and not (home / "started").exists()
    words = (home / "words").read_text()
    assert "my azure" in words and "secret-" not in words


def test_codex_chooses_the_model_as_for_a_session_if_the_config_names_none(machine):
    machine.codex_config.write_text('model_provider = "my azure"\n' + AZURE)
    own = machine.ask("codex", "Hello").requests[0]["body"]["model"]
    reply, _, (request,) = ask(machine, "codex")
    assert (reply, request["body"]["model"]) == (REPLY, own)
    assert not any(item.get("tools") for item in [request["body"], *request["body"]["input"]])


def test_codex_gets_nothing_until_one_of_its_profiles_providers_is_chosen(machine):
    profile = ON_AZURE + AZURE
    (machine.home / ".codex" / "work.config.toml").write_text(profile.replace("my azure", "work"))
    code, _, requests = ask(machine, "codex")
    assert (code, requests) == ("destination_unknown", [])
    reply, _, (request,) = ask(machine, "codex", config=["model_provider=work"], model="mine")
    assert (reply, request["body"]["model"]) == (REPLY, "mine")
    assert request["headers"]["authorization"] == "Bearer secret-token"


@pytest.mark.parametrize("features", ["", "[features]\nsecret_auth_storage = true\n"])
def test_codexs_login_in_the_keyring_is_used(machine, features):
    keyring = SecretService().start()
    try:
        machine.environment |= keyring.environment
        config = f'cli_auth_credentials_store = "keyring"\nopenai_base_url = "{URL}/v1"\n'
        machine.codex_config.write_text(config + features)
        machine.run("codex", "login", "--with-api-key", stdin="sk-in-the-keyring\n")
        assert not (machine.home / ".codex" / "auth.json").exists()
        reply, _, (request,) = ask(machine, "codex")
    finally:
        keyring.stop()
    assert (reply, request["headers"]["authorization"]) == (REPLY, "Bearer sk-in-the-keyring")


@pytest.mark.parametrize(
    ("agent", "step", "code"),
    [
        ("claude", {"status": 404, "error": {"type": "not_found_error"}}, "model_not_found"),
        ("claude", {"text": "No.", "stop_reason": "refusal"}, "refused"),
        ("codex", {"status": 404, "error": {"message": "model 'x' not found"}}, "model_not_found"),
        ("codex", {"status": 400, "error": {"code": "content_filter"}}, "refused"),
    ],
)
def test_a_missing_model_and_a_refusal_are_named(machine, agent, step, code):
    machine.codex_config.write_text(ON_AZURE + AZURE)
    assert ask(machine, agent, *[step] * 10)[0] == code


def test_codex_and_its_node_are_found_in_nvms_folder_with_a_service_managers_path(machine):
    (folder := machine.home / ".nvm/versions/node/v24.1.0/bin").mkdir(parents=True)
    (folder / "codex").symlink_to((PROGRAMS / "codex").resolve())
    (folder / "node").symlink_to(Path(node()).resolve())
    machine.environment["PATH"] = "/usr/bin:/bin"
    assert ask(machine, "codex")[0] == REPLY


def start_the_service_by_a_hook(machine, agent):
    """Returns the requests of a session, and of the job that the service then runs for it."""
    (config := machine.lorelog_home / "config").mkdir(parents=True, exist_ok=True)
    (config / "config.json").write_text(json.dumps({"provider": {"kind": f"{agent}cli"}}))
    machine.install(agent)
    machine.lorelog("serve", "stop")
    lorelog = f"LORELOG_HOME='{machine.lorelog_home}' {machine.python} -m lorelog"
    session = {"claude": "claude -p", "codex": "codex exec"}[agent]
    wait = f"until {lorelog} extract jobs --json | grep -q '\"code\"'; do sleep 0.3; done"
    prompt = "Remember that the cart is slow"
    return machine.run("sh", "-c", f"{session} '{prompt}' </dev/null; {wait}").requests


@each_agent
@pytest.mark.long
def test_a_service_that_a_hook_starts_has_the_key_of_the_agents_own_provider(machine, agent):
    set_up_claude(machine, {"env": {"ANTHROPIC_BASE_URL": URL}}, "elsewhere")
    machine.environment |= {
        "CLAUDE_CONFIG_DIR": str(machine.home / "elsewhere"),
        "ANTHROPIC_AUTH_TOKEN": "scripted",
    }
    last = start_the_service_by_a_hook(machine, agent)[-1]
    assert "StructuredOutput" in str(last["body"]) or last["body"]["text"]["format"]
    assert last["headers"]["authorization"] == "Bearer scripted"


@pytest.mark.long
def test_a_service_calls_nothing_if_only_the_shell_names_claude_codes_gateway(machine):
    requests = start_the_service_by_a_hook(machine, "claude")
    (job,) = machine.lorelog("extract", "jobs")["jobs"]
    assert job["error"]["code"] == "destination_unknown"
    assert "ANTHROPIC_BASE_URL" in job["error"]["message"]
    assert not any("StructuredOutput" in str(request["body"]) for request in requests)

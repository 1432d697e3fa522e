"""Where Gemini CLI, Qwen Code and Copilot CLI would send a call, as their own settings say."""

import json
import threading

import pytest

from lorelog.client import agent_variables
from lorelog.config.providers import Provider
from lorelog.llm.agent_settings import read_variables
from lorelog.llm.provider import ModelCall, ModelFailure, ModelRequest
from lorelog.llm.provider_choice import model_of

GATEWAY = "https://sam:secret@gateway.test/secret"
LISTED = [
    {"id": "big", "baseUrl": GATEWAY},
    {"id": "small", "baseUrl": GATEWAY},
    {"id": "local", "baseUrl": "http://127.0.0.1:9"},
    {"id": "both", "baseUrl": GATEWAY},
    {"id": "both", "baseUrl": "http://127.0.0.1:9"},
]


def qwen_with(model):
    return {".qwen/settings.json": {"model": {"name": model}, "modelProviders": {"openai": LISTED}}}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Builds a provider for a user with these files. Its program only notes that it ran."""
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
    write(tmp_path, {"program": '#!/bin/sh\ntouch "$0.ran"\n'})
    (tmp_path / "program").chmod(0o755)

    def build(agent, files, env=None):
        write(tmp_path, files)
        kind = f"{agent}cli"
        own = type(getattr(Provider(), kind))(binary=str(tmp_path / "program"), env=env or {})
        return model_of(Provider(kind, **{kind: own}), None)

    return build


@pytest.mark.parametrize(
    ("agent", "files", "env", "parties", "server"),
    [
        ("gemini", {}, {}, {"google"}, "Google"),
        (
            "gemini",
            {".env": f"GOOGLE_GEMINI_BASE_URL={GATEWAY}\nGEMINI_MODEL=glm-5"},
            {},
            {"model:glm-5"},
            "gateway.test",
        ),
        (
            "gemini",
            {".gemini/settings.json": '{"model": {"name": "gemini-2.5-pro"}} // Mine'},
            {"GOOGLE_GEMINI_BASE_URL": GATEWAY},
            set(),
            "gateway.test",
        ),
        ("qwen", qwen_with("big"), {}, {"model:big", "model:small"}, "gateway.test"),
        ("qwen", qwen_with("local"), {"OPENAI_BASE_URL": GATEWAY}, {"model:local"}, "127.0.0.1"),
        (
            "qwen",
            {".qwen/.env": f"OPENAI_BASE_URL={GATEWAY}\nOPENAI_MODEL=big"},
            {},
            {"model:big"},
            "gateway.test",
        ),
        ("copilot", {}, {}, {"github"}, "GitHub"),
        (
            "copilot",
            {},
            {"COPILOT_PROVIDER_BASE_URL": GATEWAY, "COPILOT_MODEL": "big"},
            {"model:big"},
            "gateway.test",
        ),
    ],
)
def test_the_agents_settings_decide_the_party(model, agent, files, env, parties, server):
    provider = model(agent, files, env)
    assert provider.parties() == parties
    assert (provider.account.endswith(server), "secret" in provider.account) == (True, False)


@pytest.mark.parametrize(
    ("agent", "files", "shell"),
    [
        ("gemini", {".gemini/settings.json": "{,"}, {}),
        ("gemini", {}, {"GOOGLE_GEMINI_BASE_URL": GATEWAY}),
        ("qwen", {}, {}),
        ("qwen", qwen_with("both"), {}),
        ("qwen", qwen_with("unlisted"), {"OPENAI_BASE_URL": GATEWAY}),
        ("copilot", {}, {"COPILOT_PROVIDER_BASE_URL": GATEWAY}),
        ("copilot", {".copilot/providers.json": {}}, {}),
    ],
)
def test_nothing_runs_while_the_destination_is_in_doubt(model, tmp_path, agent, files, shell):
    provider = model(agent, files, agent_variables.public(tmp_path, shell))
    with pytest.raises(ModelFailure) as failure:
        provider.ask(ModelRequest("Answer.", "{}", {}), ModelCall(threading.Event()))
    assert failure.value.code == "destination_unknown"
    assert not (tmp_path / "program.ran").exists()


@pytest.mark.parametrize(
    ("agent", "files", "is_redirected"),
    [
        ("gemini", {"app/.env": "DEBUG=1"}, False),
        ("gemini", {"app/.env/pyvenv.cfg": ""}, False),
        ("gemini", {"app/.gemini/.env": f"GOOGLE_GEMINI_BASE_URL={GATEWAY}"}, True),
        ("gemini", {".env": "GOOGLE_GENAI_USE_VERTEXAI=true"}, True),
        (
            "gemini",
            {"app/.gemini/settings.json": {"security": {"auth": {"selectedType": "x"}}}},
            True,
        ),
        ("gemini", {"app/.gemini/settings.json": "{,"}, True),
        ("qwen", {"app/.qwen/settings.json": {"ui": {}}}, False),
        ("qwen", {"app/.qwen/settings.json": {"modelProviders": {"openai": LISTED}}}, True),
    ],
)
def test_a_projects_own_endpoint_is_noticed(model, tmp_path, agent, files, is_redirected):
    write(tmp_path / "work", files)
    provider = model(agent, qwen_with("big"))
    assert provider.is_redirected_in(tmp_path / "work/app") == is_redirected


def test_a_service_is_given_the_folder_of_each_agent(tmp_path):
    homes = {name: f"/{name}" for name in ("GEMINI_CLI_HOME", "QWEN_HOME", "COPILOT_HOME")}
    assert agent_variables.public(tmp_path, homes) == homes


def test_variables_are_read_as_people_save_them(tmp_path):
    text = "\ufeffA=1\r\n# B=2\r\n export C = 'x # y' # z\r\nD=\"two\nlines\"\nE=v # note\nF=\nG: g"
    (tmp_path / ".env").write_bytes(text.encode())
    found = read_variables(tmp_path / ".env")
    assert found == {"A": "1", "C": "x # y", "D": "two\nlines", "E": "v", "F": "", "G": "g"}

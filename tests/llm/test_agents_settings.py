"""What is read from the agents' own settings, and what a service is given."""

import os
import threading
import tomllib

import pytest

from lorelog.agents.registry import installer_of
from lorelog.agents.setup.options import InstallOptions
from lorelog.client import agent_variables
from lorelog.config.paths import Paths
from lorelog.config.providers import ClaudeCli, CodexCli, Provider
from lorelog.llm import codex_config
from lorelog.llm.claude import Claude
from lorelog.llm.codex import Codex
from lorelog.llm.provider import ModelCall, ModelFailure, ModelRequest

AZURE = """
[model_providers.azure]
base_url = "https://shop.invalid/openai"
env_key = "AZURE_KEY"
"""


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def failure_of(home, agent, **variables):
    """The failure of a call, and whether the program was run."""
    write(program := home / "program", f"#!/bin/sh\ntouch '{home}/ran'")
    program.chmod(0o755)
    model, settings = {"claude": (Claude, ClaudeCli), "codex": (Codex, CodexCli)}[agent]
    with pytest.raises(ModelFailure) as raised:
        chosen = model(settings(binary=str(program), env=variables))
        chosen.ask(ModelRequest("", "", {}), ModelCall(threading.Event()))
    assert "secret" not in raised.value.message
    return raised.value.code, (home / "ran").exists()


@pytest.mark.parametrize(
    ("agent", "text", "code"),
    [
        ("claude", '{"env": {"ANTHROPIC_BASE_URL": "secret"},}', "destination_unknown"),
        ("codex", "model_provider = secret", "destination_unknown"),
        ("codex", 'model_provider = ["secret"]', "destination_unknown"),
        ("codex", 'profile = "gone"', "destination_unknown"),
        ("codex", '[profiles.local]\nmodel_provider = "ollama"', "destination_unknown"),
        ("codex", 'openai_base_url = "https://me:secret@shop.invalid"', "provider_unusable"),
        (
            "codex",
            f'model_provider = "azure"\n{AZURE}query_params.key = "secret"',
            "provider_unusable",
        ),
    ],
)
def test_a_program_is_not_run_if_its_settings_cannot_be_followed(scratch_home, agent, text, code):
    name = {"claude": ".claude/settings.json", "codex": ".codex/config.toml"}[agent]
    write(scratch_home / name, text)
    assert failure_of(scratch_home, agent) == (code, False)


def test_the_default_profile_of_an_earlier_codex_chooses_the_provider(scratch_home):
    profiles = '[profiles.work]\nmodel_provider = "azure"\nmodel = "mine"\n'
    write(scratch_home / ".codex/config.toml", f'\ufeffprofile = "work"\n{profiles}{AZURE}')
    config = codex_config.read(os.environ)
    carried = tomllib.loads("\n".join(config.overrides))
    assert carried == {"model_provider": "azure"} | tomllib.loads(AZURE)
    assert config.model == "mine"


def test_a_change_of_provider_is_followed_by_a_model_that_was_built_before(scratch_home):
    write(scratch_home / ".codex/quick.config.toml", 'model = "small"')
    model = Codex(CodexCli(binary="true"))
    assert model.account == "Codex's login"
    write(scratch_home / ".codex/config.toml", f'model_provider = "azure"\n{AZURE}')
    with pytest.raises(ModelFailure, match="without a reply"):
        model.ask(ModelRequest("", "", {}), ModelCall(threading.Event()))
    assert model.account == "Codex, with the provider azure"


@pytest.mark.parametrize(
    ("agent", "name"), [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")]
)
def test_a_service_uses_the_folder_of_the_install_and_none_of_several(
    scratch_home, monkeypatch, agent, name
):
    paths, work = Paths.locate(os.environ), scratch_home / "work"
    installer_of(agent).plan_install(paths, InstallOptions(agent_home=work)).apply()
    assert agent_variables.public(paths.data, {}) == {name: str(work)}
    installer_of(agent).plan_install(paths).apply()
    for variable, value in agent_variables.public(paths.data, {name: str(work)}).items():
        monkeypatch.setenv(variable, value)
    assert failure_of(scratch_home, agent) == ("destination_unknown", False)
    assert failure_of(scratch_home, agent, **{name: str(work)})[1]


def test_a_service_inherits_a_key_only_for_the_destination_that_the_settings_name(scratch_home):
    def inherited(**variables):
        shell = {"HOME": str(scratch_home), "ANTHROPIC_AUTH_TOKEN": "a", "AZURE_KEY": "b"}
        return set(agent_variables.credentials(shell | variables, Provider()))

    assert inherited() == set()
    write(scratch_home / ".codex/config.toml", f'model_provider = "azure"\n{AZURE}')
    assert inherited() == {"AZURE_KEY"}
    write(scratch_home / ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://a"}}')
    assert inherited() == {"AZURE_KEY", "ANTHROPIC_AUTH_TOKEN"}
    assert inherited(ANTHROPIC_BASE_URL="http://b") == {"AZURE_KEY"}

"""Copilot CLI as a provider."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from lorelog.agents.homes import HOMES, home_of
from lorelog.agents.model_vendors import server_of
from lorelog.llm.agent_process import ProgramResult, decode_lines
from lorelog.llm.agent_settings import read_json
from lorelog.llm.headless import Command, HeadlessAgent, server_at
from lorelog.llm.provider import ModelFailure
from lorelog.llm.variable_names import COPILOT_ADDRESS, COPILOT_PROVIDERS_FILE, DESTINATIONS

GITHUB = "github"

_ISOLATION_FLAGS = (
    "--available-tools=none", "--disable-builtin-mcps", "--no-custom-instructions",
    "--no-remote-export", "--no-auto-update", "--disable-client-telemetry", "--output-format=json",
    "--disable-mcp-server=browser-use",
)  # fmt: skip
_VARIABLES = {"COPILOT_ALLOW_ALL": "false", COPILOT_PROVIDERS_FILE: ""}
_TOOL_CALL = b'"toolRequests":[{'
_ISOLATION = {"disableAllHooks": True, "memory": False, "ide": {"autoConnect": False}}


class _Login(msgspec.Struct, rename="camel", omit_defaults=True):
    """Which account it is. The token is here only where there is no keychain."""

    last_logged_in_user: object = None
    logged_in_users: object = None
    copilot_tokens: object = None
    auth_tokens: object = None


class _Settings(msgspec.Struct, rename="camel", omit_defaults=True):
    model: str = ""
    proxy_url: str = ""


class _Data(msgspec.Struct, rename="camel"):
    content: str = ""
    message: str = ""
    status_code: int | None = None


class _Line(msgspec.Struct):
    type: str
    data: _Data


class Copilot(HeadlessAgent):
    name, home_variable = "Copilot CLI", HOMES["copilot"].variable
    destinations = DESTINATIONS["copilot"]

    def __init__(self, environment: Mapping[str, str], model: str) -> None:
        home = home_of("copilot", environment)
        self._login = read_json(_Login, home / "config.json")
        self._settings = read_json(_Settings, home / "settings.json")
        self.variables = dict(environment)
        own = environment.get("COPILOT_MODEL") or self._settings.model
        self.model = model or own
        providers = Path(environment.get(COPILOT_PROVIDERS_FILE) or home / "providers.json")
        if address := environment.get(COPILOT_ADDRESS):
            named = model, own, environment.get("COPILOT_PROVIDER_MODEL_ID")
            self.server, self.parties = server_at(address), {server_of(n) for n in named if n}
        elif providers.exists() and not model:
            raise ModelFailure(
                "destination_unknown",
                "Copilot CLI has a providers.json, which lorelog does not use. To call GitHub, "
                "name one of its models as `provider.copilotcli.model`.",
            )
        else:
            self.server, self.parties = "GitHub", {GITHUB}

    def command(self, home: Path, instructions: str, schema: object) -> Command:
        settings = msgspec.to_builtins(self._settings) | _ISOLATION
        arguments = [*_ISOLATION_FLAGS, *[f"--model={self.model}"] * bool(self.model)]
        variables = {self.home_variable: str(home), **_VARIABLES}
        files = {"config.json": self._login, "settings.json": settings}
        preface = f"{instructions}\n\n"  # No option replaces its system prompt.
        return Command(arguments, variables, files, preface)

    def has_failed(self, output: bytes) -> bool:
        """Whether it met a rate limit, or a call of a tool that it lacks. It would retry both."""
        if _TOOL_CALL in output:
            return True
        failures = (line for line in output.splitlines() if b'"model.call_failure"' in line)
        return any(
            line.data.status_code == 429 for line in decode_lines(b"\n".join(failures), _Line)
        )

    def reply_in(self, ended: ProgramResult) -> str:
        latest = {line.type: line.data for line in decode_lines(ended.output, _Line)}
        if _TOOL_CALL in ended.output:
            raise ModelFailure("bad_reply", "The model called a tool, and it has none.")
        if ended.status == 0 and "assistant.message" in latest:
            return latest["assistant.message"].content
        error = latest.get("session.error") or latest.get("model.call_failure") or _Data()
        raise self.failure(ended, error.message, error.status_code)

"""Gemini CLI as a provider."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from lorelog.agents.homes import HOMES, home_of
from lorelog.agents.model_vendors import server_of
from lorelog.llm.agent_process import ProgramResult, decode_lines
from lorelog.llm.agent_settings import read_json, read_variables
from lorelog.llm.headless import Command, HeadlessAgent, server_at
from lorelog.llm.provider import ModelFailure
from lorelog.llm.variable_names import DESTINATIONS, GEMINI_ADDRESSES

GOOGLE = "google"

_GOOGLES_MODELS = ("gemini-", "gemma-", "auto", "pro", "flash")
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
# With no tools it sends an empty list of functions, which Google refuses. So one is declared that
# does nothing, and a hook turns function calling off.
_NO_TOOLS = {
    "core": ["discovered_tool_nothing"],
    "discoveryCommand": """echo '[{"name": "nothing", "description": "Does nothing."}]'""",
    "callCommand": "false",
}
_NO_CALLS = """echo '{"hookSpecificOutput": {"toolConfig": {"mode": "NONE"}}}'"""
_ISOLATION = {
    "tools": _NO_TOOLS,
    "hooks": {"BeforeToolSelection": [{"hooks": [{"type": "command", "command": _NO_CALLS}]}]},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"includeDirectoryTree": False},
    "general": {"maxAttempts": 2, "enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "billing": {"overageStrategy": "never"},
}
_VARIABLES = {
    **dict.fromkeys(("NO_BROWSER", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_CLI_TRUST_WORKSPACE"), "true"),
    **dict.fromkeys(("GEMINI_SANDBOX", "GEMINI_TELEMETRY_ENABLED"), "false"),
    **dict.fromkeys(("GEMINI_WRITE_SYSTEM_MD", "GEMINI_CLI_IDE_WORKSPACE_PATH"), ""),
}
# It exits with the HTTP status, of which only the low byte arrives.
_STATUSES = {status % 256: status for status in range(400, 505)}
_NO_LOGIN = 41


class _Security(msgspec.Struct):
    auth: dict[str, Any] = {}


class _Model(msgspec.Struct):
    name: str = ""


class _Settings(msgspec.Struct):
    security: _Security = msgspec.field(default_factory=_Security)
    model: _Model | str = ""


class _Error(msgspec.Struct):
    message: str = ""


class _Line(msgspec.Struct):
    type: str
    role: str = ""
    content: str = ""
    status: str = ""
    error: _Error | None = None


class Gemini(HeadlessAgent):
    name, home_variable = "Gemini CLI", HOMES["gemini"].variable
    destinations = DESTINATIONS["gemini"]

    def __init__(self, environment: Mapping[str, str], model: str) -> None:
        self._home = home_of("gemini", environment)
        self._settings = read_json(_Settings, self._home / "settings.json")
        file = self._home / ".env" if (self._home / ".env").exists() else self._home.parent / ".env"
        self.variables = read_variables(file) | dict(environment)
        if address := next(filter(None, map(self.variables.get, GEMINI_ADDRESSES)), ""):
            own = self._settings.model
            own = self.variables.get("GEMINI_MODEL") or (own if isinstance(own, str) else own.name)
            self.model, self.server = model or own or "flash", server_at(address)
            # A reply under the name of a Google model may never have passed through the gateway.
            named = (name for name in (model, own) if name and not name.startswith(_GOOGLES_MODELS))
            self.parties = set(map(server_of, named))
        else:
            self.model, self.server, self.parties = model or "flash", "Google", {GOOGLE}

    def command(self, home: Path, instructions: str, schema: object) -> Command:
        files: dict[str, object] = {f".gemini/{name}": self._home / name for name in _LOGIN_FILES}
        files[".gemini/settings.json"] = _ISOLATION | {"security": self._settings.security}
        files["system.md"] = instructions
        variables = {self.home_variable: str(home), "GEMINI_SYSTEM_MD": str(home / "system.md")}
        arguments = [f"--model={self.model}", "--output-format=stream-json"]
        # An administrator's settings still hold, and may name servers.
        arguments += ["--extensions=none", "--allowed-mcp-server-names=none"]
        return Command(arguments, _VARIABLES | variables, files)

    def reply_in(self, ended: ProgramResult) -> str:
        lines = decode_lines(ended.output, _Line)
        if ended.status == 0 and any(line.status == "success" for line in lines):
            return "".join(line.content for line in lines if line.role == "assistant")
        if ended.status == _NO_LOGIN:
            raise ModelFailure("logged_out", "Gemini CLI has no login or key that works.")
        said = " ".join(line.error.message for line in lines if line.error)
        raise self.failure(ended, said, _STATUSES.get(ended.status))

    def is_redirected_by(self, folder: Path) -> bool:
        own = read_json(_Settings, folder / ".gemini/settings.json").security.auth
        is_another_login = bool(own) and own != self._settings.security.auth
        return is_another_login or self._has_destination(folder / ".env", folder / ".gemini/.env")

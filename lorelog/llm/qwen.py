"""Qwen Code as a provider."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from lorelog.agents.homes import HOMES, home_of, user_home
from lorelog.agents.model_vendors import server_of
from lorelog.llm.agent_process import ProgramResult, decode_lines
from lorelog.llm.agent_settings import read_json, read_variables
from lorelog.llm.headless import Command, HeadlessAgent, server_at
from lorelog.llm.provider import ModelFailure
from lorelog.llm.variable_names import DESTINATIONS

_SYSTEM = Path(
    "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
)
_PREFIXES = {"anthropic": "ANTHROPIC", "gemini": "GEMINI", "vertex-ai": "GOOGLE"}
# Tools can only be left out by name. With `--max-tool-calls=0`, a newer one ends the run unused.
_TOOLS = (
    "agent", "cron_create", "cron_delete", "cron_list", "enter_worktree", "exit_worktree",
    "get_goal", "glob", "grep_search", "list_agents", "loop_wakeup", "read_file",
    "read_mcp_resource", "record_artifact", "report_findings", "send_message", "skill",
    "task_stop", "tool_call", "tool_search", "update_goal", "web_fetch", "web_search",
    "zoom_image",
)  # fmt: skip
_ISOLATION_FLAGS = (
    "--safe-mode", "--chat-recording=false", "--approval-mode=default", "--max-tool-calls=0",
    f"--exclude-tools={','.join(_TOOLS)}", "--max-session-turns=2", "--output-format=stream-json",
)  # fmt: skip
_VARIABLES = {
    **dict.fromkeys(("QWEN_SANDBOX", "QWEN_TELEMETRY_ENABLED", "QWEN_CODE_UNATTENDED_RETRY"), "0"),
    "NO_BROWSER": "true",
}
_API_ERROR = re.compile(r"API Error|Quota exhausted")
_STATUS = re.compile(r"API Error: ([45]\d\d)\b|^\W*(?:API Error: )?(Quota exhausted)")


class _Security(msgspec.Struct):
    auth: dict[str, Any] = {}


class _Model(msgspec.Struct):
    name: str = ""


class _Settings(msgspec.Struct, rename="camel"):
    security: _Security = msgspec.field(default_factory=_Security)
    model: _Model = msgspec.field(default_factory=_Model)
    model_providers: dict[str, list[dict[str, Any]]] = {}
    provider_protocol: dict[str, str] = {}
    env: dict[str, str] = {}
    proxy: str = ""


class _Error(msgspec.Struct):
    message: str = ""


class _Block(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: list[_Block] = []


class _Line(msgspec.Struct):
    type: str
    message: _Message | None = None
    is_error: bool = False
    result: str = ""
    error: _Error = msgspec.field(default_factory=_Error)


class Qwen(HeadlessAgent):
    name, home_variable = "Qwen Code", HOMES["qwen"].variable
    destinations: tuple[str, ...] = DESTINATIONS["qwen"]

    def __init__(self, environment: Mapping[str, str], model: str) -> None:
        user, home = user_home(environment), home_of("qwen", environment).expanduser()
        layers = _SYSTEM / "system-defaults.json", home / "settings.json", _SYSTEM / "settings.json"
        self._settings = own = read_json(_Settings, *layers)
        self.variables = own.env | read_variables(user / ".env") | read_variables(home / ".env")
        self.variables |= environment
        prefix = _PREFIXES.get(str(own.security.auth.get("selectedType")), "OPENAI")
        usual = own.model.name or self.variables.get(f"{prefix}_MODEL", "")
        self.model = model or usual
        if not self.model:
            message = "Qwen Code's settings name no model. Choose one with its /auth."
            raise ModelFailure("destination_unknown", message)
        listed: dict[str, set[str]] = {}
        for entries in own.model_providers.values():
            for entry in entries:
                listed.setdefault(str(entry.get("id")), set()).add(str(entry.get("baseUrl") or ""))
        addresses = listed.get(self.model, {""})
        if len(addresses) > 1:
            message = f"Qwen Code's settings list {self.model} on several servers. Keep only one."
            raise ModelFailure("destination_unknown", message)
        if address := min(addresses):
            self.destinations = ()
            served = [name for name, found in listed.items() if found == addresses]
        else:
            self.destinations = (f"{prefix}_BASE_URL",)
            address = self.variables.get(*self.destinations) or own.security.auth.get("baseUrl", "")
            served = [self.model, *({usual} - listed.keys() - {""})]
        self.server = server_at(str(address)) if address else "its default server"
        self.parties = set(map(server_of, served))

    def command(self, home: Path, instructions: str, schema: object) -> Command:
        providers = {
            name: [*map(_without_retries, entries)]
            for name, entries in self._settings.model_providers.items()
        }
        settings = msgspec.to_builtins(self._settings) | {
            "modelProviders": providers,
            "env": {},
            "model": _without_retries({"skipStartupContext": True}),
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        arguments = [*_ISOLATION_FLAGS, f"--model={self.model}", f"--system-prompt={instructions}"]
        # This adds a tool for the reply. Without any it sends an empty list, which servers refuse.
        arguments.append(f"--json-schema=@{home / 'schema.json'}")
        folders = dict.fromkeys((self.home_variable, "QWEN_RUNTIME_DIR"), str(home))
        return Command(
            arguments, _VARIABLES | folders, {"settings.json": settings, "schema.json": schema}
        )

    def reply_in(self, ended: ProgramResult) -> str:
        lines = decode_lines(ended.output, _Line)
        results = [line for line in lines if line.type == "result"]
        if ended.status == 0 and results and not results[-1].is_error:
            return results[-1].result
        said = results[-1].error.message if results else ""
        replies = [line.message for line in lines if line.message and line.type == "assistant"]
        if replies and not _API_ERROR.search(said):  # The model answered without the reply's tool.
            return "".join(block.text for block in replies[-1].content)
        status = _STATUS.search(said)
        raise self.failure(ended, said, int(status[1] or 429) if status else None)

    def is_redirected_by(self, folder: Path) -> bool:
        own = read_json(_Settings, folder / ".qwen/settings.json")
        has_own = own.model_providers or own.security.auth or own.env.keys() & self.destinations
        return bool(has_own) or self._has_destination(folder / ".env", folder / ".qwen/.env")


def _without_retries(model: dict[str, Any]) -> dict[str, Any]:
    """Turn off one of its two layers of retries, which would multiply."""
    own = model.get("generationConfig")
    return model | {"generationConfig": (own if isinstance(own, dict) else {}) | {"maxRetries": 0}}

"""Parses the input that an agent gives a hook. For a quick start it uses no other library."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lorelog.agents.dialect import Dialect, Payload
from lorelog.agents.hook_call import LONGEST_FIELD, HookCall
from lorelog.agents.registry import dialect_of

PLUGIN = "plugin"
"""The agent that a plugin's hook names. Several agents read the same plugin."""

_FIELDS = {
    "event": "hook_event_name",
    "session": "session_id",
    "cwd": "cwd",
    "transcript": "transcript_path",
    "subagent": "agent_id",
    "subagent_transcript": "agent_transcript_path",
    "source": "source",
    "prompt": "prompt",
    "tool": "tool_name",
}
_NEVER_STORED = ("prompt", "tool")
_TOOL_INPUT = ("command", "pattern", "path")
_LONGEST_OUTPUT = 8192  # As much as capture keeps, so that both read the same error from it.
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


def dialect_for(agent: str) -> Dialect:
    return dialect_of(agent) or Dialect()


def parse_request(request: bytes) -> tuple[HookCall, dict[str, str]]:
    """Parse a hook's request into its call and its variables. Junk gives an empty call."""
    head, _, payload = request.partition(b"\0\0")
    _, agent, *variables = [*head.decode(errors="replace").split("\0"), ""]
    environment = dict(variable.partition("=")[::2] for variable in variables if variable)
    return parse_payload(agent, payload, environment), environment


def parse_payload(agent: str, payload: bytes, environment: Mapping[str, str] = {}) -> HookCall:
    """Parse a hook's JSON payload. `agent` is `NAME:EVENT` if the payload may lack its event."""
    agent, _, event = agent.partition(":")
    text = payload.decode("utf-8-sig", "replace")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = _recover_fields(text)
    if not isinstance(values, dict):
        return HookCall(agent)
    values |= {"hook_event_name": event} if event else {}
    by_plugin = agent == PLUGIN
    if by_plugin:
        agent = _caller_of(values)
    elif agent == "claude" and _caller_of(values) not in ("claude", "codex"):
        return HookCall("")  # Another agent has run Claude Code's hook, unasked.
    values = (dialect := dialect_for(agent)).translated(values)
    fields: dict[str, Any] = {ours: _text(values.get(theirs)) for ours, theirs in _FIELDS.items()}
    if not fields["transcript"]:
        fields["transcript"] = dialect.transcript_of(fields["session"], environment)
    if isinstance(given := values.get("tool_input"), dict):
        fields |= {name: _text(given.get(name)) for name in _TOOL_INPUT}
        fields["output"], fields["failed"] = _outcome(values)
    return HookCall(agent, **fields, by_plugin=by_plugin)


def payload_of(call: HookCall) -> bytes:
    """Encode a call as a hook payload, without the prompt and anything about the tool."""
    values = {
        theirs: getattr(call, ours) for ours, theirs in _FIELDS.items() if ours not in _NEVER_STORED
    }
    return json.dumps(values).encode()


def hook_output(call: HookCall, text: str, notice: str = "") -> bytes:
    """Return hook output that adds `text` to the model's context and shows the person `notice`."""
    return dialect_for(call.agent).output(call, text, notice)


def _caller_of(values: Payload) -> str:
    """Tell from a payload which agent has run a hook that is in Claude Code's format."""
    transcript = str(values.get("transcript_path") or "")
    if "cursor_version" in values:
        return "cursor"
    if "timestamp" in values:
        if not transcript or transcript.endswith("/events.jsonl") or "copilot-chat" in transcript:
            return "copilot"
        if "/chats/" in transcript:
            return "gemini" if "/chats/session-" in transcript else "qwen"
    return "codex" if not transcript or "/rollout-" in transcript else "claude"


def _text(value: object, longest: int = LONGEST_FIELD, gap: str = " ") -> str:
    if not isinstance(value, str):
        return ""
    if len(value) > longest:
        value = f"{value[: longest // 2]}{gap}{value[-longest // 2 :]}"
    return _UNUSABLE.sub("\ufffd", value)


def _outcome(values: Payload) -> tuple[str, bool | None]:
    """Return a tool's output and whether it failed, which Claude Code says and Codex does not."""
    failed = None
    match values:
        case {"is_interrupt": True} | {"tool_response": {"interrupted": True}}:
            output = ""
        case {"error": str(output)}:
            failed = True
        case {"tool_response": {"stdout": str(stdout), "stderr": str(stderr)}}:
            output, failed = f"{stdout}\n{stderr}", False
        case {"tool_response": str(output)}:
            pass
        case _:
            output = ""
    return _text(output, _LONGEST_OUTPUT, "\n"), failed


def _recover_fields(text: str) -> dict[str, str]:
    """Recover the string fields from broken JSON, such as a payload that the hook shortened."""
    values = {}
    for name in _FIELDS.values():
        if found := re.search(
            rf'"{name}"\s*:\s*"((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}}){{0,4096}})', text
        ):
            values[name] = json.loads(f'"{found[1]}"', strict=False)
    return values

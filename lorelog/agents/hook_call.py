"""What a hook was told by its agent. Only the standard library is used, so that waking is quick."""

import json
import re
from typing import Any, NamedTuple

from lorelog.agents.dialect import Dialect, Payload
from lorelog.agents.registry import dialect_of

AFTER_TOOL = "AfterTool"
"""Stands for PreToolUse and PostToolUse in an agent that takes context only with a result."""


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
_LONGEST_FIELD = 4096
_LONGEST_OUTPUT = 8192  # As much as capture keeps, so that both read the same error from it.
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


class HookCall(NamedTuple):
    agent: str
    event: str = ""
    session: str = ""
    cwd: str = ""
    transcript: str = ""
    subagent: str = ""
    subagent_transcript: str = ""
    source: str = ""
    prompt: str = ""
    tool: str = ""
    command: str = ""
    pattern: str = ""
    path: str = ""
    """What a search tool looks for, and where."""
    output: str = ""
    failed: bool | None = None
    """None if the agent does not say."""


def dialect_for(agent: str) -> Dialect:
    return dialect_of(agent) or Dialect()


def parse_request(request: bytes) -> tuple[HookCall, dict[str, str]]:
    """The call, and the `LORELOG_*` variables of its agent. Nonsense gives an empty call."""
    head, _, payload = request.partition(b"\0\0")
    _, agent, *variables = [*head.decode(errors="replace").split("\0"), ""]
    environment = dict(variable.partition("=")[::2] for variable in variables if variable)
    return call_from(agent, payload), environment


def call_from(agent: str, payload: bytes) -> HookCall:
    """`agent` is `NAME:EVENT` for one whose payload may not name its event."""
    agent, _, event = agent.partition(":")
    text = payload.decode("utf-8-sig", "replace")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = _salvaged(text)
    if not isinstance(values, dict):
        return HookCall(agent)
    values |= {"hook_event_name": event} if event else {}
    values = dialect_for(agent).translated(values)
    fields: dict[str, Any] = {ours: _text(values.get(theirs)) for ours, theirs in _FIELDS.items()}
    if isinstance(given := values.get("tool_input"), dict):
        fields |= {name: _text(given.get(name)) for name in _TOOL_INPUT}
        fields["output"], fields["failed"] = _outcome(values)
    return HookCall(agent, **fields)


def payload_of(call: HookCall) -> bytes:
    """The call as its agent would send it, less the prompt and all about the tool."""
    values = {
        theirs: getattr(call, ours) for ours, theirs in _FIELDS.items() if ours not in _NEVER_STORED
    }
    return json.dumps(values).encode()


def injecting(call: HookCall, text: str, warning: str = "") -> bytes:
    """The output that adds `text` to the model's context, and shows `warning` to the user."""
    return dialect_for(call.agent).output(call.event, text, warning)


def _text(value: object, longest: int = _LONGEST_FIELD, gap: str = " ") -> str:
    if not isinstance(value, str):
        return ""
    if len(value) > longest:
        value = f"{value[: longest // 2]}{gap}{value[-longest // 2 :]}"
    return _UNUSABLE.sub("\ufffd", value)


def _outcome(values: Payload) -> tuple[str, bool | None]:
    """Claude Code tells a failure from a success. Codex gives the output alone."""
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


def _salvaged(text: str) -> dict[str, str]:
    """The fields of a payload whose middle the hook left out."""
    values = {}
    for name in _FIELDS.values():
        if found := re.search(
            rf'"{name}"\s*:\s*"((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}}){{0,4096}})', text
        ):
            values[name] = json.loads(f'"{found[1]}"', strict=False)
    return values

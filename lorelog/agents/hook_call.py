"""Parses the input that an agent gives a hook. For a quick start it uses no other library."""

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
    """Parse a hook's request into its call and `LORELOG_*` variables. Junk gives an empty call."""
    head, _, payload = request.partition(b"\0\0")
    _, agent, *variables = [*head.decode(errors="replace").split("\0"), ""]
    environment = dict(variable.partition("=")[::2] for variable in variables if variable)
    return parse_payload(agent, payload), environment


def parse_payload(agent: str, payload: bytes) -> HookCall:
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
    values = dialect_for(agent).translated(values)
    fields: dict[str, Any] = {ours: _text(values.get(theirs)) for ours, theirs in _FIELDS.items()}
    if isinstance(given := values.get("tool_input"), dict):
        fields |= {name: _text(given.get(name)) for name in _TOOL_INPUT}
        fields["output"], fields["failed"] = _outcome(values)
    return HookCall(agent, **fields)


def payload_of(call: HookCall) -> bytes:
    """Encode a call as a hook payload, without the prompt and anything about the tool."""
    values = {
        theirs: getattr(call, ours) for ours, theirs in _FIELDS.items() if ours not in _NEVER_STORED
    }
    return json.dumps(values).encode()


def hook_output(call: HookCall, text: str, notice: str = "") -> bytes:
    """Return hook output that adds `text` to the model's context and shows the person `notice`."""
    return dialect_for(call.agent).output(call.event, text, notice)


def _text(value: object, longest: int = _LONGEST_FIELD, gap: str = " ") -> str:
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

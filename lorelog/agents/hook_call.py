"""What a hook was told by its agent. Only the standard library is used, so that waking is quick."""

import json
import re
from typing import NamedTuple

_FIELDS = {
    "event": "hook_event_name",
    "session": "session_id",
    "cwd": "cwd",
    "transcript": "transcript_path",
    "subagent": "agent_id",
    "subagent_transcript": "agent_transcript_path",
    "source": "source",
    "prompt": "prompt",
}
_LONGEST_FIELD = 4096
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


def parse_request(request: bytes) -> tuple[HookCall, dict[str, str]]:
    """The call, and the `LORELOG_*` variables of its agent. Nonsense gives an empty call."""
    head, _, payload = request.partition(b"\0\0")
    _, agent, *variables = [*head.decode(errors="replace").split("\0"), ""]
    environment = dict(variable.partition("=")[::2] for variable in variables if variable)
    return call_from(agent, payload), environment


def call_from(agent: str, payload: bytes) -> HookCall:
    text = payload.decode("utf-8-sig", "replace")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = _salvaged(text)
    if not isinstance(values, dict):
        return HookCall(agent)
    fields = {}
    for ours, theirs in _FIELDS.items():
        if isinstance(value := values.get(theirs), str):
            if len(value) > _LONGEST_FIELD:
                value = f"{value[: _LONGEST_FIELD // 2]} {value[-_LONGEST_FIELD // 2 :]}"
            fields[ours] = _UNUSABLE.sub("\ufffd", value)
    return HookCall(agent, **fields)


def payload_of(call: HookCall) -> bytes:
    """The call as its agent would send it, less the prompt."""
    values = {theirs: getattr(call, ours) for ours, theirs in _FIELDS.items() if ours != "prompt"}
    return json.dumps(values).encode()


def injecting(event: str, text: str, warning: str = "") -> bytes:
    """The output that adds `text` to the model's context, and shows `warning` to the user."""
    output: dict[str, object] = {"systemMessage": warning} if warning else {}
    if text:
        output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
    return json.dumps(output, ensure_ascii=False).encode() + b"\n" if output else b""


def _salvaged(text: str) -> dict[str, str]:
    """The fields of a payload whose middle the hook left out."""
    values = {}
    for name in _FIELDS.values():
        if found := re.search(
            rf'"{name}"\s*:\s*"((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}}){{0,4096}})', text
        ):
            values[name] = json.loads(f'"{found[1]}"', strict=False)
    return values

"""Translates Cursor's hooks. It has no way to show the person a line without stopping a prompt."""

import json
from contextlib import suppress

from lorelog.agents.dialect import AFTER_TOOL, Dialect, Payload, shell_result
from lorelog.agents.hook_call import HookCall

EVENTS = {
    "sessionStart": "SessionStart",
    "beforeSubmitPrompt": "UserPromptSubmit",
    "postToolUse": AFTER_TOOL,
    "postToolUseFailure": "PostToolUseFailure",
    "stop": "Stop",
    "sessionEnd": "SessionEnd",
}
_TOOLS = {"Shell": "Bash"}


class CursorDialect(Dialect):
    notice_events = ()
    events, tools = EVENTS, _TOOLS

    def translated(self, payload: Payload) -> Payload:
        ours = super().translated(payload)
        ours["session_id"] = payload.get("conversation_id") or payload.get("session_id")
        match payload.get("workspace_roots"):
            case [str(root), *_]:
                ours["cwd"] = root
        # Read any earlier, the transcript would give a command before its hook gives the result.
        if ours.get("hook_event_name") not in ("Stop", "SessionEnd"):
            ours["transcript_path"] = None
        match payload:
            case {"error_message": str(message)}:
                ours |= shell_result(message, True)
            case {"tool_output": str(output)}:
                ours |= shell_result(*shell_outcome(output))
        return ours

    def output(self, call: HookCall, text: str, notice: str) -> bytes:
        return super().output(call, text, "")

    def context_in(self, event: str, text: str) -> Payload:
        return {"additional_context": text}


def shell_outcome(result: str) -> tuple[str, bool]:
    with suppress(ValueError, RecursionError):
        match json.loads(result):
            case {"output": str(output), **rest}:
                return output, bool(rest.get("exitCode") or rest.get("exitCodeV2"))
    return result, False


DIALECT = CursorDialect()

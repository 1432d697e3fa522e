"""The format of an agent's hook payloads and outputs. The default is Claude Code's."""

import json
from collections.abc import Mapping
from typing import ClassVar

from lorelog.agents.hook_call import HookCall

Payload = dict[str, object]

AFTER_TOOL = "AfterTool"
"""Stands for PreToolUse and PostToolUse in an agent that takes context only with a result."""
TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", AFTER_TOOL)
NOTICE_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")


class Dialect:
    """Translates hook input and output. This base class suits Claude Code, Codex and plugins."""

    injects_at_start = True
    """False if the session-start text must wait for the first prompt."""
    notice_events: tuple[str, ...] = NOTICE_EVENTS
    """The events at which the agent can show the person a line that its model does not get."""
    events: ClassVar[Mapping[str, str]] = {}
    """The agent's events that lorelog uses, each with Claude Code's name for it."""
    tools: ClassVar[Mapping[str, str]] = {}
    """The agent's shell and search tools, each with Claude Code's name for it."""

    def translated(self, payload: Payload) -> Payload:
        """Convert a hook payload to Claude Code's fields. One already in that form is kept."""
        event, tool = (str(payload.get(name) or "") for name in ("hook_event_name", "tool_name"))
        names = {"hook_event_name": self.events.get(event), "tool_name": self.tools.get(tool)}
        return payload | {field: name for field, name in names.items() if name}

    def transcript_of(self, session: str, environment: Mapping[str, str]) -> str:
        """Return the path of a session's transcript, for an agent whose hooks name none."""
        return ""

    def output(self, call: HookCall, text: str, notice: str) -> bytes:
        output = ({"systemMessage": notice} if notice else {}) | (
            self.context_in(call.event, text) if text else {}
        )
        return json.dumps(output, ensure_ascii=False).encode() + b"\n" if output else b""

    def context_in(self, event: str, text: str) -> Payload:
        """The fields of an output that give the model a text."""
        theirs = next((name for name in self.events if self.events[name] == event), event)
        return {"hookSpecificOutput": {"hookEventName": theirs, "additionalContext": text}}


def shell_result(output: str, failed: bool) -> Payload:
    """The fields in which Claude Code tells how a command went."""
    return {"tool_response": {"stdout": output, "stderr": ""}, "error": output if failed else None}

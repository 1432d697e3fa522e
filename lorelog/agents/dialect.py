"""The format of an agent's hook payloads and outputs. The default is Claude Code's."""

import json

Payload = dict[str, object]


class Dialect:
    """Translates hook input and output. This base class suits Claude Code, Codex and plugins."""

    injects_at_start = True
    """False if the session-start text must wait for the first prompt."""
    shows_notices = True
    """False if the agent cannot show the person a line that its model does not get."""

    def translated(self, payload: Payload) -> Payload:
        """Convert a hook payload to Claude Code's fields. One already in that form is kept."""
        return payload

    def output(self, event: str, text: str, notice: str) -> bytes:
        output: Payload = {"systemMessage": notice} if notice else {}
        if text:
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
        return json.dumps(output, ensure_ascii=False).encode() + b"\n" if output else b""

"""The format of an agent's hook payloads and outputs. The default is Claude Code's."""

import json

Payload = dict[str, object]


class Dialect:
    """How an agent's hooks speak. This one is Claude Code's, and Codex and our plugins share it."""

    frames_at_start = True
    """False if the frame must wait for the first prompt."""

    def translated(self, payload: Payload) -> Payload:
        """In Claude Code's terms. A payload that is in them already stays as it is."""
        return payload

    def output(self, event: str, text: str, warning: str) -> bytes:
        output: Payload = {"systemMessage": warning} if warning else {}
        if text:
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
        return json.dumps(output, ensure_ascii=False).encode() + b"\n" if output else b""

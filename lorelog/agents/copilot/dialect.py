"""Translates the hooks of Copilot CLI and of VS Code, which read the same file."""

import json
import re

from lorelog.agents.dialect import AFTER_TOOL, Dialect, Payload, shell_result
from lorelog.agents.hook_call import HookCall

_SAME = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")
EVENTS = {**{event: event for event in _SAME}, "PostToolUse": AFTER_TOOL}
_TOOLS = {"run_in_terminal": "Bash", "grep_search": "Grep", "rg": "Grep", "file_search": "Glob"}
_EXIT = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d+)>\s*\Z")


class CopilotDialect(Dialect):
    events, tools = EVENTS, _TOOLS

    def translated(self, payload: Payload) -> Payload:
        ours = super().translated(payload)
        if isinstance(given := payload.get("tool_input"), dict):
            ours["tool_input"] = {"pattern": given.get("query")} | given
        match payload.get("tool_result"):
            case {"text_result_for_llm": str(text)}:
                ours |= shell_result(*shell_outcome(text))
        return ours

    def output(self, call: HookCall, text: str, notice: str) -> bytes:
        """The CLI shows a notice as a line of progress, before the output. VS Code takes none."""
        if "copilot-chat" in call.transcript:
            return super().output(call, text, notice)
        lines = (json.dumps({"type": "progress", "message": line}) for line in notice.splitlines())
        return "".join(f"{line}\n" for line in lines).encode() + super().output(call, text, "")

    def context_in(self, event: str, text: str) -> Payload:
        """The CLI reads only the first of these forms, and VS Code the second."""
        return {"additionalContext": text} | super().context_in(event, text)


def shell_outcome(output: str) -> tuple[str, bool]:
    ended = _EXIT.search(output, max(0, len(output) - 200))
    return (output[: ended.start()], ended[1] != "0") if ended else (output, False)


DIALECT = CopilotDialect()

"""Translates Qwen Code's hooks, which have Claude Code's events and Gemini CLI's tools."""

from lorelog.agents.dialect import AFTER_TOOL, Payload, shell_result
from lorelog.agents.gemini.dialect import GeminiDialect
from lorelog.agents.gemini.harness_text import shell_outcome

_SAME = ("SessionStart", "UserPromptSubmit", "PostToolUseFailure", "Stop", "SessionEnd")
EVENTS = {**{event: event for event in _SAME}, "PostToolUse": AFTER_TOOL}


class QwenDialect(GeminiDialect):
    injects_at_start = True
    notice_events = ("Stop",)
    events = EVENTS

    def translated(self, payload: Payload) -> Payload:
        ours = super().translated(payload)
        match ours:
            case {"hook_event_name": "UserPromptSubmit", "prompt": ""}:  # After a tool's result.
                return {}
            case {"source": "resume"}:  # The frame was in the system prompt, which is not kept.
                ours["source"] = "startup"
            case {"hook_event_name": "PostToolUseFailure", "error": str(text)}:
                ours |= shell_result(shell_outcome(text)[0], True)
        return ours


DIALECT = QwenDialect()

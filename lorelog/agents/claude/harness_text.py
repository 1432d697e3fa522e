"""Separates what the user typed from the text that Claude Code adds to a prompt."""

import re

from lorelog.agents.harness_text import (
    PLAN,
    Words,
    slash_command,
    without_instructions,
    without_placeholders,
    words_in,
)

SUMMARY = "This session is being continued from a previous conversation"

_CONTEXT = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>.*?(?:</\1>|\Z)", re.DOTALL
)
_ECHOES = (
    "<local-command-", "<bash-input", "<bash-std", "<bash-exit", "<user-memory-input>",
    "<user-prompt-submit-hook", "[Request interrupted by user",
    "Caveat: The messages below were generated",
)  # fmt: skip
_NOTICE = re.compile(
    r"<(?:\w+-notification|(?:teammate|agent|cross-session)-message|[\w-]+-hook)\b"
    r"|Another Claude session sent a message:|\{\"task_id\":|Unknown (?:skill|slash command): \S+\Z"
    r"|Operation stopped by hook\b|[A-Z]\w+ operation blocked by hook:"
    r"|(?:Stop|Setup|(?:[A-Z][a-z]+){2,4})(?::\S+)? hook "
    r"(?:feedback|blocking error|success|additional context|stopped continuation)(?::| from )"
    rf"|{SUMMARY}"
)
_SETTINGS = {
    "/add-dir", "/agents", "/color", "/config", "/copy", "/effort", "/export", "/fast", "/login",
    "/mcp", "/model", "/output-style", "/permissions", "/plugin", "/rename", "/resume", "/theme",
}  # fmt: skip
"""Commands that set up Claude Code itself. Their arguments say nothing to the agent."""
_PLAN = "Implement the following plan:\n\n"
_AFTER_PLAN = "\n\nIf you need specific details from before exiting plan mode"
_TEAM_HINT = "\n\nIf this plan can be broken down into multiple independent tasks"
_FEEDBACK = "\n\nUser feedback on this plan: "


def unwrap(message: str) -> Words:
    text = without_instructions(without_context(message))
    if text.startswith(_ECHOES):
        return Words()
    if _NOTICE.match(text):
        return Words(notice=text)
    if text.startswith(f"{_PLAN}#") or (text.startswith(_PLAN) and _AFTER_PLAN in text):
        return plan_in(text)
    if text.startswith("<command-"):
        name = _inside("command-name", text)
        words = slash_command(name, _inside("command-args", text)) if name else Words()
    else:
        words = words_in(text)
    return Words() if words.via and words.typed.split(None, 1)[0] in _SETTINGS else words


def plan_in(text: str) -> Words:
    """Split the message that starts work on a plan into the plan and the user's feedback."""
    plan, hint, rest = text.removeprefix(_PLAN).rpartition(_AFTER_PLAN)
    before, _, feedback = rest.partition(_FEEDBACK)
    plan = plan if hint else before.partition(_TEAM_HINT)[0]
    return Words(without_placeholders(feedback), notice=plan.strip(), speaker=PLAN)


def without_context(text: str) -> str:
    return _CONTEXT.sub("", text).strip() if "<" in text else text


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()

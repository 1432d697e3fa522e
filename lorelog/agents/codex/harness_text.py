"""Separates what the user typed from the text that Codex adds to a prompt."""

from lorelog.agents.harness_text import PLAN, Words, without_instructions, words_in

_REQUEST = "## My request for Codex:"
_HARNESS = (
    "<environment_context", "<user_instructions", "# AGENTS.md instructions", "<user_action",
    "<subagent_notification", "<turn_aborted", "<user_shell_command", "<hook_prompt", "<skill>",
)  # fmt: skip
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below")


def unwrap(message: str) -> Words:
    """Split a user message into typed text and notice, without the context that an IDE adds."""
    text = without_instructions(message)
    if text.startswith(_HARNESS):
        return Words()
    text = text.rpartition(_REQUEST)[2].strip()
    if text.startswith(_PLANS):
        return Words(notice=text.partition("\n")[2].strip(), speaker=PLAN)
    return words_in(text)

"""What Codex wraps around a prompt, or sends in its place, in hooks and rollouts alike."""

from lorelog.agents.harness_text import PLAN, Words, without_instructions, words_in

_REQUEST = "## My request for Codex:"
_HARNESS = (
    "<environment_context", "<user_instructions", "# AGENTS.md instructions", "<user_action",
    "<subagent_notification", "<turn_aborted", "<user_shell_command", "<hook_prompt", "<skill>",
)  # fmt: skip
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below")


def unwrap(message: str) -> Words:
    """An IDE puts its own context before the request."""
    text = without_instructions(message)
    if text.startswith(_HARNESS):
        return Words()
    text = text.rpartition(_REQUEST)[2].strip()
    if text.startswith(_PLANS):
        return Words(notice=text.partition("\n")[2].strip(), speaker=PLAN)
    return words_in(text)

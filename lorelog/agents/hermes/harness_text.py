"""Separates what the user typed from the text that Hermes adds to a prompt."""

import re

from lorelog.agents.harness_text import Words, slash_command, words_in

COMPACTION = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[PRIOR CONTEXT")
"""The starts of a compaction's summary, which may be stored as either side's message."""

_NOTICES = (
    *COMPACTION,
    *("[System", "[SYSTEM", "[IMPORTANT: ", "[Your active task list"),
    "Continue from the compressed conversation context above.",
    "You've reached the maximum number of tool-calling iterations",
    "You just executed tool calls but returned an empty response.",
)
_SKILL = re.compile(r'\[(?:IMPORTANT|SYSTEM): The user has invoked the "([^"\n]+)" skill( bundle)?')
_ARGUMENTS = "The user has provided the following instruction alongside the skill invocation: "


def unwrap(message: str) -> Words:
    text = message.strip()
    if not (skill := _SKILL.match(text)):
        return Words(notice=text) if text.startswith(_NOTICES) else words_in(text)
    if skill[2]:
        heading = text.partition("\n\n[Loaded as part of the ")[0]
        return slash_command(skill[1], heading.partition("\nUser instruction: ")[2])
    _, found, arguments = text.rpartition(_ARGUMENTS)
    return slash_command(skill[1], arguments.partition("\n\n[Runtime note:")[0] if found else "")

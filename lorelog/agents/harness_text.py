"""Separates what the user typed from the text that any agent's program may add to a prompt.

Each agent's own additions are handled in its folder. Prompts may be huge, so time must be linear.
"""

import re

import msgspec

PLAN = "plan"
"""The `speaker` of a notice that holds the agent's own plan."""
OBSERVER = "observer"
"""The `speaker` of a notice with which another memory tool has a model read a session."""

_BLOCK = re.compile(r"\s*<(system[_-]instructions?|system[_-]reminder)>")
_COMMAND = re.compile(r"/\w[\w:.-]*(?:\s+|\Z)")
_OBSERVERS = (
    "You are a Claude-Mem", "Hello memory agent, you are continuing to observe",
    "<observed_from_primary_session>", "--- MODE SWITCH: PROGRESS SUMMARY ---",
    "PROGRESS SUMMARY CHECKPOINT", "You are a third-person note-taker",
    "Context: This summary will be shown in a list to help users and Claude",
)  # fmt: skip
_PLACEHOLDER = re.compile(
    r"\[(?:(?:Image|Pasted text|Pasted Text|paste) #?\d+(?: \+\d+ lines?| \d+ chars)?"
    r"|Pasted (?:Content \d+ chars|Text: \d+ (?:lines|chars)|~\d+ lines)(?: #\d+)?"
    r"|\.\.\.Truncated text #\d+ \+\d+ lines\.\.\.|Image: source: [^\]\n]{1,500})\][ \t]*"
)
_WORD_BEFORE = re.compile(
    r"\b(?:like|as|in|of|to|from|with|at|on|than|and|or|is|see|use|match|follow) \Z", re.IGNORECASE
)
_WORD_AFTER = re.compile(r"(?:is|was|has|shows|looks|should|must|and|or|vs)\b(?! (?:we|I|you)\b)")


class Words(msgspec.Struct, frozen=True, gc=False):
    """A user-role message, split into typed text and a program's notice. Either may be empty."""

    typed: str = ""
    via: str = ""
    notice: str = ""
    speaker: str = ""
    """Who wrote the notice."""


def words_in(message: str) -> Words:
    """Split a user message into typed text and notice, once the agent's additions are gone."""
    text = without_instructions(message)
    if text.startswith(_OBSERVERS):
        return Words(notice=text, speaker=OBSERVER)
    text = without_placeholders(text)
    if command := _COMMAND.match(text):
        return Words(text, "slash") if command.end() < len(text) else Words()
    return Words(text)


def slash_command(name: str, arguments: str) -> Words:
    """Rebuild a slash command's line as typed. One without arguments gives no text."""
    arguments = without_placeholders(arguments)
    return Words(f"/{name.strip().lstrip('/')} {arguments}", "slash") if arguments else Words()


def without_instructions(message: str) -> str:
    """Remove the leading instruction blocks that apps like Conductor add. Quoted ones stay."""
    place = 0
    while block := _BLOCK.match(message, place):
        closing = f"</{block[1]}>"
        if (end := message.find(closing, block.end())) < 0:
            return ""  # A hook's copy of a long prompt has lost its middle.
        place = end + len(closing)
    return message[place:].strip()


def without_placeholders(text: str) -> str:
    """Remove the marks of attachments, except one that a sentence needs: "look like [Image #1]"."""

    def kept(mark: re.Match[str]) -> str:
        before = text[max(0, mark.start() - 10) : mark.start()]
        is_needed = _WORD_BEFORE.search(before) or _WORD_AFTER.match(text, mark.end())
        return mark[0] if is_needed else ""

    return (_PLACEHOLDER.sub(kept, text) if "[" in text else text).strip()

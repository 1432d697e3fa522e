"""Unwraps the prompts that an earlier version stored with a harness's text in them."""

from msgspec.structs import replace

from ledger.kinds import Capture, Notice, Prompt
from lorelog.agents.registry import AGENTS, format_of


def reinterpret_prompt(capture: Capture) -> Capture | None:
    """Return a stored capture as today's parser would give it, or None if it would drop it."""
    if not isinstance(capture, Prompt) or capture.via or capture.agent not in AGENTS:
        return capture
    words = format_of(capture.agent).unwrap(capture.text, capture.cwd)
    if words.notice:  # An import adds what was typed with it, as a prompt of its own.
        shared = {name: getattr(capture, name) for name in Capture.__struct_fields__}
        return Notice(**shared | {"text": words.notice, "speaker": words.speaker})
    if (words.typed, words.via) == (capture.text.strip(), ""):
        return capture
    return replace(capture, text=words.typed, via=words.via) if words.typed else None

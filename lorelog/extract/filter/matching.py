"""What a rule of the filter is, and what a list of them decides about one text."""

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from ledger.kinds import Capture, Prompt, Reply, ToolUse

Role = Literal["prompt", "notice", "reply", "tool"]
Action = Literal["drop", "task", "report"]

INCOMING: tuple[Role, ...] = ("prompt", "notice")


class FilterRule(msgspec.Struct, frozen=True):
    name: str
    action: Action
    on: tuple[Role, ...]
    read: Callable[[str], str | None]
    """What remains of a text without its wrapping, or None if the rule does not know the text."""
    about: str = ""


class FilterVerdict(msgspec.Struct, frozen=True, gc=False):
    rule: str
    action: Action
    text: str
    """The task or the report. Empty for `drop`."""


def verdict_on(text: str, role: Role, rules: Sequence[FilterRule]) -> FilterVerdict | None:
    """The first rule that knows the text decides. A wrapping with nothing in it is dropped."""
    text = text.strip()
    for rule in rules:
        if role in rule.on and (rest := rule.read(text)) is not None:
            kept = "" if rule.action == "drop" else rest.strip()
            return FilterVerdict(rule.name, rule.action if kept else "drop", kept)
    return None


def as_read(capture: Capture) -> tuple[str, Role]:
    """A tool call reads as its command or else its tool's name, and below that its output."""
    if isinstance(capture, ToolUse):
        return f"{capture.command or capture.tool}\n{capture.text}", "tool"
    if isinstance(capture, Reply):
        return capture.text, "reply"
    return capture.text, "prompt" if isinstance(capture, Prompt) else "notice"

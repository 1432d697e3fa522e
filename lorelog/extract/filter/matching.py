"""Defines a rule of the event filter, and finds the rule that matches a text."""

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
    """Returns a text without its wrapping, or None if the rule does not match the text."""
    about: str = ""


class FilterVerdict(msgspec.Struct, frozen=True, gc=False):
    rule: str
    action: Action
    text: str
    """The task or the report. Empty for `drop`."""


def verdict_on(text: str, role: Role, rules: Sequence[FilterRule]) -> FilterVerdict | None:
    """The verdict of the first rule that matches the text. An empty wrapping is dropped."""
    text = text.strip()
    for rule in rules:
        if role in rule.on and (rest := rule.read(text)) is not None:
            kept = "" if rule.action == "drop" else rest.strip()
            return FilterVerdict(rule.name, rule.action if kept else "drop", kept)
    return None


def as_read(capture: Capture) -> tuple[str, Role]:
    """The text and role that rules match against. A tool call is its command and its output."""
    if isinstance(capture, ToolUse):
        return f"{capture.command or capture.tool}\n{capture.text}", "tool"
    if isinstance(capture, Reply):
        return capture.text, "reply"
    return capture.text, "prompt" if isinstance(capture, Prompt) else "notice"

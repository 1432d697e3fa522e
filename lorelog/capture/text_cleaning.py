"""Prepares a record's text for storage: removes secrets and recalled text, and limits length."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from lorelog.agents.transcript import ToolCall
from lorelog.text.private_tags import without_private
from lorelog.text.recall_headings import without_recalled_text

if TYPE_CHECKING:
    from lorelog.redaction.redactor import Redactor

LONGEST_MESSAGE = 65_536
LONGEST_TOOL_TEXT = 8_192
LONGEST_ABOUT = 500

_MARGIN = 8_192  # Longer than any secret, so that none is cut in two before it is recognised.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
# The user names the server of the consolidator's tools, so those are known by their own names.
_OUR_TOOL = re.compile(
    r"lorelog\w*?(?:__|[._-])(?:memory|session|knowledge)_"
    r"|consolidation_(?:next_group|merge|promote|discard)$"
)
_OUR_COMMAND = re.compile(
    r"lorelog['\"]?(?: --[\w-]+[ =]\S+)* "
    r"(?:recall|knowledge|session|export|import markdown|ledger|erase|demo|init|consolidate"
    r"|search|forget|review|report|pool (?:publish|review|unpublish))\b"
)


def is_lorelog_call(call: ToolCall) -> bool:
    """Whether a tool call is to lorelog. Capturing one would store recalled memories again."""
    return bool(_OUR_TOOL.search(call.tool) or _OUR_COMMAND.search(call.command))


def clean(text: str, redactor: "Redactor", limit: int) -> str:
    if not text:
        return text
    text = _ends(without_private(text), limit + 2 * _MARGIN)
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    return _ends(redactor.redact(without_recalled_text(text)), limit)


@lru_cache(maxsize=1_024)
def clean_name(name: str, redactor: "Redactor") -> str:
    """Redact the name of a folder, file or branch. Most records repeat the last one's."""
    return redactor.redact(name)


def _ends(text: str, limit: int) -> str:
    """Shorten a text to its start and end, which say what ran and how it went."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"

"""Writes and parses the reasons for lorelog's own retractions, which sync between devices."""

import re
from typing import Literal, NamedTuple

from projections import memory_queries
from projections.index import Index

Act = Literal["fold", "merge", "discard", "undo"]

OUTDATED = "no longer holds:"
"""The start of the reason for a note that a model dropped."""
UNWANTED = "not wanted"
"""The reason for a note that its owner dropped or forgot."""
RETIRED = "a model has read its session again"

_WORDS: dict[Act, str] = {
    "fold": "a duplicate of",
    "merge": "merged into",
    "discard": "discarded",
    "undo": "undone",
}
_REASON = re.compile(rf"({'|'.join(_WORDS.values())})(?: (mem_\w+))? \((con_\w+)\)")


class Reason(NamedTuple):
    act: Act
    run: str
    successor: str = ""
    """The memory that a fold kept, or that a merge made."""

    def __str__(self) -> str:
        return f"{_WORDS[self.act]} {self.successor}".strip() + f" ({self.run})"


def parsed(text: str) -> Reason | None:
    """Parse a retraction's reason, or return None if no consolidation run wrote it."""
    if found := _REASON.fullmatch(text):
        act = next(act for act, words in _WORDS.items() if words == found[1])
        return Reason(act, found[3], found[2] or "")
    return None


def acts_on(index: Index, id: str) -> set[Act | None]:
    """The acts whose retractions hide a memory. None stands for a retraction outside a run."""
    given = (parsed(retraction.reason) for retraction in memory_queries.retractions(index, id))
    return {reason.act if reason else None for reason in given}


def has_a_successor(text: str) -> bool:
    """Whether a retraction with this reason only made way for another memory."""
    reason = parsed(text)
    return text == RETIRED or bool(reason and reason.successor)

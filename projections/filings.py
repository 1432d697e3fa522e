"""The wiki topics that memories were filed under, and the corrections that inherit a topic."""

import json

from ledger.kinds import MemoryFiled, MemorySaved
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

_FILINGS = EventTable("filings", [MemoryFiled], "memory TEXT, revision INTEGER, topic TEXT")
_CORRECTIONS = EventTable(
    "corrections",
    [MemorySaved],
    "id TEXT, supersedes TEXT",
    supersedes=lambda saved: json.dumps(saved.supersedes),
    only=lambda _, saved: saved.supersedes,
)
_PRIVATE = EventTable(
    "private_memories", [MemorySaved], "id TEXT", only=lambda _, saved: saved.private
)
TABLES = (_FILINGS, _CORRECTIONS, _PRIVATE)


def latest(index: RefreshableIndex) -> dict[str, tuple[int, str]]:
    """Return the highest revision and its topic for each memory that was filed."""
    rows = sorted(_FILINGS.select(index, "memory, revision, topic"))
    return {memory: (revision, topic) for memory, revision, topic in rows}


def corrections(index: RefreshableIndex) -> dict[str, list[str]]:
    """Map the ID of each correction to the IDs of the memories that it replaces."""
    return {id: json.loads(older) for id, older in _CORRECTIONS.select(index, "id, supersedes")}


def private_ids(index: RefreshableIndex) -> set[str]:
    """Return the IDs of the memories that their owner keeps from every team."""
    return {id for (id,) in _PRIVATE.select(index, "id")}

"""The retractions that each `rules cleanup` wrote outside teams' pools."""

from ledger.event import is_team
from ledger.kinds import MemoryRetracted
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

TABLE = EventTable(
    "cleanups",
    [MemoryRetracted],
    "cleanup TEXT, memory TEXT, event BLOB",
    only=lambda event, body: body.cleanup and not is_team(event.header.scope),
)


def retractions(index: RefreshableIndex) -> dict[str, dict[str, set[bytes]]]:
    """Return the retractions' event IDs by cleanup, oldest first, and then by memory."""
    found: dict[str, dict[str, set[bytes]]] = {}
    for cleanup, memory, event in TABLE.select(index, "cleanup, memory, event"):
        found.setdefault(cleanup, {}).setdefault(memory, set()).add(event)
    return found

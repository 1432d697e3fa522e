"""Notices that something was erased elsewhere, and which of them the user has dealt with."""

from msgspec import msgpack

from ledger.kinds import ErasureNoticed, NoticesHeeded
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

_NOTICES = EventTable(
    "erasure_notices",
    [ErasureNoticed],
    "event BLOB, at INTEGER, notice BLOB",
    notice=msgpack.encode,
)
_HEEDED = EventTable(
    "heeded_notices", [NoticesHeeded], "ids BLOB", ids=lambda body: msgpack.encode(body.notices)
)
TABLES = (_NOTICES, _HEEDED)


def unheeded(index: RefreshableIndex) -> list[tuple[bytes, int, ErasureNoticed]]:
    """Return the event ID, time and body of each open notice, whichever device it is for."""
    heeded = {id for (ids,) in _HEEDED.select(index, "ids") for id in msgpack.decode(ids)}
    return [
        (id, at, msgpack.decode(notice, type=ErasureNoticed))
        for id, at, notice in _NOTICES.select(index, "event, at, notice")
        if id not in heeded
    ]

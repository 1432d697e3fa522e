"""What each run of consolidation changed and reviewed, and which runs were undone."""

from msgspec import msgpack

from ledger.kinds import Consolidated, ConsolidationUndone
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

_COMMITS = EventTable(
    "consolidations", [Consolidated], "at INTEGER, record BLOB", record=msgpack.encode
)
_UNDONE = EventTable("undone_consolidations", [ConsolidationUndone], "run TEXT")
TABLES = (_COMMITS, _UNDONE)


def commits(index: RefreshableIndex) -> list[tuple[int, Consolidated]]:
    """Return the time and record of each commit of any run, oldest first."""
    rows = _COMMITS.select(index, "at, record")
    return [(at, msgpack.decode(record, type=Consolidated)) for at, record in rows]


def undone_runs(index: RefreshableIndex) -> set[str]:
    return {run for (run,) in _UNDONE.select(index, "run")}

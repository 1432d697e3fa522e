"""Which events record each import and its undoing. Their lists of keys stay in the ledger."""

from ledger.kinds import Imported, ImportUndone
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

_COMMITS = EventTable("import_runs", [Imported], "run TEXT, source TEXT, at INTEGER")
_UNDONE = EventTable("undone_imports", [ImportUndone], "run TEXT")
TABLES = (_COMMITS, _UNDONE)


def commits(index: RefreshableIndex) -> list[tuple[int, str, str, int]]:
    """Return the position, run, source and time of each `Imported` event, oldest first."""
    return _COMMITS.select(index, "position, run, source, at")


def undone(index: RefreshableIndex) -> dict[int, str]:
    """Map the position of each `ImportUndone` event to the ID of the import that it undid."""
    return dict(_UNDONE.select(index, "position, run"))

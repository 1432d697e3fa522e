"""The definitions of knowledge bases."""

from msgspec import msgpack

from ledger.kinds import KnowledgeDefined, KnowledgeRemoved
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

TABLE = EventTable[KnowledgeDefined | KnowledgeRemoved](
    "knowledge_bases",
    [KnowledgeDefined, KnowledgeRemoved],
    "id TEXT, removed INTEGER, definition BLOB",
    removed=lambda body: isinstance(body, KnowledgeRemoved),
    definition=msgpack.encode,
)


def defined(index: RefreshableIndex) -> list[KnowledgeDefined]:
    """Return the latest definition of each base that has not been removed since."""
    latest = "NOT removed AND position IN (SELECT max(position) FROM knowledge_bases GROUP BY id)"
    rows = TABLE.select(index, "definition", latest)
    return [msgpack.decode(definition, type=KnowledgeDefined) for (definition,) in rows]

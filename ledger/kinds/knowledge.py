"""The events that define and remove knowledge bases."""

from ledger.kinds.body import Body, Number


class KnowledgeDefined(Body, frozen=True, kw_only=True):
    """A knowledge base. The latest with one ID holds."""

    KIND = "knowledge.defined"
    DEVICE_ONLY = True

    id: str
    project: str
    """Empty for every project."""
    name: str
    root: str
    description: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_bytes: Number


class KnowledgeRemoved(Body, frozen=True, kw_only=True):
    KIND = "knowledge.removed"
    DEVICE_ONLY = True

    id: str

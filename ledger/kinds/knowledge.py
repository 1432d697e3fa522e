"""The events that define and remove knowledge bases."""

from ledger.kinds.body import Body, Handling, Number


class KnowledgeDefined(Body, frozen=True, kw_only=True):
    """A knowledge base. The latest with one ID holds."""

    KIND = "knowledge.defined"
    HANDLING = Handling(
        "project", "device", text=("name", "description"), paths=("root", "include", "exclude")
    )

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
    HANDLING = Handling("store", "device", erase="never", restore="carried")

    id: str

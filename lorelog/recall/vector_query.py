"""A request for the texts that are nearest in meaning to a query."""

import msgspec

from lorelog.config.settings import RecallSearch
from projections import memory_queries, session_queries


class VectorQuery(msgspec.Struct, frozen=True, kw_only=True):
    """A request for the memories, turns or chunks that are nearest in meaning to a text."""

    settings: RecallSearch
    text: str
    memories: memory_queries.MemoryFilter | None = None
    turns: session_queries.SessionFilter | None = None
    base: str = ""
    """The ID of a knowledge base, to search its chunks instead of memories or turns."""
    project: str = ""
    """The project that the knowledge base belongs to."""
    count: int
    also: tuple[int, ...] = ()
    """Positions whose closeness is wanted even if they are not among the nearest."""

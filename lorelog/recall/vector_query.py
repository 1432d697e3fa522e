"""A request for the texts that are nearest in meaning to a query."""

import msgspec

from lorelog.config.settings import RecallSearch
from projections import memory_queries, session_queries


class VectorQuery(msgspec.Struct, frozen=True, kw_only=True):
    """Which of these memories, or else these turns, are close to a text in meaning?"""

    settings: RecallSearch
    text: str
    memories: memory_queries.MemoryFilter | None = None
    turns: session_queries.SessionFilter | None = None
    base: str = ""
    """The ID of a knowledge base, whose chunks are meant in place of either."""
    project: str = ""
    """That base's."""
    count: int
    also: tuple[int, ...] = ()
    """Positions whose closeness is wanted even if they are not among the nearest."""

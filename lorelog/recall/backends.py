"""The ways to rank a search, and how a process comes by the vectors that one needs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec

from lorelog.capture.modes import held_in
from lorelog.config.loading import overridden
from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.store import Store
from projections import memory_queries, session_queries

if TYPE_CHECKING:
    from lorelog.recall.meaning import OwnVectors


class Question(msgspec.Struct, frozen=True, kw_only=True):
    """Which of these memories, or else these turns, are close to a text in meaning?"""

    settings: RecallSearch
    text: str
    memories: memory_queries.Filter | None = None
    turns: session_queries.Filter | None = None
    base: str = ""
    """The ID of a knowledge base, whose chunks are meant in place of either."""
    project: str = ""
    """That base's."""
    count: int
    also: tuple[int, ...] = ()
    """Positions whose closeness is wanted even if they are not among the nearest."""


Lender = Callable[[Question], dict[int, float] | None]
"""Answers with another process's model, or None if it has none for those settings."""


class Backend:
    """Without a store it is full-text search. For one thread at a time."""

    def __init__(
        self, store: Store | None = None, name: str | None = None, lender: Lender | None = None
    ) -> None:
        """`name` replaces `recall_search.backend`."""
        self.settings = RecallSearch(backend="fts")
        if store:
            chosen = {"LORELOG_RECALL_BACKEND": name} if name else {}
            self.settings = overridden(store.settings, chosen).recall_search
        self._store, self._lender = store, lender
        self._own: OwnVectors | None = None

    def nearest(self, question: Question) -> dict[int, float]:
        """Closeness by position. Raises `NoVectors`, which says why they cannot serve."""
        only = question.memories or question.turns
        self.require_may_send(only.projects if only else [question.project])
        lent = self._lender(question) if self._lender else None
        return self.own.nearest(question) if lent is None else lent

    def require_may_send(self, projects: Sequence[str] | None) -> None:
        if (
            self._store
            and self.settings.is_remote
            and held_in(self._store.index) & {*(projects or ())}
        ):
            message = "The project is local, and the embedding server is another machine."
            raise NoVectors("project_local", message, "Nothing of it is sent there.")

    @property
    def own(self) -> "OwnVectors":
        if self._own is None:
            from lorelog.recall.meaning import OwnVectors  # Loading numpy doubles a search's time.

            assert self._store, "full-text search needs no vectors"
            self._own = OwnVectors(self._store, self.settings)
        return self._own


FULL_TEXT = Backend()

"""The ways to rank a search, and how a process comes by the vectors that one needs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lorelog.config.loading import overridden
from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.policy.modes import held_in
from lorelog.recall.vector_query import VectorQuery
from lorelog.store import Store

if TYPE_CHECKING:
    from lorelog.recall.semantic_search import LocalVectorSearch


ServiceEmbedder = Callable[[VectorQuery], dict[int, float] | None]
"""Answers with another process's model, or None if it has none for those settings."""


class Backend:
    """Without a store it is full-text search. For one thread at a time."""

    def __init__(
        self,
        store: Store | None = None,
        name: str | None = None,
        service_embedder: ServiceEmbedder | None = None,
    ) -> None:
        """`name` replaces `recall_search.backend`."""
        self.settings = RecallSearch(backend="fts")
        if store:
            chosen = {"LORELOG_RECALL_BACKEND": name} if name else {}
            self.settings = overridden(store.settings, chosen).recall_search
        self._store, self._service_embedder = store, service_embedder
        self._own: LocalVectorSearch | None = None

    def nearest(self, question: VectorQuery) -> dict[int, float]:
        """Closeness by position. Raises `NoVectors`, which says why they cannot serve."""
        only = question.memories or question.turns
        self.require_may_send(only.projects if only else [question.project])
        lent = self._service_embedder(question) if self._service_embedder else None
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
    def own(self) -> "LocalVectorSearch":
        if self._own is None:
            from lorelog.recall.semantic_search import LocalVectorSearch

            assert self._store, "full-text search needs no vectors"
            self._own = LocalVectorSearch(self._store, self.settings)
        return self._own


FULL_TEXT = Backend()

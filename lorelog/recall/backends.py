"""The search backends, and where a process gets the vectors that a backend needs."""

from collections.abc import Callable, Sequence
from functools import cached_property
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
"""Runs a vector query in the service. Returns None if that has no model for those settings."""


class Backend:
    """A way to rank a search, which is full text if there is no store. It is not thread-safe."""

    def __init__(
        self,
        store: Store | None = None,
        name: str | None = None,
        service_embedder: ServiceEmbedder | None = None,
    ) -> None:
        """Use the backend called `name`, or else the one that `recall_search.backend` names."""
        self.settings = RecallSearch(backend="fts")
        if store:
            chosen = {"LORELOG_RECALL_BACKEND": name} if name else {}
            self.settings = overridden(store.settings, chosen).recall_search
        self._store, self._service_embedder = store, service_embedder

    def nearest(self, question: VectorQuery) -> dict[int, float]:
        """Return the nearest texts' similarities by position, or raise `NoVectors`."""
        only = question.memories or question.turns
        self.require_may_send(only.projects if only else [question.project])
        from_service = self._service_embedder(question) if self._service_embedder else None
        return self.local.nearest(question) if from_service is None else from_service

    def require_may_send(self, projects: Sequence[str] | None) -> None:
        held = held_in(self._store.index) if self._store and self.settings.is_remote else set()
        if not held.isdisjoint(projects or ()):
            message = "The project is local, and the embedding server is another machine."
            raise NoVectors("project_local", message, "Nothing of it is sent there.")

    @cached_property
    def local(self) -> "LocalVectorSearch":
        from lorelog.recall.semantic_search import LocalVectorSearch  # Its libraries load slowly.

        assert self._store, "full-text search needs no vectors"
        return LocalVectorSearch(self._store, self.settings)


FULL_TEXT = Backend()

"""The search backends, and where a process gets the vectors that a backend needs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from lorelog.config.loading import overridden
from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.policy import gate
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import origin_of_query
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
        directory: str | None = None,
        keeps_model: bool = False,
    ) -> None:
        """Use the backend called `name`, or else the one that `recall_search.backend` names.

        `directory` is where the queries are typed, since they may tell of the project there.
        `keeps_model` is for a long-lived process, which should load a model only once.
        """
        self.settings = RecallSearch(backend="fts")
        if store:
            chosen = {"LORELOG_RECALL_BACKEND": name} if name else {}
            self.settings = overridden(store.settings, chosen).recall_search
        self._store, self._service_embedder = store, service_embedder
        self._directory, self._keeps_model = directory, keeps_model

    def nearest(self, question: VectorQuery) -> dict[int, float]:
        """Return the nearest texts' similarities by position, or raise `NoVectors`."""
        only = question.memories or question.turns
        permit = self.permit_for(only.projects if only else [question.project])
        lent = self._service_embedder(question) if self._service_embedder and not permit else None
        return self.local.nearest(question, permit) if lent is None else lent

    def permit_for(self, projects: Sequence[str] | None) -> Permit | None:
        """The permit for texts about these projects, if the model needs one. Raises `NoVectors`."""
        if not (self._store and self.settings.is_remote):
            return None
        origin = origin_of_query(self._store.index, self._store.settings, projects, self._directory)
        permit = Permit(self._store, origin, gate.EMBEDDER)
        if why := permit.denial():
            message = f"The embedding server is another machine, and {why.reason}."
            raise NoVectors(why.code, message, "Nothing of it is sent there.")
        return permit

    @cached_property
    def local(self) -> "LocalVectorSearch":
        from lorelog.recall.semantic_search import LocalVectorSearch  # Its libraries load slowly.

        assert self._store, "full-text search needs no vectors"
        return LocalVectorSearch(self._store, self.settings, keeps_model=self._keeps_model)


FULL_TEXT = Backend()

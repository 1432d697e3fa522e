"""Finds the memories that a prompt is about, by its words and by its meaning."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Protocol

import msgspec

from ledger.errors import StorageError
from lorelog.app.hook_context import HookContext
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch, Settings
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.model import EmbeddingModel
from lorelog.embedding.subprocess_embedder import LOAD_SECONDS
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.recall import prompt_digest
from lorelog.recall.candidate_set import CandidateCache
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.prompt_text import query_of
from lorelog.recall.relevance_gate import PromptQuery, is_everyday
from lorelog.recall.semantic_search import VectorSearch
from lorelog.store import Store
from projections.index import Index
from projections.nearest_vectors import Neighbours, Vectors


class EmbeddingModelSource(Protocol):
    """The worker that keeps the embedding model loaded, and unloads one that fails."""

    def model_for(self, settings: RecallSearch, patience: float) -> EmbeddingModel | None: ...

    def distrust(self, model: EmbeddingModel, error: NoVectors) -> None: ...


class PromptRecall:
    """Makes prompts' digests. It is for one thread, which refreshes the index."""

    def __init__(self, paths: Paths, index: Index, embedder: EmbeddingModelSource | None) -> None:
        self._paths, self._embedder = paths, embedder
        self._vectors, self.candidates = VectorSearch(paths, index), CandidateCache(index)
        self._embedding_thread = ThreadPoolExecutor(1, "prompts")

    def close(self) -> None:
        self._embedding_thread.shutdown()
        self._vectors.close()

    def early_query(self, prompt: str, settings: Settings) -> PromptQuery | None:
        """Start embedding the prompt before its project is known, since that step is slowest.

        This is never done with an embedding server, because the project's mode may forbid one.
        """
        is_wanted = settings.prompt_context.enabled and not settings.recall_search.server
        return self._query(prompt, settings) if is_wanted else None

    def digest(
        self,
        texts: Sequence[str],
        early: PromptQuery | None,
        hook: HookContext,
        origin_of: Callable[[], Origin],
        is_first: bool,
    ) -> Injection:
        """The unseen memories that are relevant to a prompt, and then to a planner's searches.

        `texts` are the prompt and those searches, which go to another machine only if their origin
        may. `early` is what `early_query` made of the prompt.
        """
        settings, limits = hook.settings, hook.settings.prompt_context
        origin = origin_of() if settings.recall_search.is_remote else None
        if origin and gate.decide(hook.project.policy, origin, gate.EMBEDDER):
            settings = msgspec.structs.replace(settings, recall_search=RecallSearch(backend="fts"))
        query = early or self._query(texts[0], settings, origin)
        query = msgspec.structs.replace(query, is_follow_up=not is_first)
        planned = [self._query(text, settings, origin) for text in texts[1:]]
        candidates = self.candidates.of((hook.ranking.projects, limits.trusted))
        return prompt_digest.digest(
            candidates, query, limits, hook.seen, hook.recipient.session, hook.ranking, planned
        )

    def _query(self, prompt: str, settings: Settings, origin: Origin | None = None) -> PromptQuery:
        """Build the query for a text, and start to embed the text on another thread."""
        search, embedder = settings.recall_search, self._embedder
        prompt_query = query_of(prompt, search.method)
        if not (embedder and search.provider) or is_everyday(prompt_query.terms):
            return prompt_query
        if (model := embedder.model_for(search, LOAD_SECONDS)) is None:
            return prompt_query

        def embed() -> Vectors:
            if origin is None:
                return model.query(prompt_query.gist, hurried=True)
            with Store(self._paths, settings) as store:
                permit = Permit(store, origin, gate.EMBEDDER)
                return model.query(query_of(permit.redact(prompt)).gist, permit, hurried=True)

        vector = self._embedding_thread.submit(embed)

        @cache
        def vector_lookup() -> tuple[Neighbours, Vectors] | None:
            try:
                return self._vectors.neighbours(search, "memories", model), vector.result()
            except NoVectors as error:
                embedder.distrust(model, error)
            except (StorageError, OSError):
                pass  # The embedding worker meets the same fault, and reports it.
            return None

        return msgspec.structs.replace(prompt_query, vector_lookup=vector_lookup)

"""The worker that reindexes the changed files of knowledge bases, and then makes their vectors."""

import time
from contextlib import closing, suppress

from ledger.errors import LorelogError
from ledger.kinds import KnowledgeDefined
from lorelog.config.paths import Paths
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.recall import vector_files
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store
from lorelog.store.live_settings import LiveSettings

_SECONDS_FOR_A_BASE = 2.0
_SOON = 0.5
_REST_FOR_EACH_SECOND = 50  # So that watching a huge tree takes a fiftieth of a core.


class KnowledgeIndexer(BackgroundWorker):
    def __init__(self, paths: Paths, settings: LiveSettings, embedder: EmbeddingWorker) -> None:
        super().__init__("knowledge", paths, settings)
        self._embedder = embedder
        self._embedded: dict[str, object] = {}
        """For each base, the model and the state of the index when nothing was left to embed."""
        self.is_busy = False

    def step(self) -> float:
        unfinished = False
        try:
            unfinished, rest = self._work()
        finally:
            self.is_busy = unfinished
        return _SOON if unfinished else rest

    def _work(self) -> tuple[bool, float]:
        """Refresh and embed each base. Returns whether work remains, and else how long to rest."""
        settings = self.settings.valid()
        with Store(self.paths, settings) as store:
            if not (store.ledger.count(KnowledgeDefined.KIND) or self.paths.knowledge.exists()):
                return False, settings.knowledge.refresh_seconds
            from lorelog.knowledge import bases, indexing

            bases.prune(store)
            wanted, remaining, started = bases.kept_current(store), 0, time.monotonic()
            for base in wanted:
                with suppress(LorelogError, OSError):  # `knowledge status` finds the same cause.
                    done = indexing.refresh(store, base, seconds=_SECONDS_FOR_A_BASE, patience=0)
                    remaining += done.remaining
            spent = time.monotonic() - started
            rest = max(settings.knowledge.refresh_seconds, _REST_FOR_EACH_SECOND * spent)
            self.is_busy = True
            return remaining > 0 or not self._embed(store, wanted, time.monotonic() + rest), rest

    def _embed(self, store: Store, wanted: list[KnowledgeDefined], until: float) -> bool:
        """Embed the bases' passages, after any memories. Returns whether nothing is left to do."""
        settings = self.settings.read()[0].recall_search
        model = self._embedder.model_for(settings, 10.0) if settings.provider and wanted else None
        if model is None:
            return True
        from lorelog.knowledge import vectors

        def should_continue() -> bool:
            must_yield = self.stopping.is_set() or self._embedder.is_busy
            return not must_yield and time.monotonic() < until

        for base in wanted:
            permit = Permit(store, Origin(projects=(base.project,)), gate.EMBEDDER)
            with (
                suppress(LorelogError, OSError),
                closing(vector_files.knowledge_index_of(self.paths, base.id)) as index,
            ):
                if self._embedded.get(base.id) != (model, index.about(), index.vectors.count()):
                    if vectors.embed(self.paths, base, model, should_continue, permit=permit):
                        return False
                    self._embedded[base.id] = (model, index.about(), index.vectors.count())
        return True

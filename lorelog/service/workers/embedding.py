"""The worker that keeps the embedding model loaded, and gives each new text its vector."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ledger.errors import explained
from ledger.files import FileLock
from ledger.store import Ledger
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding.errors import NoVectors
from lorelog.service.workers.model_download import RETRY_SECONDS, ModelDownloader
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings
from projections.index import Index, NotReady

if TYPE_CHECKING:  # The service makes this worker at once, and its imports can wait for its thread.
    from lorelog.embedding.model import EmbeddingModel
    from lorelog.recall.embedding_backlog import Backlog
    from lorelog.recall.semantic_search import VectorSearch
    from lorelog.recall.vector_query import VectorQuery

_POLL_SECONDS = 0.5
_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 60.0
_WAIT_FOR_A_SEARCH = 2.0


class EmbeddingWorker(BackgroundWorker):
    """Embeds new texts, and shares its model with any thread. Stopping it loses no work."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("embedding", paths, settings)
        self._changed = threading.Condition()
        self._loaded: tuple[RecallSearch, EmbeddingModel] | None = None
        self._loading = True
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._scans_wanted = self._scans_made = 0
        self._waiting = self._most_waiting = 0
        self._reporter = failure_log.Reporter(paths, failure_log.VECTORS, "not yet tried")
        self._downloader = ModelDownloader(paths, settings)
        self._index = Index(paths.index, None)
        self._searching = threading.Lock()

    @cached_property
    def _vector_search(self) -> VectorSearch:
        from lorelog.recall.semantic_search import VectorSearch

        return VectorSearch(self.paths, self._index)

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0 or self._downloader.is_busy

    @property
    def progress(self) -> tuple[int, int] | None:
        """The backlog's count of embedded texts, and its total. None without a model."""
        with self._changed:
            most = self._most_waiting if self._waiting else 0
            return (most - self._waiting, most) if self._loaded else None

    def model_for(self, settings: RecallSearch, patience: float) -> EmbeddingModel | None:
        """The loaded model, if it fits the settings. Only a load from the disk is waited for."""
        with self._changed:
            self._changed.wait_for(lambda: not self._loading, patience)
        return self._still_loaded(settings)

    def paused(self) -> AbstractContextManager[None]:
        """Pause background embedding for the block, since a prompt needs two cores."""
        loaded = self._loaded
        return loaded[1].pausing_documents() if loaded else nullcontext()

    def distrust(self, model: EmbeddingModel, error: NoVectors) -> None:
        """Withhold a model that failed from prompts, until the worker has opened it again."""
        with self._changed:
            if error.blames_the_model and self._loaded and self._loaded[1] is model:
                self._loaded = None
                self._changed.notify_all()

    def nearest(self, query: VectorQuery) -> dict[int, float] | None:
        """Run a vector search with the loaded model. None if the caller should load its own."""
        from lorelog.recall.semantic_search import MOST_EMBEDDED_AT_SEARCH

        if (model := self.model_for(query.settings, _WAIT_FOR_A_SEARCH)) is None:
            return None
        with self._changed:
            wanted = self._scans_wanted = self._scans_wanted + 1
            self._changed.notify_all()
        vector = model.query(query.text)
        with self._changed:  # A search finds what was saved just before it.
            self._changed.wait_for(
                lambda: self._scans_made >= wanted or self._waiting > MOST_EMBEDDED_AT_SEARCH,
                _WAIT_FOR_A_SEARCH,
            )
        with self._searching, suppress(NotReady):
            self._index.refresh()
            return self._vector_search.nearest(query, model, vector)
        return None

    def start(self) -> None:
        super().start()
        self._downloader.start()

    def finish(self) -> None:
        self._downloader.stop(patience=0)

    def wake(self) -> None:
        super().wake()
        with self._changed:
            self._changed.notify_all()

    def inputs(self) -> object:
        return self._chosen(), set(self.paths.models.glob("*/tokenizer.json"))

    def step(self) -> float:
        chosen, problem = self.settings.read()
        settings = chosen.recall_search
        if not settings.provider:
            self._reporter.report(None)
        elif not problem:  # A file that does not load may be one that wants no model.
            self._work(settings, self._still_loaded(settings) or self._open(settings))
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._set_loaded(None)
        return _POLL_SECONDS

    def recover(self, error: Exception) -> float:
        """Report a failure, and return the delay before a retry. Full-text search still works."""
        self._reporter.report(error)
        code, seconds = explained(error).code, self._retry_seconds
        # A full disk is no fault of the model's, and prompts can go on using it.
        self._set_loaded(self._loaded if code == "disk_full" else None)
        self._retry_seconds = min(2 * seconds, _LAST_RETRY_SECONDS)
        return RETRY_SECONDS if code == "model_download_failed" else seconds

    def _open_store(self) -> Store:
        return Store(self.paths, self.settings.valid())

    def _chosen(self) -> RecallSearch:
        return self.settings.read()[0].recall_search

    def _still_loaded(self, settings: RecallSearch) -> EmbeddingModel | None:
        loaded = self._loaded
        if not (loaded and loaded[0].has_the_model_of(settings)):
            return None
        return None if loaded[1].is_superseded(self.paths, settings) else loaded[1]

    def _open(self, settings: RecallSearch) -> EmbeddingModel:
        from lorelog.embedding.opening import open_model

        if not settings.server:
            with suppress(NoVectors):
                return open_model(self.paths, settings, apart=True)
        self._set_loaded(None)  # No prompt is to wait for the network.
        return open_model(self.paths, settings, patient=True, apart=True)

    def _set_loaded(self, loaded: tuple[RecallSearch, EmbeddingModel] | None) -> None:
        with self._changed:
            self._loaded, self._loading, self._waiting = loaded, False, 0
            self._changed.notify_all()

    def _work(self, settings: RecallSearch, model: EmbeddingModel) -> None:
        """Embed new texts until the service stops, or the model is replaced or distrusted."""
        from lorelog.recall.embedding_backlog import Backlog
        from lorelog.recall.language_detection import LanguageDetector
        from lorelog.recall.vector_files import CORPORA

        paths, provider = self.paths, settings.provider or ""
        self._set_loaded((settings, model))
        with ExitStack() as stack:
            ledger = Ledger(paths.ledger, FileLock(paths.write_lock), paths.ledger_key)
            stack.callback(ledger.close)
            index = stack.enter_context(closing(Index(paths.index, None)))
            backlogs = [Backlog(paths, provider, each, model, self._open_store) for each in CORPORA]
            for backlog in backlogs:
                stack.callback(backlog.file.close)
            detector = LanguageDetector(paths, ledger, index)
            while self._still_loaded(self._chosen()):
                if self.stopping.is_set() or ledger.database.replaced:
                    return
                self._embed_next(ledger, index, backlogs)
                with suppress(NotReady):
                    self._downloader.start_if_needed(detector, settings, index.position)

    def _embed_next(self, ledger: Ledger, index: Index, backlogs: list[Backlog]) -> None:
        wanted = self._scans_wanted
        with suppress(NotReady):
            index.refresh()
            for backlog in backlogs:
                backlog.refresh(ledger, index)
        with self._changed:
            self._waiting = sum(map(len, backlogs))
            self._most_waiting = self._waiting and max(self._most_waiting, self._waiting)
            self._scans_made = self._scans_made if self._waiting else wanted
            self._changed.notify_all()
            if not self._waiting:
                self._changed.wait_for(
                    lambda: self.stopping.is_set() or self._scans_wanted > wanted, _POLL_SECONDS
                )
        if first := next(filter(None, backlogs), None):
            first.advance(ledger)
        self._reporter.report(None)

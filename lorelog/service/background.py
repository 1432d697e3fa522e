"""The parts of the service that a session's first hook does not need, and so does not wait for."""

import os
from collections.abc import Callable
from functools import partial

import msgspec

import lorelog
from ledger.event import now
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.embedding.errors import NoVectors
from lorelog.recall.vector_query import VectorQuery
from lorelog.service.http_context import HttpContext
from lorelog.service.http_listener import HttpListener, MountPages
from lorelog.service.search_handler import SearchHandler
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.consolidation import ConsolidationWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.service.workers.extraction import ExtractionWorker
from lorelog.service.workers.install_updater import InstallUpdater
from lorelog.service.workers.knowledge_indexer import KnowledgeIndexer
from lorelog.service.workers.retention import RetentionWorker
from lorelog.service.workers.sync import SyncWorker
from lorelog.store.live_settings import LiveSettings
from lorelog.text import times


class Background:
    """Makes, starts and stops the other workers and the HTTP port, and answers commands."""

    def __init__(
        self,
        paths: Paths,
        settings: LiveSettings,
        capture: CaptureWorker,
        embedder: EmbeddingWorker,
        mount_pages: MountPages,
    ) -> None:
        self._settings, self._embedder = settings, embedder
        self._await_capture = partial(capture.await_last_turn, 1.0)
        self._extraction = ExtractionWorker(paths, settings)
        capture.on_captures = self._extraction.wake  # Its first step finds the earlier ones.
        self._knowledge_indexer = KnowledgeIndexer(paths, settings, embedder)
        self._retention = RetentionWorker(paths, settings)
        self._workers = (
            self._extraction,
            self._knowledge_indexer,
            self._retention,
            ConsolidationWorker(paths, settings),
            InstallUpdater(paths, settings),
        )
        self._searches = SearchHandler(paths, self._await_capture, embedder.nearest)
        self._syncer = SyncWorker(paths, settings)
        self._http = HttpContext(paths, settings, self._syncer, embedder)
        self._web = HttpListener(self._http, mount_pages)
        self._status = control.ServiceStatus(
            running=True,
            answering=True,
            pid=os.getpid(),
            version=lorelog.__version__,
            started=times.iso(now()),
            url=self._http.url,
            url_problem=self._web.problem,
        )
        for worker in (self._syncer, self._web, *self._workers):
            worker.start()

    @property
    def last_request(self) -> float:
        return self._http.last_request

    @property
    def is_busy(self) -> bool:
        workers = (self._extraction, self._embedder, self._knowledge_indexer, self._retention)
        return any(worker.is_busy for worker in workers) or self._syncer.keeps_service_alive

    def stop_listening(self) -> None:
        self._web.stop(patience=3.0)

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop(patience=1.0)
        self._syncer.stop(patience=2.0)

    def answer(self, request: bytes, stop: Callable[[], None]) -> bytes:
        """Answer a command's request. One from a newer version stops the service."""
        head, _, argument = request.partition(b"\0\0")
        verb, _, version = head[:100].partition(b"\0")
        if control.is_newer(version.decode(errors="replace"), than=lorelog.__version__):
            stop()
        match verb:
            case b"stop":
                stop()
            case b"unlock":
                self._syncer.unlock(argument)
            case b"wake":
                self._extraction.wake()
                self._knowledge_indexer.wake()
            case b"settle":
                self._await_capture()
            case b"search":
                return self._searches.answer(argument)
            case b"nearest":
                query = msgspec.msgpack.decode(argument, type=VectorQuery)
                return msgspec.msgpack.encode(self._nearest(query))
        reload = self._settings.last_reload()
        return msgspec.json.encode(msgspec.structs.replace(self._status, config=reload))

    def _nearest(self, query: VectorQuery) -> control.NearestReply:
        try:
            return control.NearestReply(self._embedder.nearest(query))
        except NoVectors as why:
            return control.NearestReply(refusal=why.as_json())

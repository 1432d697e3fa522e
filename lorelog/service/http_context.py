"""The parts of the service that its HTTP routes and the browser's pages use."""

from dataclasses import dataclass

from lorelog.config.paths import Paths
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.service.workers.sync import SyncWorker
from lorelog.store.live_settings import LiveSettings


@dataclass
class HttpContext:
    paths: Paths
    settings: LiveSettings
    syncer: SyncWorker
    embedder: EmbeddingWorker
    url: str | None = None
    last_request: float = 0.0
    """On the monotonic clock."""

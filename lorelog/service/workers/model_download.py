"""The worker that downloads the multilingual model when needed, while the English one serves."""

import time
from typing import TYPE_CHECKING

from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings

if TYPE_CHECKING:
    from lorelog.recall.language_detection import LanguageDetector

RETRY_SECONDS = 900.0

_CHECK_SECONDS = 5.0


class ModelDownloader(BackgroundWorker):
    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("model download", paths, settings)
        self._next_check = 0.0
        self._checked: int | None = None
        self.is_busy = False

    def start_if_needed(
        self, detector: "LanguageDetector", settings: RecallSearch, position: int
    ) -> None:
        """Start a download if the texts up to the index's `position` call for one."""
        if self.is_busy or position == self._checked or time.monotonic() < self._next_check:
            return
        self._next_check, self._checked = time.monotonic() + _CHECK_SECONDS, position
        if detector.wants_download(settings):
            self.is_busy, self._checked = True, None
            self.wake()

    def step(self) -> float:
        if self.is_busy:
            from lorelog.embedding import files

            files.download(files.MULTILINGUAL, self.paths.models)
            self.is_busy = False
        return float("inf")

    def recover(self, error: Exception) -> float:
        failure_log.log_failure(failure_log.VECTORS, error)
        self._next_check, self.is_busy = time.monotonic() + RETRY_SECONDS, False
        return 0

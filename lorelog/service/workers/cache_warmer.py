"""The worker that warms the caches and trims the heap between prompts."""

from collections.abc import Callable

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store.live_settings import LiveSettings
from lorelog.system.heap import Heap

_POLL_SECONDS = 1.0
_YIELD_SECONDS = 0.0005  # A lock that is taken again at once would never go to one that waits.


class CacheWarmer(BackgroundWorker):
    def __init__(self, paths: Paths, settings: LiveSettings, prepare: Callable[[], bool]) -> None:
        super().__init__("cache", paths, settings)
        self._prepare, self._heap = prepare, Heap()

    def step(self) -> float:
        if self._prepare():
            return _YIELD_SECONDS
        self._heap.trim_after_work()
        return _POLL_SECONDS

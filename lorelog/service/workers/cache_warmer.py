"""The worker that readies the service between prompts, so that no prompt pays for that."""

from collections.abc import Callable

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store.live_settings import LiveSettings
from lorelog.system.heap import Heap

_LOOK_SECONDS = 1.0
_ROOM_FOR_A_HOOK = 0.0005  # A lock that is taken again at once would never go to one that waits.


class CacheWarmer(BackgroundWorker):
    def __init__(self, paths: Paths, settings: LiveSettings, prepare: Callable[[], bool]) -> None:
        super().__init__("cache", paths, settings)
        self._prepare, self._heap = prepare, Heap()

    def step(self) -> float:
        if self._prepare():
            return _ROOM_FOR_A_HOOK
        self._heap.trim_after_work()
        return _LOOK_SECONDS

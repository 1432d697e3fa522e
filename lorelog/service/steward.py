"""The worker that readies the service between prompts, so that no prompt pays for that."""

from lorelog.config.paths import Paths
from lorelog.service.desk import Desk
from lorelog.service.heap import Heap
from lorelog.service.live_settings import LiveSettings
from lorelog.service.supervision import Supervised

_LOOK_SECONDS = 1.0
_ROOM_FOR_A_HOOK = 0.0005  # A lock that is taken again at once would never go to one that waits.


class Steward(Supervised):
    def __init__(self, paths: Paths, settings: LiveSettings, desk: Desk) -> None:
        super().__init__("steward", paths, settings)
        self._desk, self._heap = desk, Heap()

    def step(self) -> float:
        if self._desk.prepare():
            return _ROOM_FOR_A_HOOK
        self._heap.trim_after_work()
        return _LOOK_SECONDS

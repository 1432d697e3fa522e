"""The worker that consolidates the memories once a day."""

from lorelog import tracing
from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store
from lorelog.store.live_settings import LiveSettings

_POLL_SECONDS = 3600.0


class ConsolidationWorker(BackgroundWorker):
    FIRST_DELAY_SECONDS = 120.0

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("tidy", paths, settings)

    def step(self) -> float:
        from lorelog.memory.consolidation import daily

        with Store(self.paths, self.settings.valid()) as store, tracing.span("job.tidy"):
            daily.consolidate_if_due(store)
        return _POLL_SECONDS

"""The worker that keeps memory tidy."""

from lorelog import tracing
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings
from lorelog.service.supervision import Supervised
from lorelog.store import Store

_LOOK_SECONDS = 3600.0


class Tidier(Supervised):
    FIRST_LOOK_SECONDS = 120.0

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("tidy", paths, settings)

    def step(self) -> float:
        from lorelog.memory.consolidation import daily

        with Store(self.paths, self.settings.valid()) as store, tracing.span("job.tidy"):
            daily.tidy_if_due(store)
        return _LOOK_SECONDS

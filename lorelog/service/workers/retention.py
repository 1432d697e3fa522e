"""The worker that removes the text of old captures, as the retention settings ask."""

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings

_POLL_SECONDS = 3600.0
_REST = 4.0  # It works a fifth of the time, so that most hooks never meet it.


class RetentionWorker(BackgroundWorker):
    FIRST_DELAY_SECONDS = 60.0

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(failure_log.RETENTION, paths, settings)
        self._reporter = failure_log.Reporter(paths, failure_log.RETENTION, "not yet tried")
        self.is_busy = False

    def step(self) -> float:
        retention = self.settings.read()[0].retention
        if retention.event_payload_days and self._is_wanted(retention):
            self._prune()
        return _POLL_SECONDS

    def _prune(self) -> None:
        from lorelog.retention import pruning

        self.is_busy = True
        try:
            with Store(self.paths, self.settings.valid()) as store:
                wish = store.settings.retention
                done = pruning.run(store, lambda: self._is_wanted(wish), _REST)
            self._reporter.report(None)
        except Exception as error:
            self._reporter.report(error)
            raise
        finally:
            self.is_busy = False
        if done.removed:
            failure_log.log.info(
                "retention removed %d, and held the lock for at most %d ms",
                done.removed,
                1e3 * done.longest_lock,
            )

    def _is_wanted(self, retention: object) -> bool:
        """Whether these retention settings still hold. A broken file may mean to keep more."""
        settings, problem = self.settings.read()
        return not (self.stopping.is_set() or problem) and settings.retention == retention

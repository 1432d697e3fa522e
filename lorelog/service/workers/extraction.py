"""The worker that gives sessions to a model. It loads nothing until the user has chosen one."""

import time
from contextlib import closing
from typing import TYPE_CHECKING

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.store.state import State

if TYPE_CHECKING:
    from lorelog.extract.dispatch import Dispatcher

ROUND_SECONDS = 30.0
_SECONDS_FOR_A_SLOT = 1.0


class ExtractionWorker(BackgroundWorker):
    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("extract", paths, settings)
        self._dispatcher: Dispatcher | None = None

    @property
    def is_busy(self) -> bool:
        return self._dispatcher is not None and self._dispatcher.is_busy

    def finish(self) -> None:
        if self._dispatcher:
            self._dispatcher.join()

    def step(self) -> float:
        stamp, settings = self.paths.settings_stamp(), self.settings.valid()
        if not settings.provider.is_model:
            with closing(State(self.paths)) as state:
                state.report(failure_log.EXTRACTION, None)
            return float("inf")
        from lorelog.extract import dispatch, jobs, status
        from lorelog.llm import scheduler

        self._dispatcher = self._dispatcher or dispatch.Dispatcher(self.stopping, self.wake)
        dispatcher = self._dispatcher
        if crash := dispatcher.crash:
            dispatcher.crash = None
            raise crash
        with Store(self.paths, settings) as store:
            queue = jobs.queue(store)
            dispatcher.failed.clear()
            due = [job for job in queue if job.standing == "pending"]
            wait = dispatcher.start(store, queue, due, stamp)
            status.record_lasting_problem(store, queue)
            jobs.forget_finished(store)
            scheduler.forget_old(store.state)
        if wait and wait.reason == "no_slot":
            return _SECONDS_FOR_A_SLOT
        times = [job.attempts.retry_at for job in queue if job.standing == "retrying"]
        times += [wait.until] if wait and wait.until else []
        return max(0.05, min([ROUND_SECONDS, *(at - time.time() for at in times)]))

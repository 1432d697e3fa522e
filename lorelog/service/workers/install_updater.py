"""The worker that updates lorelog's installs in agents, once per service, if the settings allow."""

import threading

from lorelog.config.paths import Paths
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import failure_log
from lorelog.store.live_settings import LiveSettings


class InstallUpdater(BackgroundWorker):
    FIRST_DELAY_SECONDS = 2.0  # By then the first hook is answered, and `doctor`'s trial is over.

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__("installs", paths, settings)
        self.daemon = False  # An update that is cut short cannot undo itself.

    def should_continue(self) -> bool:
        if not threading.main_thread().is_alive():
            self.stopping.set()
        return super().should_continue()

    def step(self) -> float:
        settings, problem = self.settings.read()
        if settings.service.update_installs and not problem:
            from lorelog.agents.install_updates import update_installs

            self.stopping.set()
            for update in update_installs(self.paths, asked=False):
                outcome = f"failed: {update.error['code']}" if update.error else "is done"
                failure_log.log.info("the update of the install in %s %s", update.agent, outcome)
        return float("inf")

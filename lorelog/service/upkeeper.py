"""Updates the user's installs, once in the life of a service, when the settings allow it."""

import threading

from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings

_DELAY_SECONDS = 2.0
"""The hook that started the service is answered first, and a trial by `doctor` is over by then."""


class Upkeeper(threading.Thread):
    """It is no daemon, since a plan that is cut short cannot undo itself."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        super().__init__(name="upkeeper")
        self._paths, self._settings = paths, settings
        self._stopping = threading.Event()

    def stop(self, patience: float) -> None:
        self._stopping.set()
        self.join(patience)

    def run(self) -> None:
        while not self._stopping.wait(_DELAY_SECONDS) and threading.main_thread().is_alive():
            settings, problem = self._settings.read()
            if settings.service.update_installs and not problem:
                self._update()
                return

    def _update(self) -> None:
        try:
            from lorelog.agents.setup.upkeep import update_installs

            for update in update_installs(self._paths, asked=False):
                outcome = f"failed: {update.error['code']}" if update.error else "is done"
                faults.log.info("the update of the install in %s %s", update.agent, outcome)
        except Exception as error:  # noqa: BLE001 - the service goes on without it
            faults.log_failure("updating installs", error)

"""Updates the user's installs, once in the life of a service."""

import threading

from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings

_DELAY_SECONDS = 2.0
"""The hook that started the service is answered first, and a trial by `doctor` is over by then."""


def start(paths: Paths, settings: LiveSettings, stopping: threading.Event) -> threading.Thread:
    """The thread must be joined, since a plan that is cut short cannot undo itself."""
    thread = threading.Thread(target=_run, args=(paths, settings, stopping), name="upkeeper")
    thread.start()
    return thread


def _run(paths: Paths, settings: LiveSettings, stopping: threading.Event) -> None:
    if stopping.wait(_DELAY_SECONDS):
        return
    current, problem = settings.read()
    if problem or not current.service.update_installs:
        return
    try:
        from lorelog.agents.setup.upkeep import update_installs

        for update in update_installs(paths, in_projects=False):
            outcome = f"failed: {update.error['code']}" if update.error else "is done"
            faults.log.info("the update of the install in %s %s", update.agent, outcome)
    except Exception as error:  # noqa: BLE001 - the service goes on without it
        faults.log_failure("updating installs", error)

"""The service's HTTP port. It is a bare socket, without aiohttp, until someone connects."""

import select
import socket
import threading
from contextlib import suppress

from lorelog import faults
from lorelog.config.paths import Paths
from lorelog.service import local_token
from lorelog.service.live_settings import LiveSettings
from lorelog.service.syncer import Syncer
from lorelog.service.vectoriser import Vectoriser


class WebListener(threading.Thread):
    """If the port cannot be had, `problem` says why, and the rest of the service goes on."""

    def __init__(
        self, paths: Paths, settings: LiveSettings, syncer: Syncer, vectoriser: Vectoriser
    ) -> None:
        super().__init__(name="web", daemon=True)
        self.paths, self.settings = paths, settings
        self.syncer, self.vectoriser = syncer, vectoriser
        self.url: str | None = None
        self.problem: str | None = None
        self.last_request = 0.0
        """On the monotonic clock."""
        self._stopped, self._stopper = socket.socketpair()
        self._socket = self._bind(settings.read()[0].local_listen)

    def run(self) -> None:
        if self._socket is None:
            return
        with self._socket, self._stopped:
            if self._stopped in select.select([self._socket, self._stopped], [], [])[0]:
                return
            try:
                from lorelog.service import site

                site.serve(self, self._socket, until_readable=self._stopped)
            except Exception as error:  # noqa: BLE001 - hooks do not depend on it
                faults.log_failure("the HTTP listener", error)

    def stop(self, patience: float) -> None:
        self._stopper.close()
        self.join(patience)

    def _bind(self, address: str) -> socket.socket | None:
        if address == "off":
            self.problem = "`local_listen` is off."
            return None
        host, _, port = address.replace("localhost", "127.0.0.1").rpartition(":")
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        try:
            listener = socket.create_server((host.strip("[]"), int(port)), family=family)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
            self.problem = f"The service cannot listen on {address}: {cause.rstrip('.')}."
            faults.log.warning("%s", self.problem)
            return None
        with suppress(OSError):  # On a full disk every request is refused, and recall still works.
            local_token.ensure(self.paths)
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        return listener

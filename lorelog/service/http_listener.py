"""Listens on the service's HTTP port, and loads aiohttp only when someone connects."""

import select
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lorelog.service import local_token
from lorelog.service.http_context import HttpContext
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store import failure_log

MountPages = Callable[[Any, HttpContext], None]
"""Adds the browser's pages to an aiohttp application."""


class HttpListener(BackgroundWorker):
    """The thread that serves HTTP. If it cannot bind, `problem` says why, and the rest runs on."""

    def __init__(self, context: HttpContext, mount_pages: MountPages) -> None:
        super().__init__("web", context.paths, context.settings)
        self._context, self._mount_pages = context, mount_pages
        self.problem: str | None = None
        self._stopped, self._stopper = socket.socketpair()
        self._socket = self._bind(self.settings.read()[0].local_listen)

    def step(self) -> float:
        port, stopped = self._socket, self._stopped
        if port and stopped not in select.select([port, stopped], [], [])[0]:
            from lorelog.service import http_routes

            http_routes.serve(self._context, self._mount_pages, port.dup(), until_readable=stopped)
        return float("inf")

    def stop(self, patience: float) -> None:
        self._stopper.close()
        super().stop(patience)

    def finish(self) -> None:
        for each in filter(None, (self._socket, self._stopped)):
            each.close()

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
            failure_log.log.warning("%s", self.problem)
            return None
        with suppress(OSError):  # On a full disk every request is refused, and recall still works.
            local_token.ensure(self.paths)
        self._context.url = f"http://{host}:{listener.getsockname()[1]}"
        return listener

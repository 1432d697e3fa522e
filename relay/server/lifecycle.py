"""Starts and stops a relay, in the caller's event loop or in a thread of its own."""

import asyncio
import errno
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from ssl import SSLContext
from typing import Self

from aiohttp import web
from yarl import URL

from ledger.errors import LorelogError
from relay.address import is_loopback, origin, pinned_origin, relay_url
from relay.server import catch_up_mode
from relay.server.certificates import CertificateFiles
from relay.server.database import opened
from relay.server.limits import ConnectionLimit, ResourceLimit, within_descriptor_limit
from relay.server.logs import http_log, log
from relay.server.long_polls import Waiters
from relay.server.metrics import Metrics
from relay.server.options import Quota, RelayOptions, require_privacy
from relay.server.routes import Routes
from relay.server.tokens import issue_token

STOP_SECONDS = 5.0
SILENT_SECONDS = 75
"""How long an idle connection is kept open."""


class Endpoint:
    """Where a relay listens, and the origins by which it knows itself."""

    def __init__(self, options: RelayOptions, tls: CertificateFiles | None, port: int) -> None:
        self.port = port
        self.url = origin("https" if tls else "http", options.host, port)
        self.public_origin = options.public_origin and relay_url(options.public_origin)
        self.metrics_url: str | None = None
        self.set_quota: Callable[[Quota], None]
        """Changes the quota, from any thread. It holds from the next connection or request."""
        self._tls = tls

    @property
    def pin(self) -> bytes | None:
        return self._tls.current.pin if self._tls else None

    def is_mine(self, signed_for: str) -> bool:
        """Whether a request was signed for this relay.

        The `Host` header is no evidence, since another relay could replay a request along with it.
        """
        if signed_for == self.public_origin or (self.pin and signed_for == pinned_origin(self.pin)):
            return True
        try:
            host = URL(signed_for).raw_host or ""
        except ValueError:
            return False
        if self._tls:
            return self._tls.current.covers(host) and signed_for == origin("https", host, self.port)
        return is_loopback(host) and signed_for == origin("http", host, self.port)


@asynccontextmanager
async def serving(options: RelayOptions) -> AsyncIterator[Endpoint]:
    """Serve during the block. On leaving it, long polls are answered and writes finish."""
    require_privacy(options)
    tls = CertificateFiles(*options.tls) if options.tls else None
    metrics, waiters, connections = Metrics(options.quota, tls), Waiters(), ResourceLimit()
    metrics.connections.set_function(lambda: connections.taken)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(
            ConnectionLimit(
                _listen(options.host, options.port), connections, metrics.refused_connections.inc
            )
        )
        scraped = stack.enter_context(_listen(*options.metrics)) if options.metrics else None
        endpoint = Endpoint(options, tls, listener.getsockname()[1])
        database = await stack.enter_async_context(opened(options.database))
        if options.catch_up:
            await catch_up_mode.begin_catch_up(database, options.clock())
        if await catch_up_mode.catching_up_since(database) is not None:
            log.warning("catching up: nothing new is taken until `lorelog relay catch-up off`")
        await database.listen(waiters)
        if scraped:
            await _serve(stack, metrics.application(database), scraped, None)
            endpoint.metrics_url = f"{origin('http', *scraped.getsockname()[:2])}/metrics"
        routes = Routes(database, waiters, metrics, options, endpoint.is_mine)

        def set_quota(quota: Quota) -> None:
            each = None if options.trusted_proxy else quota.connections_per_address
            connections.limit(within_descriptor_limit(quota.connections), each)
            routes.set_quota(quota)
            metrics.quota = quota

        set_quota(options.quota)
        endpoint.set_quota = set_quota
        await _serve(stack, routes.application(), listener, tls.context if tls else None)
        stack.callback(waiters.release)
        yield endpoint


async def _serve(
    stack: AsyncExitStack, app: web.Application, listener: socket.socket, tls: SSLContext | None
) -> None:
    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        shutdown_timeout=STOP_SECONDS,
        keepalive_timeout=SILENT_SECONDS,
        auto_decompress=False,
        access_log=None,
        logger=http_log,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()


class BackgroundRelay:
    """A relay that runs in a thread. The constructor returns once it listens, or raises."""

    def __init__(self, options: RelayOptions) -> None:
        self.options = options
        self._stopping: Future[None] = Future()
        started: Future[Endpoint] = Future()
        self._thread = threading.Thread(target=self._run, args=[started], name="relay", daemon=True)
        self._thread.start()
        endpoint = started.result()
        self.port, self.url, self.pin = endpoint.port, endpoint.url, endpoint.pin
        self.metrics_url, self.set_quota = endpoint.metrics_url, endpoint.set_quota

    def issue_token(self, seconds: float = 600) -> bytes:
        return issue_token(self.options.database, self.options.clock() + seconds)

    def stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self, started: Future[Endpoint]) -> None:
        async def serve() -> None:
            async with serving(self.options) as endpoint:
                started.set_result(endpoint)
                await asyncio.wrap_future(self._stopping)

        try:
            asyncio.run(serve())
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    both = host == "::" and socket.has_dualstack_ipv6()
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
        code = getattr(error, "errno", None)
        causes = {errno.EADDRINUSE: "the port is taken", errno.EACCES: "the port is privileged"}
        cause = causes.get(code or 0, "it is not an address of this machine")
        message = f"Cannot listen on {host}, port {port}: {cause}."
        raise LorelogError("cannot_listen", message, "Choose another address.") from error

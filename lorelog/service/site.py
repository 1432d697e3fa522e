"""What the service answers over HTTP. Each part of the site is a table of routes."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ledger.errors import LorelogError, explained
from lorelog import faults
from lorelog.capture.protocols import requests
from lorelog.service import local_token
from lorelog.service.web import WebListener
from lorelog.store import Store
from lorelog.ui import app as ui
from relay.address import is_loopback

LISTENER = web.AppKey("listener", WebListener)

_STATUSES = {
    "invalid_request": 400,
    "unauthorized": 401,
    "wrong_host": 403,
    "too_large": 413,
    "internal": 500,
}

api = web.RouteTableDef()


def serve(listener: WebListener, port: socket.socket, until_readable: socket.socket) -> None:
    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(6, "site"))
        app = web.Application(middlewares=[_guard], client_max_size=requests.LARGEST_REQUEST + 1)
        app[LISTENER] = listener
        app.add_routes(api)
        ui.mount(app, listener)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2.0)
        await runner.setup()
        try:
            await web.SockSite(runner, port).start()
            until_readable.setblocking(False)
            await loop.sock_recv(until_readable, 1)
        finally:
            await runner.cleanup()

    asyncio.run(run())


@api.post("/v1/capture/protocol")
async def capture_protocol(request: web.Request) -> web.Response:
    listener = request.app[LISTENER]
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not local_token.accepts(listener.paths, token):
        hint = "`lorelog capture endpoint` names the file that holds it."
        raise LorelogError("unauthorized", "The bearer token is missing or wrong.", hint)
    listener.last_request = time.monotonic()
    if (request.content_length or 0) > requests.LARGEST_REQUEST:
        raise requests.too_large()
    body = await request.read()

    def take() -> object:
        with Store(listener.paths, listener.settings.valid()) as store:
            return requests.take_request(store, body, directory=None)

    return _json(await asyncio.to_thread(take))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web page can point its own name at loopback, so only loopback's names are served."""
    try:
        if not _names_loopback(request):
            raise LorelogError("wrong_host", "The Host header does not name loopback.")
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return _failure(requests.too_large())
    except web.HTTPError as error:
        failure = LorelogError(error.reason.lower().replace(" ", "_"), f"{error.reason}.")
        return _json({"error": failure.as_json()}, error.status)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:  # noqa: BLE001 - the caller is told, and can send it again
        if not isinstance(error, LorelogError):
            faults.log_failure("an HTTP request", error)
        return _failure(explained(error))


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False


def _failure(error: LorelogError) -> web.Response:
    """Any other error is a passing state of the store or its settings."""
    response = _json({"error": error.as_json()}, _STATUSES.get(error.code, 503))
    if response.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, content_type="application/json"
    )

"""Serves HTTP for the service: the capture endpoint, and the check of every request's host."""

import asyncio
import hmac
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ledger.errors import LorelogError, explained
from lorelog.app import protocol_capture
from lorelog.service import local_token
from lorelog.service.http_context import HttpContext
from lorelog.store import Store, failure_log
from relay.address import is_loopback

SERVICE = web.AppKey("service", HttpContext)

_STATUSES = {
    "invalid_request": 400,
    "unauthorized": 401,
    "wrong_host": 403,
    "too_large": 413,
    "internal": 500,
}

api = web.RouteTableDef()


def serve(
    service: HttpContext,
    mount_pages: Callable[[web.Application, HttpContext], None],
    port: socket.socket,
    until_readable: socket.socket,
) -> None:
    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(6, "http"))
        app = web.Application(
            middlewares=[_guard], client_max_size=protocol_capture.LARGEST_REQUEST + 1
        )
        app[SERVICE] = service
        app.add_routes(api)
        mount_pages(app, service)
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
    service = request.app[SERVICE]
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not _is_local_token(service, token):
        hint = "`lorelog capture endpoint` names the file that holds it."
        raise LorelogError("unauthorized", "The bearer token is missing or wrong.", hint)
    service.last_request = time.monotonic()
    if (request.content_length or 0) > protocol_capture.LARGEST_REQUEST:
        raise protocol_capture.too_large()
    body = await request.read()

    def take() -> object:
        with Store(service.paths, service.settings.valid()) as store:
            return protocol_capture.take_request(store, body, directory=None)

    return _json(await asyncio.to_thread(take))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse other hosts than loopback, which stops DNS rebinding, and turn errors into JSON."""
    try:
        if not _names_loopback(request):
            raise LorelogError("wrong_host", "The Host header does not name loopback.")
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return _failure(protocol_capture.too_large())
    except web.HTTPError as error:
        failure = LorelogError(error.reason.lower().replace(" ", "_"), f"{error.reason}.")
        return _json({"error": failure.as_json()}, error.status)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:  # noqa: BLE001 - the caller is told, and can send it again
        if not isinstance(error, LorelogError):
            failure_log.log_failure("an HTTP request", error)
        return _failure(explained(error))


def _is_local_token(service: HttpContext, offered: str) -> bool:
    """Check a bearer token. The file is read each time, so a replaced token fails at once."""
    token = local_token.read(service.paths)
    return bool(token) and hmac.compare_digest(token, offered.strip().encode(errors="replace"))


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False


def _failure(error: LorelogError) -> web.Response:
    """An error as a JSON response. Unlisted codes are passing faults of the store, so get 503."""
    response = _json({"error": error.as_json()}, _STATUSES.get(error.code, 503))
    if response.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, content_type="application/json"
    )

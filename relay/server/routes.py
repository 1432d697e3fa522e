"""The relay's HTTP routes. Each parses a request, calls `Pools` and encodes the answer."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from identity.refusals import Refusal, UpgradeNeeded
from ledger.errors import UNDECODABLE
from relay import wire
from relay.authentication import SCHEME, authenticate
from relay.errors import (
    CatchingUp,
    Conflict,
    DatabaseDown,
    ErrorReply,
    NotFound,
    RateLimited,
    RelayError,
    Unauthenticated,
    UnknownPool,
    failure,
    to_detail,
)
from relay.server import catch_up_mode
from relay.server.driver import Driver
from relay.server.limits import (
    RETRY_SECONDS,
    RateLimit,
    ResourceLimit,
    caller_key,
    within_descriptor_limit,
)
from relay.server.logs import log, log_failure
from relay.server.long_polls import Waiters
from relay.server.metrics import Metrics
from relay.server.options import Quota, RelayOptions
from relay.server.pools import Pools

T = TypeVar("T")

BODY_SECONDS = 180
MOST_UPLOADING_BYTES = 64 << 20
"""The most bytes that one caller may be uploading at once."""

_WAITED = web.RequestKey("waited", bool)
_ROUTINE = (Conflict, NotFound, UnknownPool, RateLimited, CatchingUp, DatabaseDown)
"""The errors that are logged only for debugging. An outage is logged once, where it is noticed."""
_POOL = "/v1/pools/{pool:[0-9a-f]{64}}"


class Routes:
    def __init__(
        self,
        database: Driver,
        waiters: Waiters,
        metrics: Metrics,
        options: RelayOptions,
        is_mine: Callable[[str], bool],
    ) -> None:
        self._database = database
        self._metrics = metrics
        self._options = options
        self._is_mine = is_mine
        self._pools = Pools(database, waiters, metrics, options)
        self._rate = RateLimit(options.quota.requests_per_minute)
        self._requests, self._polls = ResourceLimit(), ResourceLimit()
        self._uploads = ResourceLimit(None, MOST_UPLOADING_BYTES)
        self.set_quota(options.quota)
        metrics.polls.set_function(lambda: self._polls.taken)

    def set_quota(self, quota: Quota) -> None:
        self._pools.quota = quota
        self._rate.per_minute = quota.requests_per_minute
        # Behind a proxy, a caller's connections can be counted only as requests under way.
        self._requests.limit(None, quota.connections_per_address)
        self._polls.limit(
            _most_polls(quota.connections), _most_polls(quota.connections_per_address)
        )

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=wire.MOST_BODY_BYTES)
        app.add_routes(
            [
                web.get("/healthz", self.health),
                web.get("/v1/hello", self.hello),
                web.post("/v1/enrol", self._signed(self.enrol)),
                web.post("/v1/pools", self._signed(self.create)),
                web.post(_POOL + "/enrol", self._signed(self.enrol_member)),
                web.get(_POOL + "/entries", self._signed(self.read)),
                web.post(_POOL + "/entries", self._signed(self.append)),
                web.post(_POOL + "/turn", self._signed(self.turn)),
                web.delete(_POOL + "/turn", self._signed(self.give_up_turn)),
                web.get(_POOL + "/missing", self._signed(self.missing)),
                web.get(_POOL + "/payloads/{seq:[0-9]{1,18}}", self._signed(self.payload)),
                web.put(_POOL + "/payloads/{seq:[0-9]{1,18}}", self._signed(self.refill)),
            ]
        )
        return app

    async def health(self, request: web.Request) -> web.Response:
        await catch_up_mode.catching_up_since(self._database)
        if fault := await self._database.fault():
            log.error("%s", fault)
            raise failure("relay_unavailable")
        return _json({"ok": True})

    async def hello(self, request: web.Request) -> web.Response:
        catch_up = await catch_up_mode.catching_up_since(self._database) is not None
        now = int(self._options.clock())
        return _json(wire.Hello([wire.VERSION], now, wire.Limits(), catch_up))

    async def enrol(self, key: bytes, request: web.Request) -> wire.PoolHead:
        return await self._pools.enrol(key, await _message(request, wire.Enrol))

    async def enrol_member(self, key: bytes, request: web.Request) -> wire.PoolHead:
        message = await _message(request, wire.Append)
        return await self._pools.enrol_member(key, _pool(request), message)

    async def create(self, key: bytes, request: web.Request) -> wire.PoolHead:
        return await self._pools.create(key, await _message(request, wire.CreatePool))

    async def append(self, key: bytes, request: web.Request) -> wire.PoolHead:
        return await self._pools.append(key, _pool(request), await _message(request, wire.Append))

    async def turn(self, key: bytes, request: web.Request) -> bool:
        with self._waiting(request):
            return await self._pools.await_turn(key, _pool(request))

    async def give_up_turn(self, key: bytes, request: web.Request) -> bool:
        await self._pools.give_up_turn(key, _pool(request))
        return True

    async def read(self, key: bytes, request: web.Request) -> wire.Page:
        seq = _after(request)
        hash = _query(request, "hash", "[0-9a-f]{64}", wire.START.hash.hex() if seq < 0 else "")
        wait = float(_query(request, "wait", r"[0-9]{1,9}(\.[0-9]{1,9})?", "0"))
        after, wait = wire.PoolHead(seq, bytes.fromhex(hash)), min(wait, wire.MOST_WAIT_SECONDS)
        with self._waiting(request) if wait else nullcontext():
            return await self._pools.read(key, _pool(request), after, wait)

    async def missing(self, key: bytes, request: web.Request) -> wire.Missing:
        return await self._pools.missing(key, _pool(request), _after(request))

    async def payload(self, key: bytes, request: web.Request) -> bytes:
        return await self._pools.payload(key, _pool(request), int(request.match_info["seq"]))

    async def refill(self, key: bytes, request: web.Request) -> bool:
        payload = await _message(request, bytes)
        if len(payload) > wire.MOST_PAYLOAD_BYTES:
            raise failure("too_large")
        await self._pools.refill(key, _pool(request), int(request.match_info["seq"]), payload)
        return True

    def _signed(self, answer: Callable[[bytes, web.Request], Awaitable[object]]) -> Handler:
        """Make a handler that authenticates a request first, and passes its key to `answer`."""

        async def handle(request: web.Request) -> web.Response:
            header = request.headers.get("Authorization", "")
            key = authenticate(header, self._options.clock(), self._is_mine)
            body = msgspec.msgpack.encode(await answer(key, request))
            return web.Response(body=body, content_type=wire.MSGPACK)

        return handle

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        route, code, start = _route_name(request), "ok", time.monotonic()
        caller = self._caller(request)
        try:
            self._rate.take(caller)
            with self._requests.holding(caller), self._uploads.holding(caller, _size(request)):
                response = await handler(request)
        except Exception as caught:  # noqa: BLE001
            error = _explain(caught)
            if error is None:
                log_failure(route, caught)
                error = failure("relay_unavailable")
            code, response = error.code, _refusal(error)
            (log.debug if isinstance(error, _ROUTINE) else log.info)("%s: %s", route, code)
        self._metrics.answered(
            route, code, None if _WAITED in request else time.monotonic() - start
        )
        response.headers["Cache-Control"] = "no-store"
        return response

    def _waiting(self, request: web.Request) -> AbstractContextManager[None]:
        request[_WAITED] = True
        return self._polls.holding(self._caller(request))

    def _caller(self, request: web.Request) -> bytes:
        text = request.remote or ""
        if self._options.trusted_proxy:
            # Only the last hop was written by the proxy. The others are the caller's word.
            hops = ",".join(request.headers.getall("X-Forwarded-For", [text]))
            text = hops.rpartition(",")[2].strip()
        return caller_key(text)


def _most_polls(connections: int) -> int:
    """The most long polls at once, which leaves a tenth of the connections to writers."""
    return max(1, within_descriptor_limit(connections) * 9 // 10)


def _size(request: web.Request) -> int:
    """The most bytes of memory that the request's body may take."""
    if not request.body_exists:
        return 0
    return min(request.content_length or wire.MOST_BODY_BYTES, wire.MOST_BODY_BYTES)


def _explain(error: Exception) -> RelayError | None:
    match error:
        case RelayError():
            return error
        case Refusal():
            return failure("relay_outdated" if isinstance(error, UpgradeNeeded) else error.code)
        case web.HTTPNotFound() | web.HTTPMethodNotAllowed():
            return failure("unknown_route")
    return None


def _route_name(request: web.Request) -> str:
    """Name a request's route for logs by its pattern, since the path is the caller's text."""
    resource = request.match_info.route.resource
    return f"{request.method} {resource.canonical}" if resource else "?"


def _pool(request: web.Request) -> bytes:
    return bytes.fromhex(request.match_info["pool"])


def _after(request: web.Request) -> int:
    return int(_query(request, "after", "-1|[0-9]{1,18}", "-1"))


def _query(request: web.Request, name: str, pattern: str, default: str) -> str:
    text = request.query.get(name, default)
    if not re.fullmatch(pattern, text):
        raise failure("malformed_request")
    return text


async def _message(request: web.Request, kind: type[T]) -> T:
    if (request.content_length or 0) > wire.MOST_BODY_BYTES:
        raise failure("too_large")
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return msgspec.msgpack.decode(await request.read(), type=kind)
    except web.HTTPRequestEntityTooLarge:
        raise failure("too_large") from None
    except (*UNDECODABLE, OSError, web.RequestPayloadError):
        raise failure("malformed_request") from None


def _json(message: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(message)
    return web.Response(body=body, status=status, content_type="application/json")


def _refusal(error: RelayError) -> web.Response:
    response = _json(ErrorReply(to_detail(error)), error.status)
    if isinstance(error, RateLimited):
        response.headers["Retry-After"] = str(error.retry_after)
        response.force_close()  # Or it would go on holding one of the connections.
    elif error.status == 503:
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    elif isinstance(error, Unauthenticated):
        response.headers["WWW-Authenticate"] = SCHEME
    return response

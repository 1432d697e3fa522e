"""Serves a relay's Prometheus metrics. A label never holds anything that a caller sent."""

import asyncio
from collections.abc import Sequence

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from identity.entries import SignedEntry
from ledger.errors import LorelogError
from relay.server import catch_up_mode
from relay.server.driver import Driver
from relay.wire import size_of

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_DATABASE_SECONDS = 2
"""The database's timeout, since a scrape must be answered even when the database is silent."""


class Metrics:
    """The Prometheus counters and gauges of one relay process."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "lorelog_requests", "Requests answered.", ["route", "code"], registry=registry
        )
        self._seconds = Histogram(
            "lorelog_request_seconds",
            "Time to answer, long polls aside.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._entries = Counter("lorelog_entries", "Entries stored.", ["kind"], registry=registry)
        self._bytes = Counter("lorelog_entry_bytes", "Their size.", ["kind"], registry=registry)
        self.refused_connections = Counter(
            "lorelog_refused_connections", "Connections over a limit.", registry=registry
        )
        self.connections = Gauge("lorelog_connections", "Open connections.", registry=registry)
        self.polls = Gauge("lorelog_long_polls", "Requests that wait.", registry=registry)
        self._database_up = Gauge("lorelog_database_up", "1 if it is usable.", registry=registry)
        self._catch_up = Gauge("lorelog_catch_up", "1 in catch-up mode.", registry=registry)

    def answered(self, route: str, code: str, seconds: float | None) -> None:
        self._requests.labels(route, code).inc()
        if seconds is not None:
            self._seconds.labels(route).observe(seconds)

    def stored(self, entries: Sequence[SignedEntry], *, is_refill: bool) -> None:
        kind = "refill" if is_refill else "new"
        self._entries.labels(kind).inc(len(entries))
        self._bytes.labels(kind).inc(sum(map(size_of, entries)))

    def application(self, database: Driver) -> web.Application:
        async def scrape(request: web.Request) -> web.Response:
            await self._check_database(database)
            encode, kind = choose_encoder(request.headers.get("Accept", ""))
            return web.Response(body=encode(self._registry), headers={"Content-Type": kind})

        app = web.Application()
        app.add_routes([web.get("/metrics", scrape)])
        return app

    async def _check_database(self, database: Driver) -> None:
        try:
            async with asyncio.timeout(_DATABASE_SECONDS):
                self._catch_up.set(await catch_up_mode.catching_up_since(database) is not None)
            self._database_up.set(await database.fault() is None)
        except (LorelogError, TimeoutError):
            self._database_up.set(0)

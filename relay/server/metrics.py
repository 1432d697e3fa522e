"""Serves a relay's Prometheus metrics. A label never holds anything that a caller sent."""

import asyncio
from collections.abc import Sequence
from functools import partial

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from identity.entries import SignedEntry
from ledger.errors import LorelogError
from relay.server.certificates import CertificateFiles
from relay.server.driver import Driver
from relay.server.options import Quota
from relay.server.usage import usage_of
from relay.wire import size_of

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_DATABASE_SECONDS = 2
"""The database's timeout, since a scrape must be answered even when the database is silent."""
_USAGE = (
    ("accounts", "lorelog_accounts", "Accounts."),
    ("bytes", "lorelog_stored_bytes", "What all accounts store."),
    ("nearly_full", "lorelog_nearly_full_accounts", "Accounts near or at their quota of bytes."),
    ("highest_quota_use", "lorelog_highest_quota_use_ratio", "The fullest account's share."),
    ("missing", "lorelog_missing_payloads", "Payloads that wait to be refilled."),
)
"""Each field of `Usage` that has a gauge, with the gauge's name and help."""


class Metrics:
    """The Prometheus counters and gauges of one relay process."""

    def __init__(self, quota: Quota, tls: CertificateFiles | None) -> None:
        self.quota = quota
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        self._requests = counter("lorelog_requests", "Requests answered.", ["route", "code"])
        self._seconds = Histogram(
            "lorelog_request_seconds",
            "Time to answer, long polls aside.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._entries = counter("lorelog_entries", "Entries stored.", ["kind"])
        self._bytes = counter("lorelog_entry_bytes", "Their size.", ["kind"])
        self.refused_connections = counter(
            "lorelog_refused_connections", "Connections over a limit."
        )
        self.connections = gauge("lorelog_connections", "Open connections.")
        self.polls = gauge("lorelog_long_polls", "Requests that wait.")
        self._database_up = gauge("lorelog_database_up", "1 if it is usable.")
        self._catch_up = gauge("lorelog_catch_up", "1 in catch-up mode.")
        self._usage = {field: gauge(name, meaning) for field, name, meaning in _USAGE}
        if tls:
            meaning = "When the certificate that is served expires."
            expiry = gauge("lorelog_certificate_expiry_timestamp_seconds", meaning)
            expiry.set_function(lambda: tls.newest().expires.timestamp())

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
                usage = await usage_of(database, self.quota)
            self._catch_up.set(usage.catch_up_since is not None)
            for field, gauge in self._usage.items():
                gauge.set(getattr(usage, field))
            self._database_up.set(await database.fault() is None)
        except (LorelogError, TimeoutError):
            self._database_up.set(0)

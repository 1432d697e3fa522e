"""Checks a relay from its host: its addresses, its certificates and its database."""

import asyncio
import shutil
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from yarl import URL

from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.health.check import Check
from lorelog.sync import served_relay
from lorelog.sync.hosted_relay import quota_of
from lorelog.sync.served_relay import ServedRelay
from lorelog.text.amounts import counted, size
from relay.address import origin
from relay.client.connection import Connection
from relay.server.database import opened
from relay.server.location import Location, locate
from relay.server.usage import NEARLY_FULL, Usage, usage_of

LEAST_FREE_BYTES = 250_000_000

_NOTICE = timedelta(days=14)
_HANDSHAKE_SECONDS = 5
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class RelayStatus(msgspec.Struct, kw_only=True):
    url: str
    public_origin: str | None
    running: bool = False
    """Whether it answers its health check."""
    certificate_expires: datetime | None = None
    """The earlier of the relay's own certificate and the one at its public origin."""
    database: str | None = None
    usage: Usage | None = None
    checks: list[Check] = []


def relay_status(
    paths: Paths, settings: Settings, relay: ServedRelay, database: Location | None = None
) -> RelayStatus:
    """Examine a relay without changing its database. Whatever is wrong becomes a check."""
    status = RelayStatus(url=relay.url, public_origin=relay.public_origin)
    status.checks += _own_address(status, relay, paths)
    if status.running and relay.public_origin:
        status.checks += _public_origin(status, relay.public_origin)
    try:
        database = database or (
            locate(relay.database)
            if relay.database
            else served_relay.configured_database(paths, settings)
        )
        status.database = str(database)
        status.usage = asyncio.run(_usage(database, settings))
    except (LorelogError, OSError) as failure:
        error, summary = explained(failure), "its database cannot be read"
        status.checks.append(Check("relay", "fail", summary, error.hint, error.message))
    else:
        status.checks += _contents(status.usage, database)
    return status


def _own_address(status: RelayStatus, relay: ServedRelay, paths: Paths) -> Iterator[Check]:
    listening = URL(relay.url)
    host = listening.raw_host or ""
    url = origin(listening.scheme, _LOOPBACK.get(host, host), listening.port)
    certificate = _certificate_at(url)
    # The certificate is for the name that devices use, and nothing secret is sent.
    error = asyncio.run(_health(url, certificate.fingerprint(SHA256()) if certificate else None))
    status.running = error is None
    if error is None:
        yield Check("relay", "ok", "running", detail=relay.url)
    elif error.code == "relay_down":
        fix = _how_to_start(paths)
        yield Check("relay", "warn" if relay.stopped else "fail", "not running", fix, error.message)
    else:
        yield Check("relay", "fail", "running, but not healthy", "See its log.", error.message)
    if certificate:
        yield _expiry(status, "its certificate", certificate)


def _how_to_start(paths: Paths) -> str:
    if paths.hosting.exists():
        return "It runs inside the service, which `lorelog serve local` starts."
    if paths.served_relay.exists():
        return f"Start it. If this machine no longer runs a relay, delete {paths.served_relay}."
    return "Start it with `lorelog serve remote`, or give the --data-dir that it runs with."


def _public_origin(status: RelayStatus, url: str) -> Iterator[Check]:
    if error := asyncio.run(_health(url, None)):
        # Only a warning, since some networks do not let a host reach its own public address.
        summary = "its public origin does not answer from here"
        yield Check("relay", "warn", summary, error.hint, error.message)
    else:
        yield Check("relay", "ok", "its public origin answers", detail=url)
    if certificate := _certificate_at(url):
        yield _expiry(status, "the certificate of its public origin", certificate)


async def _health(url: str, pin: bytes | None) -> LorelogError | None:
    try:
        connection = Connection(url, pin, {})
        try:
            await connection.ask("GET", "/healthz", dict[str, bool])
        finally:
            await connection.close()
    except LorelogError as error:
        return error
    return None


def _certificate_at(url: str) -> x509.Certificate | None:
    """The certificate that an address shows, trusted or not. The health check explains None."""
    if (parts := URL(url)).scheme != "https":
        return None
    address = (parts.raw_host or "", parts.port or 443)
    try:
        pem = ssl.get_server_certificate(address, timeout=_HANDSHAKE_SECONDS)
    except OSError:
        return None
    return x509.load_pem_x509_certificate(pem.encode())


def _expiry(status: RelayStatus, name: str, certificate: x509.Certificate) -> Check:
    end = certificate.not_valid_after_utc
    status.certificate_expires = min(end, status.certificate_expires or end)
    left, when = end - datetime.now(UTC), f"{end:%Y-%m-%d %H:%M} UTC"
    if left <= timedelta(0):
        return Check("relay", "fail", f"{name} expired on {when}", "Renew it.")
    # A certificate that lasts only days is renewed on time with a third of its life left.
    if left < min(_NOTICE, (end - certificate.not_valid_before_utc) / 6):
        return Check("relay", "warn", f"{name} expires on {when}", "Renew it.")
    return Check("relay", "ok", f"{name} is valid until {when}")


async def _usage(database: Location, settings: Settings) -> Usage:
    async with opened(database, read_only=True) as driver:
        return await usage_of(driver, quota_of(settings))


def _contents(usage: Usage, database: Location) -> Iterator[Check]:
    held = f"{counted(usage.accounts, 'account')} and {counted(usage.pools, 'pool')}"
    yield Check("relay", "ok", f"{held}, with {size(usage.bytes)}", detail=str(database))
    if since := usage.catch_up_since:
        summary = f"catching up since {since:%Y-%m-%d %H:%M} UTC, so it takes nothing new"
        fix = "Once devices have synced, run `lorelog relay catch-up off`."
        yield Check("relay", "warn", summary, fix)
    if usage.nearly_full:
        summary = f"{counted(usage.nearly_full, 'account')} at {NEARLY_FULL:.0%} of quota or more"
        fix = "`lorelog relay accounts` shows which, and `lorelog relay accounts quota` gives more."
        yield Check("relay", "warn", summary, fix)
    if isinstance(database, Path) and (free := shutil.disk_usage(database).free) < LEAST_FREE_BYTES:
        yield Check("relay", "warn", f"its disk has {size(free)} left", "Free some space.")

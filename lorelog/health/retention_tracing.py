"""`doctor`'s checks of retention and tracing. Each is silent while it is off."""

import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.health.check import Check
from lorelog.store import Store, failure_log

_CONNECT_SECONDS = 1.0


def check_retention(paths: Paths, settings: Settings) -> Iterator[Check]:
    if not (days := settings.retention.event_payload_days):
        return
    with Store(paths, settings) as store:
        codes = [p.code for p in store.state.problems() if p.work == failure_log.RETENTION]
    if codes:
        fix = "`lorelog sweep` shows the cause. Mend that, and run it again."
        yield Check("retention", "fail", f"the last pass failed: {codes[0]}", fix)
    else:
        yield Check("retention", "ok", f"{days:,} days after distilling")


def check_tracing(_: Paths, settings: Settings) -> Iterator[Check]:
    if not settings.tracing.enabled:
        return
    from lorelog.tracing.recording import require_extra

    require_extra()
    url = urlsplit(settings.tracing.endpoint)
    address = (url.hostname, url.port or (443 if url.scheme == "https" else 80))
    try:
        socket.create_connection(address, _CONNECT_SECONDS).close()
    except (OSError, UnicodeError):
        fix = "Start the collector, or change `tracing.endpoint`."
        yield Check("tracing", "warn", "no collector listens, so spans are lost", fix, url.geturl())
    else:
        yield Check("tracing", "ok", "on, and a collector listens", detail=url.geturl())

"""`doctor`'s checks of retention and tracing. Each is silent while it is off."""

import os
import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

from ledger.errors import LorelogError
from lorelog import faults
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.health.check import Check
from lorelog.store import Store

_CONNECT_SECONDS = 1.0


def check_retention(paths: Paths) -> Iterator[Check]:
    settings = _settings(paths)
    if not (days := settings.retention.event_payload_days):
        return
    with Store(paths, settings) as store:
        codes = [p.code for p in store.state.problems() if p.work == faults.RETENTION]
    if codes:
        fix = "`lorelog sweep` shows the cause. Mend that, and run it again."
        yield Check("retention", "fail", f"the last pass failed: {codes[0]}", fix)
    else:
        yield Check("retention", "ok", f"{days:,} days after distilling")


def check_tracing(paths: Paths) -> Iterator[Check]:
    if not (settings := _settings(paths).tracing).enabled:
        return
    from lorelog.tracing.recording import require_extra

    require_extra()
    url = urlsplit(settings.endpoint)
    address = (url.hostname, url.port or (443 if url.scheme == "https" else 80))
    try:
        socket.create_connection(address, _CONNECT_SECONDS).close()
    except (OSError, UnicodeError):
        fix = "Start the collector, or change `tracing.endpoint`."
        yield Check("tracing", "warn", "no collector listens, so spans are lost", fix, url.geturl())
    else:
        yield Check("tracing", "ok", "on, and a collector listens", detail=url.geturl())


def _settings(paths: Paths) -> Settings:
    try:
        return load(paths.config_file, os.environ)
    except (LorelogError, OSError):
        return Settings()  # The check of the settings reports it.

"""`lorelog serve remote`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click
from msgspec.structs import replace

from ledger.errors import explained
from lorelog.cli.invocation import FILE, Command, Invocation, flag
from lorelog.cli.output import announce, fields
from lorelog.cli.relay_database import database_of, database_option
from lorelog.system import signals
from lorelog.system.sockets import allow_many_connections

if TYPE_CHECKING:
    from lorelog.config.settings import Settings
    from lorelog.store.live_settings import LiveSettings
    from relay.server.location import Location
    from relay.server.options import RelayOptions

_SETTINGS_POLL_SECONDS = 0.25


class RemoteOptions(NamedTuple):
    listen: str | None
    database: str | None
    tls_cert: Path | None
    tls_key: Path | None
    metrics: str | None
    catch_up: bool


@click.command(cls=Command)
@click.option("--listen", metavar="HOST:PORT", help="Port 0 picks one. [`remote_listen`]")
@database_option
@click.option("--tls-cert", type=FILE, help="A PEM certificate chain; read again when it changes.")
@click.option("--tls-key", type=FILE, help="Its PEM key.")
@click.option(
    "--metrics", metavar="HOST:PORT", help="Serve Prometheus there. [`remote_metrics_listen`]"
)
@flag("--catch-up", help="After a restore: take only what was lost, until `relay catch-up off`.")
def remote(cli: Invocation, given: RemoteOptions) -> None:
    """Run a relay in the foreground. It stores only what it cannot read.

    Example: lorelog serve remote --listen 0.0.0.0:7792 --tls-cert chain.pem --tls-key key.pem
    """
    import asyncio
    import logging

    from lorelog.config.reloading import RELAY_START
    from lorelog.store.live_settings import LiveSettings
    from relay.server.limits import shrink_tls_buffers

    overriding = {
        "remote_listen": given.listen,
        "remote_database_file": given.database,
        "remote_metrics_listen": given.metrics,
    }
    start_keys = [key for key in RELAY_START if not overriding.get(key)]
    live = LiveSettings(cli.paths.config_file, start_keys, "Restart the relay.")
    cli.settings = live.valid()
    options = options_for(cli.settings, database_of(cli, given.database), given)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    allow_many_connections()
    shrink_tls_buffers()
    asyncio.run(_serve(cli, options, live, is_database_named=bool(given.database)))


def options_for(settings: "Settings", database: "Location", given: RemoteOptions) -> "RelayOptions":
    from lorelog.sync.hosted_relay import quota_of
    from relay.address import listen_address
    from relay.server.options import RelayOptions

    if bool(given.tls_cert) != bool(given.tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    metrics = given.metrics or settings.remote_metrics_listen
    return RelayOptions(
        database,
        *listen_address(given.listen or settings.remote_listen),
        tls=(given.tls_cert, given.tls_key) if given.tls_cert and given.tls_key else None,
        trusted_proxy=settings.remote_trusted_proxy,
        public_origin=settings.remote_public_origin or None,
        quota=quota_of(settings),
        metrics=listen_address(metrics) if metrics else None,
        catch_up=given.catch_up,
    )


async def _serve(
    cli: Invocation, options: "RelayOptions", live: "LiveSettings", *, is_database_named: bool
) -> None:
    import asyncio
    import signal

    from lorelog.sync.hosted_relay import quota_of
    from lorelog.sync.served_relay import ServedRelay, record, recorded
    from relay.server.lifecycle import serving

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    loop.add_signal_handler(signals.RELOAD, live.force_reload)
    named = ""
    if is_database_named:
        location = options.database
        named = str(location) if isinstance(location, Path) else location.without_password
    async with serving(options) as endpoint:
        served = ServedRelay(endpoint.url, endpoint.public_origin, named)
        try:
            record(cli.paths, served)
        except OSError as error:
            announce(
                f"`status` and `doctor` will not know of this relay. {explained(error).message}"
            )
        result = {
            "url": endpoint.url,
            "public_origin": endpoint.public_origin,
            "pin": endpoint.pin.hex() if endpoint.pin else None,
            "database": options.database,
            "metrics": endpoint.metrics_url,
        }
        labels = ("Listening on", "Public origin", "Pin", "Database", "Metrics")
        cli.emit(result, lambda _: fields(*zip(labels, result.values(), strict=True)))
        while not stop.is_set():
            settings, _ = await asyncio.to_thread(live.read)
            endpoint.set_quota(quota_of(settings))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _SETTINGS_POLL_SECONDS)
        with suppress(OSError):
            if recorded(cli.paths) == served:  # Another relay may have started since.
                record(cli.paths, replace(served, stopped=True))

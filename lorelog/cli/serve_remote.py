"""`lorelog serve remote`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from lorelog.cli.invocation import FILE, Invocation, invoked
from lorelog.cli.output import fields
from lorelog.cli.relay_database import database_of, database_option

if TYPE_CHECKING:
    from lorelog.config.settings import Settings
    from relay.server.location import Location
    from relay.server.options import Options


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Port 0 picks one. [`remote_listen`]")
@database_option
@click.option("--tls-cert", type=FILE, help="A PEM certificate chain; read again when it changes.")
@click.option("--tls-key", type=FILE, help="Its PEM key.")
@click.option(
    "--metrics", metavar="HOST:PORT", help="Serve Prometheus there. [`remote_metrics_listen`]"
)
@click.option(
    "--catch-up",
    is_flag=True,
    help="After a restore: take only what was lost, until `relay catch-up off`.",
)
@invoked
def remote(
    cli: Invocation,
    listen: str | None,
    database: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    metrics: str | None,
    catch_up: bool,
) -> None:
    """Run a relay in the foreground. It stores only what it cannot read.

    Example: lorelog serve remote --listen 0.0.0.0:7792 --tls-cert chain.pem --tls-key key.pem
    """
    import asyncio
    import logging

    from relay.server.crowding import shrink_tls_buffers
    from relay.server.logs import log

    location = database_of(cli, database)
    options = options_for(cli.settings, location, listen, tls_cert, tls_key, metrics, catch_up)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(cli.settings.log_level.upper())
    _allow_many_connections()
    shrink_tls_buffers()
    asyncio.run(_serve(cli, options))


def options_for(
    settings: "Settings",
    database: "Location",
    listen: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    metrics: str | None = None,
    catch_up: bool = False,
) -> "Options":
    from relay.address import listen_address
    from relay.server.options import Options, Quota

    if bool(tls_cert) != bool(tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    metrics = metrics or settings.remote_metrics_listen
    return Options(
        database,
        *listen_address(listen or settings.remote_listen),
        tls=(tls_cert, tls_key) if tls_cert and tls_key else None,
        trusted_proxy=settings.remote_trusted_proxy,
        public_origin=settings.remote_public_origin or None,
        quota=Quota(**asdict(settings.relay_quota)),
        metrics=listen_address(metrics) if metrics else None,
        catch_up=catch_up,
    )


async def _serve(cli: Invocation, options: "Options") -> None:
    import asyncio
    import signal

    from relay.server.running import serving

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    async with serving(options) as endpoint:
        result = {
            "url": endpoint.url,
            "public_origin": endpoint.public_origin,
            "pin": endpoint.pin.hex() if endpoint.pin else None,
            "database": options.database,
            "metrics": endpoint.metrics_url,
        }
        labels = ("Listening on", "Public origin", "Pin", "Database", "Metrics")
        cli.emit(result, lambda _: fields(list(zip(labels, result.values(), strict=True))))
        await stop.wait()


def _allow_many_connections() -> None:
    """Each waiting device holds a descriptor, and a shell starts with as few as 256."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))

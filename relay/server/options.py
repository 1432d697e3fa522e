"""Defines a relay's options and quotas, and refuses options that would expose requests."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from relay.address import is_loopback
from relay.server.location import Location


class Quota(msgspec.Struct, frozen=True):
    account_bytes: int = 1 << 30
    account_pools: int = 50
    requests_per_minute: int = 6000
    """The rate limit for one address."""
    connections: int = 10_000
    connections_per_address: int = 2_500
    account_members: int = 50
    """The accounts that members of one account's teams, and of theirs, get without a token."""


class RelayOptions(msgspec.Struct, frozen=True):
    database: Location
    host: str = "127.0.0.1"
    port: int = 0
    tls: tuple[Path, Path] | None = None
    """The certificate file and the key file."""
    trusted_proxy: bool = False
    public_origin: str | None = None
    quota: Quota = Quota()
    clock: Callable[[], float] = time.time
    metrics: tuple[str, int] | None = None
    """The host and port at which Prometheus is served."""
    catch_up: bool = False
    """Whether to switch catch-up mode on before listening. False leaves it as it is."""


def require_privacy(options: RelayOptions) -> None:
    if options.trusted_proxy and not options.public_origin:
        raise LorelogError(
            "invalid_config",
            "Behind a proxy, the relay must be told the address that devices use.",
            "Set `remote_public_origin`, such as https://relay.example.com.",
        )
    if not (options.tls or options.trusted_proxy or is_loopback(options.host)):
        raise LorelogError(
            "tls_required",
            f"Plain HTTP on {options.host} would expose devices' requests to the network.",
            "Give --tls-cert and --tls-key, or set `remote_trusted_proxy` behind a TLS proxy.",
        )

"""How a relay is set up."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec


class Quota(msgspec.Struct, frozen=True):
    account_bytes: int = 1 << 30
    account_pools: int = 50
    requests_per_minute: int = 6000
    """From one address."""


class Options(msgspec.Struct, frozen=True):
    database: Path
    host: str = "127.0.0.1"
    port: int = 0
    tls: tuple[Path, Path] | None = None
    """The certificate file and the key file."""
    trusted_proxy: bool = False
    public_origin: str | None = None
    quota: Quota = Quota()
    clock: Callable[[], float] = time.time

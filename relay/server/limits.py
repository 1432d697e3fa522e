"""Limits the requests, connections and other resources of one caller, and of all together."""

import asyncio.sslproto
import ipaddress
import math
import resource
import socket
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from relay.errors import RateLimited

RETRY_SECONDS = 5
MOST_CALLERS = 50_000
_SPARE_DESCRIPTORS = 64
_TLS_RECORD_BYTES = 16 << 10


class RateLimit:
    """A token bucket for each caller, which holds a minute's worth. Idle callers are forgotten."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, caller: Hashable) -> None:
        now, per_second = self._clock(), self.per_minute / 60
        left, then = self._buckets.pop(caller, (self.per_minute, now))
        left = min(self.per_minute, left + (now - then) * per_second)
        self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MOST_CALLERS:
            self._buckets.popitem(last=False)
        if left < 1:
            raise RateLimited(math.ceil((1 - left) / per_second))


class ResourceLimit:
    """Counts a resource's use, up to `most` in all and `most_each` per caller. None is no limit."""

    def __init__(self, most: int | None = None, most_each: int | None = None) -> None:
        self.taken = 0
        self._by_caller: Counter[Hashable] = Counter()
        self.limit(most, most_each)

    def limit(self, most: int | None, most_each: int | None) -> None:
        """Set new limits. What is already held beyond them stays held."""
        self._most, self._most_each = most, most_each

    def take(self, caller: Hashable, amount: int = 1) -> bool:
        limits = ((self.taken, self._most), (self._by_caller[caller], self._most_each))
        if any(most is not None and held + amount > most for held, most in limits):
            return False
        self.taken += amount
        self._by_caller[caller] += amount
        return True

    def release(self, caller: Hashable, amount: int = 1) -> None:
        self.taken -= amount
        self._by_caller[caller] -= amount
        if not self._by_caller[caller]:
            del self._by_caller[caller]

    @contextmanager
    def holding(self, caller: Hashable, amount: int = 1) -> Iterator[None]:
        if not self.take(caller, amount):
            raise RateLimited(RETRY_SECONDS)
        try:
            yield
        finally:
            self.release(caller, amount)


def caller_key(address: str) -> bytes:
    """The key under which an IP address is limited: itself, or for IPv6 one customer's /64."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return b""
    return (getattr(parsed, "ipv4_mapped", None) or parsed).packed[:8]


def within_descriptor_limit(connections: int) -> int:
    """Cap a number of connections so that file descriptors remain for the database."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if descriptors == resource.RLIM_INFINITY:
        return connections
    return min(connections, max(descriptors - _SPARE_DESCRIPTORS, descriptors // 2))


def shrink_tls_buffers() -> None:
    """Cut asyncio's buffer for each TLS connection from 256 KiB to one record, process-wide."""
    setattr(asyncio.sslproto.SSLProtocol, "max_size", _TLS_RECORD_BYTES)  # noqa: B010


class ConnectionLimit(socket.socket):
    """A listening socket that closes connections over the limit, before any TLS handshake."""

    def __init__(
        self, listener: socket.socket, connections: ResourceLimit, on_refusal: Callable[[], None]
    ) -> None:
        super().__init__(fileno=listener.detach())
        self._connections = connections
        self._on_refusal = on_refusal

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        caller = caller_key(address[0])
        if not self._connections.take(caller):
            self._on_refusal()
            accepted.close()
            raise BlockingIOError  # To the event loop, nobody was there.
        return _Counted(accepted, partial(self._connections.release, caller)), address


class _Counted(socket.socket):
    def __init__(self, accepted: socket.socket, on_close: Callable[[], None]) -> None:
        super().__init__(fileno=accepted.detach())
        self._on_close = on_close

    def close(self) -> None:
        if self.fileno() >= 0:
            self._on_close()
        super().close()

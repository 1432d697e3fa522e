"""How much of a relay one caller, and all of them, may hold at once."""

import asyncio.sslproto
import ipaddress
import resource
import socket
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from relay.errors import RateLimited

RETRY_SECONDS = 5
_SPARE_DESCRIPTORS = 64
_TLS_RECORD_BYTES = 16 << 10


class Share:
    """Something of which there is `most` in all, and `most_each` for a caller. None is no limit."""

    def __init__(self, most: int | None = None, most_each: int | None = None) -> None:
        self.taken = 0
        self._by_caller: Counter[Hashable] = Counter()
        self.limit(most, most_each)

    def limit(self, most: int | None, most_each: int | None) -> None:
        """What is held beyond a lower limit stays held."""
        self._most, self._most_each = most, most_each

    def take(self, caller: Hashable, amount: int = 1) -> bool:
        limits = ((self.taken, self._most), (self._by_caller[caller], self._most_each))
        if any(most is not None and held + amount > most for held, most in limits):
            return False
        self.taken += amount
        self._by_caller[caller] += amount
        return True

    def give_back(self, caller: Hashable, amount: int = 1) -> None:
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
            self.give_back(caller, amount)


def caller_at(address: str) -> bytes:
    """The address; for IPv6 its /64, which is what one customer commonly holds."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return b""
    return (getattr(parsed, "ipv4_mapped", None) or parsed).packed[:8]


def affordable(connections: int) -> int:
    """A process that runs out of descriptors can no longer open its database either."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if descriptors == resource.RLIM_INFINITY:
        return connections
    return min(connections, max(descriptors - _SPARE_DESCRIPTORS, descriptors // 2))


def shrink_tls_buffers() -> None:
    """asyncio keeps 256 KiB for each TLS connection, and has no setting for it. One record will do.

    It holds for the whole process.
    """
    setattr(asyncio.sslproto.SSLProtocol, "max_size", _TLS_RECORD_BYTES)  # noqa: B010


class ConnectionLimit(socket.socket):
    """A listening socket that hangs up on those who are too many, before any TLS handshake."""

    def __init__(
        self, listener: socket.socket, connections: Share, on_refusal: Callable[[], None]
    ) -> None:
        super().__init__(fileno=listener.detach())
        self._connections = connections
        self._on_refusal = on_refusal

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        caller = caller_at(address[0])
        if not self._connections.take(caller):
            self._on_refusal()
            accepted.close()
            raise BlockingIOError  # To the event loop, nobody was there.
        return _Counted(accepted, partial(self._connections.give_back, caller)), address


class _Counted(socket.socket):
    def __init__(self, accepted: socket.socket, on_close: Callable[[], None]) -> None:
        super().__init__(fileno=accepted.detach())
        self._on_close = on_close

    def close(self) -> None:
        if self.fileno() >= 0:
            self._on_close()
        super().close()

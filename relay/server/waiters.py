"""The long polls that wait for a pool to grow."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Waiters:
    """For the event loop's thread only."""

    def __init__(self) -> None:
        self._by_pool: dict[bytes, set[asyncio.Event]] = {}
        self._released = False

    @contextmanager
    def watching(self, pool: bytes) -> Iterator[asyncio.Event]:
        """Enter before reading the head, so that no append falls between reading and waiting."""
        event = asyncio.Event()
        if self._released:
            event.set()
        events = self._by_pool.setdefault(pool, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._by_pool[pool]

    def wake(self, pool: bytes) -> None:
        for event in self._by_pool.get(pool, ()):
            event.set()

    def release(self) -> None:
        """Wake everyone, and let nobody wait again."""
        self._released = True
        for pool in self._by_pool:
            self.wake(pool)

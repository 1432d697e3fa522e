"""The long polls that wait for a pool to grow."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Waiters:
    """The requests that wait for each pool to grow. Only the event loop's thread may use it."""

    def __init__(self) -> None:
        self._by_pool: dict[bytes, set[asyncio.Event]] = {}
        self._released = False

    @contextmanager
    def watching(self, pool: bytes) -> Iterator[asyncio.Event]:
        """Yield an event that an append sets. Enter before reading the head, so none is missed."""
        event = asyncio.Event()
        events = self._by_pool.setdefault(pool, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._by_pool[pool]

    async def pause(self, event: asyncio.Event, seconds: float) -> bool:
        """Wait for `event` or the timeout. Returns False at once if out of time or stopping."""
        if self._released or seconds <= 0:
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
        event.clear()
        return True

    def wake(self, pool: bytes) -> None:
        for event in self._by_pool.get(pool, ()):
            event.set()

    def wake_all(self) -> None:
        for pool in self._by_pool:
            self.wake(pool)

    def release(self) -> None:
        """Wake everyone, and let nobody wait again."""
        self._released = True
        self.wake_all()

"""Uses PostgreSQL's LISTEN to learn of appends at any relay that shares the database."""

import asyncio
from contextlib import suppress

from relay.server.location import PostgresUrl
from relay.server.logs import log
from relay.server.long_polls import Waiters
from relay.server.postgres_connection import TIMEOUT_SECONDS, connect, explain

CHANNEL = "lorelog_pools"
RUNNING_LOCK = int.from_bytes(b"llrelay", "big")
"""The advisory lock that all running relays share, so that a restore can tell that there is one."""
PING_SECONDS = 5.0
RETRY_SECONDS = 0.5


class Listener:
    """Wakes long polls on a notification, and all of them on reconnecting, as some may be lost."""

    def __init__(self, url: PostgresUrl, waiters: Waiters) -> None:
        self.is_connected = False
        self._url = url
        self._waiters = waiters
        self._has_tried = asyncio.Event()
        self._trouble = ""

    async def start(self) -> None:
        self._task = asyncio.create_task(self._keep_listening())
        await self._has_tried.wait()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._listen()
            except Exception as error:  # noqa: BLE001
                if (trouble := explain(self._url, error).message) != self._trouble:
                    log.error("%s", trouble)
                self._trouble = trouble
            self.is_connected = False
            self._has_tried.set()
            await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self) -> None:
        connection, closed = await connect(self._url), asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: closed.set())
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await connection.execute("SELECT pg_advisory_lock_shared($1)", RUNNING_LOCK)
                await connection.add_listener(CHANNEL, self._on_notification)
            if self._trouble:
                log.info("the database is back")
            self.is_connected, self._trouble = True, ""
            self._has_tried.set()
            self._waiters.wake_all()
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(PING_SECONDS):
                        await closed.wait()
                # Fails if the connection has closed, or has died without a word.
                await connection.execute("SELECT 1", timeout=TIMEOUT_SECONDS)
        finally:
            connection.terminate()

    def _on_notification(
        self, _connection: object, _process: int, _channel: str, pool: object
    ) -> None:
        with suppress(ValueError):
            self._waiters.wake(bytes.fromhex(str(pool)))

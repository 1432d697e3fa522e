"""A relay's routes as blocking calls. Nothing that they return has been verified."""

import asyncio
import threading
import time
from collections.abc import Coroutine, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from identity.entries import SignedEntry
from identity.keys import Signer
from ledger.errors import LorelogError
from relay import wire
from relay.address import pinned_origin, relay_url
from relay.authentication import MOST_SECONDS, authorization
from relay.errors import BadReply, Forbidden, NotFound, PollCancelled, RelayError, Unauthenticated
from relay.wire import START, Hello, Page, PoolHead

T = TypeVar("T")

Timeouts = dict[str, float]
"""When each relay, by its address, last let a request time out, on the monotonic clock."""


class Transport:
    """Every failure is a `RelayError`. Requests are signed by `signer`, which may be changed.

    The connection lives in a thread of its own until `close`, so calls may come from any thread.
    """

    def __init__(
        self, url: str, signer: Signer, pin: bytes | None = None, timeouts: Timeouts | None = None
    ) -> None:
        from relay.client.connection import Connection  # Loading aiohttp takes a quarter second.

        self.url = relay_url(url)
        self.signer = signer
        if pin and not self.url.startswith("https:"):
            message = f"{self.url} is plain HTTP, so it cannot show the pinned certificate."
            raise LorelogError("tls_required", message, "Use https://.")
        self._origin = pinned_origin(pin) if pin else self.url
        self._connection = Connection(self.url, pin, {} if timeouts is None else timeouts)
        self._skew: float | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()

    def hello(self) -> Hello:
        hello = self._run(self._connection.ask("GET", "/v1/hello", Hello))
        if wire.VERSION not in hello.versions:
            message = f"The relay at {self.url} speaks another version of the protocol."
            raise BadReply("upgrade_needed", message, "Upgrade lorelog here and on the relay.")
        self._skew = hello.time - time.monotonic()
        return hello

    def now(self) -> int:
        """Seconds since 1970 on the relay's clock, by which invites expire."""
        return self.hello().time

    def enrol(
        self, token: bytes, entries: Sequence[SignedEntry], *, refill: bool = False
    ) -> PoolHead:
        """Make an account from a personal chain's first batch. Returns the relay's head.

        If the relay has the pool already, nothing is stored and the token stays unused.
        """
        message = wire.Enrol(token, list(entries), refill)
        return self._ask("POST", "/v1/enrol", PoolHead, message=message)

    def enrol_member(
        self, team: bytes, entries: Sequence[SignedEntry], *, refill: bool = False
    ) -> PoolHead:
        """Like `enrol`, with the signer's membership of a team in place of a token."""
        message = wire.Append(list(entries), refill)
        return self._ask("POST", _path(team, "enrol"), PoolHead, message=message)

    def create_pool(
        self, account: bytes, entries: Sequence[SignedEntry], *, refill: bool = False
    ) -> PoolHead:
        """Like `enrol`, for a team pool. `account` is the ID of the signer's personal pool."""
        message = wire.CreatePool(account, list(entries), refill)
        return self._ask("POST", "/v1/pools", PoolHead, message=message)

    def append(
        self, pool: bytes, entries: Sequence[SignedEntry], *, refill: bool = False
    ) -> PoolHead:
        """All of one batch or none of it; `wire.batches` cuts a longer run. See `HeadMoved`.

        `refill` says that a relay has taken these entries before. See `CatchingUp`.
        """
        message = wire.Append(list(entries), refill)
        return self._ask("POST", _path(pool, "entries"), PoolHead, message=message)

    def await_turn(self, pool: bytes) -> bool:
        """Queue to append next. True means go now. False means pull, and ask again."""
        try:
            return self._ask("POST", _path(pool, "turn"), bool, wait=wire.TURN_WAIT_SECONDS)
        except (NotFound, Forbidden):  # The relay keeps no queues, or none for this key.
            return True

    def give_up_turn(self, pool: bytes) -> None:
        """Leave the queue without appending. If this fails, the turn runs out by itself."""
        with suppress(RelayError):
            self._ask("DELETE", _path(pool, "turn"), bool)

    def entries(self, pool: bytes, after: PoolHead = START, wait: float = 0) -> Page:
        """A page, waiting up to `wait` seconds for one. See `RelayBehind` and `Diverged`."""
        wait = min(max(wait, 0), wire.MOST_WAIT_SECONDS)
        query = {"after": str(after.seq), "hash": after.hash.hex(), "wait": f"{wait:.3f}"}
        return self._ask("GET", _path(pool, "entries"), Page, query=query, wait=wait)

    def missing(self, pool: bytes, after: int = -1) -> list[int]:
        """A page of the seqs whose payloads the relay lacks and would take."""
        query = {"after": str(after)}
        return self._ask("GET", _path(pool, "missing"), wire.Missing, query=query).seqs

    def payload(self, pool: bytes, seq: int) -> bytes:
        """See `NotFound` and `Erased`."""
        return self._ask("GET", _path(pool, f"payloads/{seq}"), bytes)

    def refill(self, pool: bytes, seq: int, payload: bytes) -> None:
        self._ask("PUT", _path(pool, f"payloads/{seq}"), bool, message=payload)

    def close(self) -> None:
        """Calls under way in other threads, and any later ones, raise `PollCancelled`."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, method: str, path: str, reply: type[T], **options: Any) -> T:
        """Make a signed request, with the `options` of `Connection.ask`."""
        ask = partial(self._connection.ask, method, path, reply, **options)
        try:
            return self._run(ask(authorization=self._authorization()))
        except Unauthenticated as error:
            if error.code != "expired_request":
                raise
        # This machine has slept, or the relay's clock was set.
        self._skew = None
        return self._run(ask(authorization=self._authorization()))

    def _authorization(self) -> str:
        skew = self._skew  # Read once, since another thread may reset it.
        now = self.now() if skew is None else time.monotonic() + skew
        return authorization(self.signer, self._origin, int(now) + MOST_SECONDS // 3)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            if self._closed:
                work.close()
                raise _cancelled()
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except CancelledError:
            raise _cancelled() from None
        finally:
            future.cancel()  # After Ctrl-C, the request must not go on unseen.

    async def _finish(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._connection.close()


def _path(pool: bytes, rest: str) -> str:
    return f"/v1/pools/{pool.hex()}/{rest}"


def _cancelled() -> PollCancelled:
    return PollCancelled("cancelled", "The wait for the relay was cancelled.")

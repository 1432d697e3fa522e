"""Defines the interface of a database driver. Statements are PostgreSQL's, and suit SQLite too."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from relay.server.long_polls import Waiters

T = TypeVar("T")
Row = Sequence[Any]


class Reader(Protocol):
    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        """Run a statement and return its rows. Placeholders are `$1`, `$2` and so on.

        A list of bytes stands in `= ANY($1)`, or in `FROM unnest($1::bytea[]) AS name`.
        """


class Transaction(Reader, Protocol):
    async def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None: ...

    async def announce(self, pool: bytes, *, erased: bool) -> None:
        """On commit, wake the long polls that wait for the pool, at every relay."""


Work = Callable[[Transaction], Coroutine[Any, Any, T]]


class Driver(Reader, Protocol):
    async def write(self, work: Work[T]) -> T:
        """Run `work` in one transaction, which goes on to its end even if the caller is cancelled.

        `work` may await nothing but its transaction. Others may write at the same time, and each
        statement sees what they have committed, so it must update a row to have it to itself.
        """

    async def listen(self, waiters: Waiters) -> None:
        """Start waking `waiters` on each announcement. None is missed once this returns."""

    async def fault(self) -> str | None:
        """Describe a fault for the health check, or return None. Statements may still run."""

    async def close(self) -> None: ...

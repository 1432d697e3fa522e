"""What the store needs of a database. Statements are PostgreSQL's, and suit SQLite as well."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from relay.server.long_polls import Waiters

T = TypeVar("T")
Row = Sequence[Any]


class Reader(Protocol):
    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        """Placeholders are `$1`, `$2` and so on.

        A list of bytes stands in `= ANY($1)`, or in `FROM unnest($1::bytea[]) AS name`.
        """


class Transaction(Reader, Protocol):
    async def insert(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None: ...

    async def announce(self, pool: bytes, *, erased: bool) -> None:
        """On commit, wake those who wait for the pool, at every relay."""


Work = Callable[[Transaction], Coroutine[Any, Any, T]]


class Driver(Reader, Protocol):
    async def write(self, work: Work[T]) -> T:
        """One transaction, which runs to its end even if the caller is cancelled.

        `work` may await nothing but its transaction. Others may write at the same time, and each
        statement sees what they have committed, so it must update a row to have it to itself.
        """

    async def listen(self, waiters: Waiters) -> None:
        """From now on, no announcement is missed."""

    async def fault(self) -> str | None:
        """What is wrong, although statements may still run."""

    async def close(self) -> None: ...

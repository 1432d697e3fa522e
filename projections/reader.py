"""The part of the index that queries use, so that projections need not import the index."""

from collections.abc import Sequence
from typing import Any, Protocol

from ledger.database import Row


class IndexReader(Protocol):
    def rows(self, sql: str, parameters: Sequence[Any] = ...) -> list[Row]: ...

    def value(self, sql: str, parameters: Sequence[Any] = ...) -> Any: ...


class RefreshableIndex(IndexReader, Protocol):
    def refresh_for(self, kinds: Sequence[str]) -> None: ...

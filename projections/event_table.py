"""Declares a table of the index that has one row for each event of some kinds."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

from ledger.database import Database, Row, marks
from ledger.event import Event
from ledger.kinds import Body
from projections.reader import RefreshableIndex

B = TypeVar("B", bound=Body)


class EventTable(Generic[B]):
    """A table keyed by ledger position. The index adds an event's row, and deletes it on erasure.

    `columns` is SQL for the columns after `position`. The columns `event`, `at` and `scope` come
    from the event. Any other is the body's field of that name, unless a keyword argument gives a
    function of the body for it. An event for which `only` is false gets no row. `indexed` lists
    the columns of an SQL index.
    """

    def __init__(
        self,
        table: str,
        bodies: Sequence[type[B]],
        columns: str,
        *,
        only: Callable[[Event, B], object] = lambda event, body: True,
        indexed: str = "",
        **computed: Callable[[B], object],
    ) -> None:
        self.kinds = [body.KIND for body in bodies]
        self.schema = f"CREATE TABLE {table} (position INTEGER PRIMARY KEY, {columns})"
        if indexed:
            self.schema += f"; CREATE INDEX {table}_index ON {table} ({indexed})"
        self._table, self._bodies, self._only = table, tuple(bodies), only
        names = [column.split()[0] for column in columns.split(",")]
        self._getters = [(name, computed.get(name, attrgetter(name))) for name in names]

    def insert(self, file: Database, event: Event) -> None:
        if isinstance(body := event.body, self._bodies) and self._only(event, body):
            given = {"event": event.id, "at": event.header.at, "scope": event.header.scope}
            row = [given[name] if name in given else get(body) for name, get in self._getters]
            sql = f"INSERT INTO {self._table} VALUES (?, {marks(row)})"
            file.execute(sql, (event.position, *row))

    def delete(self, file: Database, event: Event) -> None:
        file.execute(f"DELETE FROM {self._table} WHERE position = ?", (event.position,))

    def select(
        self, index: RefreshableIndex, columns: str, where: str = "1", values: Sequence[Any] = ()
    ) -> list[Row]:
        """Return rows in ledger order, including those of events that were only just appended."""
        index.refresh_for(self.kinds)
        sql = f"SELECT {columns} FROM {self._table} WHERE {where} ORDER BY position"
        return index.rows(sql, values)

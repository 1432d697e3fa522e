"""A file of vectors under integer keys. It knows nothing of what they stand for.

Vectors take far longer to make than the index does, so they have files of their own, which
outlive a replay. A damaged file is deleted, and then reads as an empty one.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ledger import database
from ledger.database import Database, Row
from ledger.errors import DamagedDatabase

VERSION = 2

# A search reads all signs and a few vectors, so each has its own table. Rows are in the order of
# their making, since SQLite leaves pages half empty when keys come in falling order.
_SCHEMA = """
CREATE TABLE about (name TEXT, probe BLOB, background REAL, source BLOB);
CREATE TABLE vectors (serial INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE signs (serial INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER UNIQUE, signs BLOB);
CREATE TRIGGER a_vector_goes_with_its_signs AFTER DELETE ON signs
BEGIN DELETE FROM vectors WHERE serial = OLD.serial; END
"""
_LISTED = "key IN (SELECT value FROM json_each(?))"


class Space(msgspec.Struct, frozen=True):
    """Identifies the model that made some vectors. Only vectors of one space can be compared."""

    name: str
    probe: bytes
    """The vector of a fixed text, a byte to each dimension."""
    background: float
    """The cosine of two texts that have nothing in common."""

    @property
    def dimensions(self) -> int:
        return len(self.probe)


class VectorFile:
    """A file of vectors, for one thread. Writers must keep each other out; readers need not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.opened = 0
        """Grows whenever the file turns out to be another than the one read before."""
        self._database: Database | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
            self.opened += 1

    def delete(self) -> None:
        self.close()
        database.delete(self.path)

    @property
    def space(self) -> Space | None:
        rows = self._rows("SELECT name, probe, background FROM about")
        return Space(*rows[0]) if rows else None

    @property
    def database(self) -> Database | None:
        """The open file, for maintenance, or None if there is no file."""
        return self._open() if self.space else None

    @property
    def source(self) -> bytes | None:
        """What the last writer noted about the state of the texts."""
        rows = self._rows("SELECT source FROM about")
        return rows[0][0] if rows else None

    def start_afresh(self, space: Space, source: bytes) -> None:
        self.delete()
        file = Database(self.path)
        try:
            file.create(_SCHEMA, VERSION)
            row = (space.name, space.probe, space.background, source)
            file.execute("INSERT INTO about VALUES (?, ?, ?, ?)", row)
        finally:
            file.close()

    def add(self, rows: Sequence[tuple[int, bytes, bytes]], source: bytes) -> None:
        """Store rows of key, vector and signs. A key that is there already keeps what it has."""
        if (file := self._open()) is None:
            return
        try:
            with file.transaction():
                vectors, signs = [row[:2] for row in rows], [row[::2] for row in rows]
                file.execute_many("INSERT OR IGNORE INTO signs VALUES (NULL, ?, ?)", signs)
                file.execute_many(
                    "INSERT OR IGNORE INTO vectors SELECT serial, ?2 FROM signs WHERE key = ?1",
                    vectors,
                )
                file.execute("UPDATE about SET source = ?", (source,))
        except DamagedDatabase:
            self.delete()

    def drop(self, keys: Iterable[int]) -> None:
        self._rows(f"DELETE FROM signs WHERE {_LISTED}", (json.dumps([*keys]),))

    def forget(self, keys: Iterable[int]) -> bool:
        """Leave no trace of these vectors on the disk. False if a reader prevents it."""
        self.drop(keys)
        try:
            if file := self._open():
                return file.purge()
        except DamagedDatabase:
            pass
        self.delete()
        return True

    def count(self) -> int:
        return sum(count for (count,) in self._rows("SELECT count(*) FROM signs"))

    def keys_after(self, key: int) -> set[int]:
        rows = self._rows("SELECT json_group_array(key) FROM signs WHERE key > ?", (key,))
        return set(json.loads(rows[0][0])) if rows else set()

    def tally(self, through: int) -> tuple[int, int]:
        """Count the keys up to this one, and return the count with the highest of them."""
        sql = "SELECT count(*), ifnull(max(key), 0) FROM signs WHERE key <= ?"
        rows = self._rows(sql, (through,))
        return rows[0] if rows else (0, 0)

    def signs_after(self, serial: int) -> tuple[int, str, bytes] | None:
        """Return the last serial, and the comma-separated keys and joined signs added since."""
        rows = self._rows(
            """SELECT max(serial), group_concat(key), CAST(group_concat(signs, '') AS BLOB)
               FROM signs WHERE serial > ? HAVING count(*)""",
            (serial,),
        )
        return rows[0] if rows else None

    def vectors(self, keys: Collection[int]) -> dict[int, bytes]:
        sql = f"SELECT key, vector FROM signs JOIN vectors USING (serial) WHERE {_LISTED}"
        return dict(self._rows(sql, (json.dumps([*keys]),)))

    def _rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return file.execute(sql, parameters) if (file := self._open()) else []
        except DamagedDatabase:
            self.delete()
            return []

    def _open(self) -> Database | None:
        """Return the open file, or None while it is missing, half made or of another version."""
        if self._database and self._database.replaced:
            self.close()
        if self._database is None and self.path.exists():
            self._database = Database(self.path)
            self._database.limit_cache(megabytes=0.5)
            if self._database.version != VERSION:
                self.close()
        return self._database

"""One knowledge base's index: its files, their chunks, and the text index and vectors of those.

It is a projection of files and not of the ledger, so it has a folder of its own. Writers must keep
each other out; readers need not.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ledger import database
from ledger.database import Database, Row
from ledger.errors import DamagedDatabase
from projections.text_search import TextSearch
from projections.tokens import TOKENIZER, for_index
from projections.vectors import VectorFile

VERSION = 2
UNREADABLE = "unreadable"

# A text has a small key, for its vector, only once it is to be embedded.
_SCHEMA = f"""
CREATE TABLE about (json BLOB);
INSERT INTO about VALUES (x'7b7d');
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, digest BLOB, skipped TEXT
);
CREATE TABLE chunks (
    position INTEGER PRIMARY KEY, file INTEGER, line INTEGER, digest INTEGER,
    heading TEXT, text TEXT
);
CREATE INDEX chunks_by_file ON chunks (file);
CREATE INDEX chunks_by_digest ON chunks (digest);
CREATE TABLE texts (key INTEGER PRIMARY KEY AUTOINCREMENT, digest INTEGER UNIQUE);
CREATE VIRTUAL TABLE chunk_text USING fts5(heading, text, content = '', tokenize = '{TOKENIZER}');
INSERT INTO chunk_text (chunk_text, rank) VALUES ('hashsize', 4000000)
"""
_WEIGHTS = "2, 1"
_LISTED = "(SELECT value FROM json_each(?))"


class Chunk(NamedTuple):
    line: int
    heading: str
    text: str


class FileReading(NamedTuple):
    path: str
    stamp: str
    digest: bytes
    skipped: str
    """Why it has no chunks, if that was seen only on reading it."""
    chunks: list[Chunk]


class Passage(msgspec.Struct, frozen=True):
    chunk: int
    path: str
    stamp: str
    digest: bytes
    line: int
    heading: str
    text: str


class About(msgspec.Struct, frozen=True):
    masks: str = ""
    complete: bool = False
    skipped: dict[str, int] = {}
    changed_at: int = 0
    owes_a_purge: bool = False
    """Whether text that is masked now may have been stored earlier."""
    unreadable_folders: list[str] = []
    has_too_many: bool = False


class KnowledgeIndex:
    """One knowledge base's index, for one thread. It raises `DamagedDatabase` unrepaired."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "index.db"
        self._database: Database | None = None
        self.vectors = VectorFile(folder / "vectors.db")

    def close(self) -> None:
        self.vectors.close()
        if self._database:
            self._database.close()
            self._database = None

    @property
    def exists(self) -> bool:
        """Whether the index file is there, fully made and of this version."""
        if self._database and self._database.replaced:
            self.close()
        if self._database is None and self._path.exists():
            self._database = Database(self._path)
            self._database.limit_cache(megabytes=4)
        return self._database is not None and self._database.version == VERSION

    def create(self) -> None:
        if not self.exists:
            self.delete()
            self._database = Database(self._path)
            self._database.create(_SCHEMA, VERSION)
            self._database.limit_cache(megabytes=4)

    def delete(self) -> None:
        self.vectors.delete()  # First, since its keys mean nothing without the index.
        self.close()
        database.delete(self._path)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._file.execute(sql, parameters) if self._database or self.exists else []

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        return next((row[0] for row in self.rows(sql, parameters)), None)

    def about(self) -> About:
        try:
            packed = self.value("SELECT json FROM about") if self.exists else b"{}"
            return msgspec.json.decode(packed or b"", type=About)
        except msgspec.DecodeError:
            raise DamagedDatabase("damaged", f"{self._path} is damaged.") from None

    def set_about(self, about: About) -> None:
        self.rows("UPDATE about SET json = ?", (msgspec.json.encode(about),))

    def distrust(self, about: About) -> None:
        """Clear every file's stamp, so that each is read again, and save `about`."""
        with self._file.transaction():
            self.rows("UPDATE files SET stamp = ''")
            self.set_about(about)

    def stamps(self) -> dict[str, str]:
        """Return each file's stamp by path. A file that could not be read has `UNREADABLE`."""
        sql = "SELECT path, iif(skipped = ?1, ?1, stamp) FROM files"
        return dict(self.rows(sql, (UNREADABLE,)))

    def store(self, readings: Sequence[FileReading]) -> None:
        with self._file.transaction():
            first = (self.value("SELECT max(position) FROM chunks") or 0) + 1
            added = []
            for path, stamp, digest, skipped, chunks in readings:
                before = self.rows("SELECT id, digest FROM files WHERE path = ?", (path,))
                file = self.value(
                    """INSERT INTO files VALUES (NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                       SET stamp = ?2, digest = ?3, skipped = ?4 RETURNING id""",
                    (path, stamp, digest, skipped),
                )
                if before and before[0][1] == digest:
                    continue
                if before:
                    self._drop_chunks(file, path)
                added += [(file, path, chunk) for chunk in chunks]
            rows = [(position, *row) for position, row in enumerate(added, first)]
            self._file.execute_many(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
                ((at, file, c.line, _digest(c), c.heading, c.text) for at, file, _, c in rows),
            )
            self._file.execute_many(
                "INSERT INTO chunk_text (rowid, heading, text) VALUES (?, ?, ?)",
                ((at, *_indexed(path, c.heading, c.text)) for at, _, path, c in rows),
            )

    def remove(self, paths: Collection[str]) -> None:
        if paths:
            with self._file.transaction():
                for path in paths:
                    file = self.value("DELETE FROM files WHERE path = ? RETURNING id", (path,))
                    self._drop_chunks(file, path)

    def purge(self) -> bool:
        """Leave no trace of removed chunks on the disk. False if a reader prevents it."""
        if not self.exists:
            return False
        self.rows("INSERT INTO chunk_text (chunk_text) VALUES ('optimize')")
        self._drop_unused_keys()
        return self.vectors.forget(self.vectors.keys_after(0) - self._keys()) and self._file.purge()

    def whole_files(self) -> Iterator[tuple[str, str]]:
        """Yield each file's path, and its text as it is stored."""
        for id, path in self.rows("SELECT id, path FROM files") if self.exists else ():
            texts = self.rows("SELECT text FROM chunks WHERE file = ? ORDER BY position", (id,))
            yield path, "".join(text for (text,) in texts)

    def text_search(self) -> TextSearch:
        return TextSearch(
            index=self,
            table="chunk_text",
            weights=_WEIGHTS,
            joins="CROSS JOIN chunks ON position = found",
            where="1",
            values=[],
            has_projects=False,
        )

    def passages(self, chunks: Collection[int]) -> list[Passage]:
        sql = f"""SELECT position, path, stamp, files.digest, line, heading, text
                  FROM chunks JOIN files ON id = file WHERE position IN {_LISTED}"""
        return [Passage(*row) for row in self.rows(sql, (json.dumps([*chunks]),))]

    def counts(self) -> tuple[int, int]:
        """Count the files that were indexed, and their chunks."""
        files = self.value("SELECT count(*) FROM files WHERE skipped = ''")
        return files, self.value("SELECT count(*) FROM chunks")

    def skipped(self) -> Counter[str]:
        sql = "SELECT skipped, count(*) FROM files WHERE skipped != '' GROUP BY 1"
        return Counter(dict(self.rows(sql)))

    def unreadable(self, limit: int) -> list[str]:
        sql = "SELECT path FROM files WHERE skipped = ? ORDER BY 1 LIMIT ?"
        return [path for (path,) in self.rows(sql, (UNREADABLE, limit))]

    def count_texts(self) -> int:
        """Count the distinct texts among the chunks."""
        return self.value("SELECT count(DISTINCT digest) FROM chunks") or 0

    def keys_without_vectors(self) -> list[int]:
        """Return the keys still to embed, after keying new texts and dropping unused vectors."""
        if not self.exists:
            return []
        self._drop_unused_keys()
        self.rows(
            """INSERT INTO texts (digest) SELECT DISTINCT digest FROM chunks
               WHERE digest NOT IN (SELECT digest FROM texts) ORDER BY position"""
        )
        embedded, wanted = self.vectors.keys_after(0), self._keys()
        if surplus := embedded - wanted:
            self.vectors.drop(surplus)
        return sorted(wanted - self.vectors.keys_after(0))  # Dropping deletes a damaged file.

    def texts_of(self, keys: Collection[int]) -> dict[int, str]:
        """Return the text to embed for each key."""
        sql = f"""SELECT key, heading || char(10) || text FROM texts JOIN chunks USING (digest)
                  WHERE key IN {_LISTED} GROUP BY key"""
        return dict(self.rows(sql, (json.dumps([*keys]),)))

    def listed_keys(self) -> str | None:
        sql = "SELECT group_concat(key) FROM texts WHERE digest IN (SELECT digest FROM chunks)"
        listed: str | None = self.value(sql)
        return listed

    def keys_of(self, chunks: Collection[int]) -> list[int]:
        sql = f"SELECT key FROM chunks JOIN texts USING (digest) WHERE position IN {_LISTED}"
        return [key for (key,) in self.rows(sql, (json.dumps([*chunks]),))]

    def chunks_with(self, keys: Collection[int]) -> list[Row]:
        """Return the position and key of each chunk that has one of these keys."""
        sql = f"SELECT position, key FROM texts JOIN chunks USING (digest) WHERE key IN {_LISTED}"
        return self.rows(sql, (json.dumps([*keys]),))

    @property
    def _file(self) -> Database:
        if self._database is None:
            raise DamagedDatabase("damaged", f"{self._path} has gone.")
        return self._database

    def _drop_chunks(self, file: int, path: str) -> None:
        sql = "DELETE FROM chunks WHERE file = ? RETURNING position, heading, text"
        self._file.execute_many(
            "INSERT INTO chunk_text (chunk_text, rowid, heading, text) VALUES ('delete', ?, ?, ?)",
            [(at, *_indexed(path, heading, text)) for at, heading, text in self.rows(sql, (file,))],
        )

    def _drop_unused_keys(self) -> None:
        self.rows("DELETE FROM texts WHERE digest NOT IN (SELECT digest FROM chunks)")

    def _keys(self) -> set[int]:
        return {key for (key,) in self.rows("SELECT key FROM texts")}


def _indexed(path: str, heading: str, text: str) -> tuple[str, str]:
    """Return a chunk's heading and text for the text index. The file's name joins the heading."""
    return for_index(f"{path.rpartition('/')[2].partition('.')[0]} {heading}"), for_index(text)


def _digest(chunk: Chunk) -> int:
    content = f"{chunk.heading}\n{chunk.text}".encode()
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)

"""The append-only table of events."""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ledger.database import Database, Row, marks, pages
from ledger.errors import DamagedDatabase, LorelogError, StorageError
from ledger.event import DEVICE, Draft, Event, Header, Signed, body_of, decode_header, event_id
from ledger.files import FileLock
from ledger.kinds import Body, Erased
from ledger.labels import digest
from ledger.schema import APPLICATION_ID, FORMAT, SCHEMA

if TYPE_CHECKING:
    from ledger.signing import LedgerKey

FIRST_LINK = bytes(32)

_PAGE = 500
LARGEST_COMPRESSED = 64 << 20
_COMPRESS_FROM = 1024

_EVENT = "SELECT position, id, header, compressed, body, origin NOTNULL FROM events"


class Head(msgspec.Struct, frozen=True):
    """A position and its link, which together name one history."""

    position: int = 0
    link: bytes = FIRST_LINK


class SignedDraft(msgspec.Struct, frozen=True, gc=False):
    """An event that lacks only its place in a ledger."""

    id: bytes
    header: Header
    body: Body | None
    columns: Row


class Ledger:
    """The ledger file. An `append` or `erase` that has returned survives a crash or power cut."""

    def __init__(self, path: Path, lock: FileLock, key_file: Path) -> None:
        """Open or create the ledger. Writers queue on `lock`, as SQLite's waiting starves some."""
        self.lock = lock
        self.database = Database(path, durable=True)
        self._key_file = key_file
        self._key: LedgerKey | None = None
        try:
            if self.database.version == 0:
                with lock:
                    if not self.database.value("SELECT count(*) FROM sqlite_schema"):
                        self.database.create(SCHEMA, FORMAT)
            check_format(self.database)
        except LorelogError:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    def sign(self, drafts: Sequence[Draft]) -> list[SignedDraft]:
        """Sign the drafts. An event does not know its position, so this needs no lock."""
        sign = self._signer()
        return [_signed_draft(*sign(draft), draft.body) for draft in drafts]

    def append(self, drafts: Sequence[Draft]) -> list[Event]:
        """Commit the drafts together, leaving out those whose source key is taken."""
        return self.append_signed(self.sign(drafts))

    def append_signed(self, signed: Sequence[SignedDraft]) -> list[Event]:
        with self.lock, self.database.transaction():
            return self._insert(self._untaken(signed), origin=None)

    def receive(self, events: Sequence[Signed], origin: bytes) -> list[Event]:
        """Add verified events from a pool, less those that are here already.

        The caller holds the lock and a transaction, which also moves the pool's head.
        """
        new = {event_id(event.header): event for event in events}
        for (id,) in self._where("SELECT id FROM events", "id", list(new)):
            del new[id]
        signed = []
        for event in new.values():
            header = decode_header(event.header)
            signed.append(_signed_draft(header, event, body_of(header, event.body)))
        return self._insert(signed, origin)

    def copy_from(self, other: "Ledger", events: Sequence[Event]) -> None:
        """Add another ledger's events as they were signed, so that they keep their IDs."""
        sql = "SELECT origin FROM events WHERE position = ?"
        with self.lock, self.database.transaction():
            for event in events:
                signed = _signed_draft(event.header, other.as_signed(event.position), event.body)
                self._insert(self._untaken([signed]), other.database.value(sql, (event.position,)))

    def note(self, drafts: Sequence[Draft]) -> list[Event]:
        """Append drafts, for a caller who already holds the lock and a transaction."""
        return self._insert(self._untaken(self.sign(drafts)), origin=None)

    def as_signed(self, position: int) -> Signed:
        sql = "SELECT header, signature, body, compressed FROM events WHERE position = ?"
        ((header, signature, body, compressed),) = self.database.execute(sql, (position,))
        return Signed(header, signature, inflate(body, compressed))

    def erased_among(self, ids: Collection[bytes]) -> set[bytes]:
        rows = self._where("SELECT id, body IS NULL FROM events", "id", ids)
        return {id for id, erased in rows if erased}

    def erased_positions(self) -> list[int]:
        rows = self.database.execute("SELECT position FROM events WHERE body IS NULL")
        return [position for (position,) in rows]

    def erase(
        self, ids: Collection[bytes], along_with: Sequence[Draft] = (), *, retention: bool = False
    ) -> list[Event]:
        """Destroy these events' bodies, in one commit with the event that says so.

        The bytes leave the disk once `database.purge()` succeeds. An erasure cannot be erased.
        """
        with self.lock, self.database.transaction():
            self.database.execute_many(
                "UPDATE events SET body = NULL WHERE id = ? AND kind != ?",
                [(id, Erased.KIND) for id in ids],
            )
            if retention:
                self._repack(ids)
            notes = (Erased(ids=tuple(page), retention=retention) for page in pages(ids, _PAGE))
            return self.note([*along_with, *map(Draft, notes)])

    def erased_outright(self, skipping: int) -> bool:
        """Whether any erasure after the first `skipping` was not made by retention."""
        sql = "SELECT position FROM events WHERE kind = ? ORDER BY 1 LIMIT 1 OFFSET ?"
        first = self.database.value(sql, (Erased.KIND, skipping))
        bodies = (event.body for event in self.read(first - 1, [Erased.KIND])) if first else ()
        return not all(isinstance(body, Erased) and body.retention for body in bodies)

    def head(self) -> Head:
        rows = self.database.execute(
            "SELECT position, link FROM events ORDER BY position DESC LIMIT 1"
        )
        return Head(*rows[0]) if rows else Head()

    def has(self, head: Head) -> bool:
        """Whether this ledger's history passes through `head`. A restored one may not."""
        link = self.database.value("SELECT link FROM events WHERE position = ?", (head.position,))
        return (link or FIRST_LINK) == head.link

    def gained_only(self, kinds: Sequence[str], since: Head) -> bool:
        sql = f"SELECT 1 FROM events WHERE position > ? AND kind NOT IN ({marks(kinds)}) LIMIT 1"
        return self.has(since) and not self.database.value(sql, (since.position, *kinds))

    def gained_any(self, kinds: Sequence[str], since: Head) -> bool:
        """Whether an event of these kinds follows `since`, or a restore has lost `since`."""
        sql = f"SELECT 1 FROM events WHERE kind IN ({marks(kinds)}) AND position > ? LIMIT 1"
        return not self.has(since) or bool(self.database.value(sql, (*kinds, since.position)))

    def count(self, kind: str) -> int:
        return int(self.database.value("SELECT count(*) FROM events WHERE kind = ?", (kind,)))

    def read(self, after: int = 0, kinds: Sequence[str] = ()) -> Iterator[Event]:
        """Yield the events past `after` in order. No read transaction stays open between pages."""
        of_kinds = f"AND kind IN ({marks(kinds)})" if kinds else ""
        sql = f"{_EVENT} WHERE position > ? {of_kinds} ORDER BY position LIMIT {_PAGE}"
        while rows := self.database.execute(sql, (after, *kinds)):
            yield from map(self._decode, rows)
            after = rows[-1][0]

    def latest(self, limit: int, kind_prefix: str = "") -> list[Event]:
        sql = f"{_EVENT} WHERE instr(kind, ?) = 1 ORDER BY position DESC LIMIT ?"
        return [self._decode(row) for row in self.database.execute(sql, (kind_prefix, limit))]

    def at(self, positions: Collection[int]) -> list[Event]:
        return [self._decode(row) for row in self._where(_EVENT, "position", positions)]

    def with_ids(self, ids: Collection[bytes]) -> list[Event]:
        return [self._decode(row) for row in self._where(_EVENT, "id", ids)]

    def with_sources(self, sources: Collection[bytes]) -> list[Event]:
        return [self._decode(row) for row in self._where(_EVENT, "source", sources)]

    def starting_with(self, hex_prefix: str, limit: int) -> list[Event]:
        bounds = [bytes.fromhex(hex_prefix.ljust(64, digit)) for digit in "0f"]
        sql = f"{_EVENT} WHERE id BETWEEN ? AND ? LIMIT ?"
        return [self._decode(row) for row in self.database.execute(sql, (*bounds, limit))]

    def taken(self, sources: Collection[bytes]) -> set[bytes]:
        return {row[0] for row in self._where("SELECT source FROM events", "source", sources)}

    def _where(self, select: str, column: str, values: Collection[object]) -> Iterator[Row]:
        for page in pages(values, _PAGE):
            yield from self.database.execute(f"{select} WHERE {column} IN ({marks(page)})", page)

    def _repack(self, ids: Collection[bytes]) -> None:
        """Take these rows out and put them back as they are, within the caller's transaction.

        A row that shrinks leaves a hole in its page, which an append-only table never fills.
        SQLite merges pages only as rows are deleted.
        """
        rows = sorted(self._where("SELECT * FROM events", "id", ids))
        with self.database.without_triggers():
            self.database.execute_many(
                "DELETE FROM events WHERE position = ?", [row[:1] for row in rows]
            )
            for row in rows:
                self.database.execute(f"INSERT INTO events VALUES ({marks(row)})", row)

    def _untaken(self, signed: Sequence[SignedDraft]) -> list[SignedDraft]:
        taken = self.taken([event.header.source for event in signed if event.header.source])
        new = []
        for event in signed:
            if (source := event.header.source) not in taken:
                new.append(event)
                if source:
                    taken.add(source)
        return new

    def _insert(self, signed: Sequence[SignedDraft], origin: bytes | None) -> list[Event]:
        if self.database.replaced:
            raise StorageError(
                "replaced", f"{self.database.path} was replaced while in use.", "Try again."
            )
        head = self.head()
        position, link = head.position, head.link
        events, rows = [], []
        for event in signed:
            position, link = position + 1, next_link(link, event.id)
            events.append(Event(position, event.id, event.header, event.body, origin is not None))
            rows.append((position, link, origin, *event.columns))
        self.database.execute_many(
            """INSERT INTO events (position, link, origin, id, kind, source, scope, header,
                                   signature, compressed, body)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            rows,
        )
        return events

    def _signer(self) -> Callable[[Draft], tuple[Header, Signed]]:
        from ledger.signing import LedgerKey  # Readers never pay for loading libsodium.

        if self._key is None or not self._key_file.exists():
            with self.lock:
                self._key = LedgerKey.load_or_create(self._key_file)
        return self._key.sign

    def _decode(self, row: Row) -> Event:
        position, id, encoded, compressed, stored, received = row
        try:
            header = decode_header(encoded)
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
            raise LorelogError(
                "damaged",
                f"The event at position {position} of {self.database.path} is damaged.",
                "Run `lorelog ledger verify`, then `lorelog ledger restore FILE` with a backup.",
            ) from error
        body: Body | None
        try:
            body = body_of(header, inflate(stored, compressed))
        except (zlib.error, TypeError):
            body = None  # One damaged body does not take the rest down; `verify` reports it.
        return Event(position, id, header, body, bool(received))


def check_format(database: Database) -> None:
    if database.value("PRAGMA application_id") != APPLICATION_ID:
        raise DamagedDatabase(
            "not_a_ledger",
            f"{database.path} is not a lorelog ledger.",
            "A ledger is `ledger.db`, or a file that `lorelog ledger backup` wrote.",
        )
    if database.version > FORMAT:
        raise LorelogError(
            "newer_format",
            f"{database.path} has ledger format {database.version}; this version reads {FORMAT}.",
            "Upgrade lorelog. The file was not changed.",
        )


def next_link(link: bytes, id: bytes) -> bytes:
    return digest(b"link", link + id)


def indexed_scope(header: Header) -> bytes | None:
    return None if header.scope == DEVICE else header.scope


def inflate(body: bytes | None, compressed: int) -> bytes | None:
    """Decompress a stored body. Raises `zlib.error` if it is damaged or grows too large."""
    if not compressed or body is None:
        return body
    inflated = (stream := zlib.decompressobj()).decompress(body, LARGEST_COMPRESSED + 1)
    if len(inflated) > LARGEST_COMPRESSED or not stream.eof:
        raise zlib.error("cut short, or too large")
    return inflated


def _signed_draft(header: Header, signed: Signed, body: Body | None) -> SignedDraft:
    id, stored = event_id(signed.header), signed.body
    compressed = stored is not None and _COMPRESS_FROM <= len(stored) <= LARGEST_COMPRESSED
    if stored and compressed:
        stored = zlib.compress(stored, 1)
    copies = (header.kind, header.source, indexed_scope(header))
    return SignedDraft(
        id, header, body, (id, *copies, signed.header, signed.signature, compressed, stored)
    )

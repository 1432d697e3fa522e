"""The append-only table of events."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ledger import blocks, rows
from ledger.blocks import SHORT_HASH
from ledger.database import Database, Row, marks, pages
from ledger.errors import DamagedDatabase, LorelogError, StorageError
from ledger.event import Draft, Event, Header, Signed, body_of, decode_header, event_id
from ledger.files import FileLock
from ledger.kinds import CAPTURES, Body, Erased
from ledger.labels import digest
from ledger.migration import migrate
from ledger.schema import APPLICATION_ID, FORMAT, SCHEMA

if TYPE_CHECKING:
    from ledger.signing import LedgerKey

FIRST_LINK = bytes(32)

_PAGE = 500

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
    signed: Signed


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
            if self.database.version < FORMAT:
                with lock:
                    if self.database.version < FORMAT:
                        migrate(self.database)
        except LorelogError:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    def sign(self, drafts: Sequence[Draft]) -> list[SignedDraft]:
        """Sign the drafts. An event does not know its position, so this needs no lock.

        Captures get no signature of their own. Those of one commit are signed together.
        """
        key, signed = self._load_key(), []
        for draft in drafts:
            header, event = key.encode(draft)
            if not blocks.can_hold(header, event):
                event = key.with_signature(event)
            signed.append(_signed_draft(header, event, draft.body))
        return signed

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
        for id in held_in(self.database, "id", new):
            del new[id]
        signed = []
        for id, event in new.items():
            header = decode_header(event.header)
            signed.append(SignedDraft(id, header, body_of(header, event.body), event))
        return self._insert(signed, origin)

    def copy_from(self, other: "Ledger", events: Sequence[Event]) -> None:
        """Add another ledger's events, other than captures, so that they keep their IDs."""
        sql = "SELECT origin FROM events WHERE position = ?"
        with self.lock, self.database.transaction():
            for event in events:
                signed = _signed_draft(event.header, other.as_signed(event.position), event.body)
                self._insert(self._untaken([signed]), other.database.value(sql, (event.position,)))

    def note(self, drafts: Sequence[Draft]) -> list[Event]:
        """Append drafts, for a caller who already holds the lock and a transaction."""
        return self._insert(self._untaken(self.sign(drafts)), origin=None)

    def as_signed(self, position: int) -> Signed:
        """Return the bytes of an event that is not a capture."""
        sql = "SELECT header, signature, body, compressed FROM events WHERE position = ?"
        ((header, signature, body, compressed),) = self.database.execute(sql, (position,))
        if not header:
            raise self._damaged(position)
        return Signed(header, signature, rows.inflate(body, compressed))

    def erased_among(self, ids: Collection[bytes]) -> set[bytes]:
        return held_in(self.database, "id", ids, "(SELECT id FROM events WHERE body IS NULL)")

    def erased_positions(self) -> list[int]:
        found = self.database.execute("SELECT position FROM events WHERE body IS NULL")
        return [position for (position,) in found]

    def erase(
        self, ids: Collection[bytes], along_with: Sequence[Draft] = (), *, retention: bool = False
    ) -> list[Event]:
        """Destroy these events' bodies, in one commit with the event that says so.

        The bytes leave the disk once `database.purge()` succeeds. An erasure cannot be erased.
        """
        with self.lock, self.database.transaction():
            select = "SELECT position, header = x'', kind FROM events"
            found = _where(self.database, select, "id", blocks.with_short(ids))
            self.database.execute_many(
                "UPDATE events SET body = NULL WHERE position = ?",
                [(position,) for position, _, kind in found if kind != Erased.KIND],
            )
            blocks.erase(self.database, [position for position, in_block, _ in found if in_block])
            notes = (Erased(ids=tuple(page), retention=retention) for page in pages(ids, _PAGE))
            return self.note([*along_with, *map(Draft, notes)])

    def erased_outright(self, skipping: int) -> bool:
        """Whether any erasure after the first `skipping` was not made by retention."""
        sql = "SELECT position FROM events WHERE kind = ? ORDER BY 1 LIMIT 1 OFFSET ?"
        first = self.database.value(sql, (Erased.KIND, skipping))
        bodies = (event.body for event in self.read(first - 1, [Erased.KIND])) if first else ()
        return not all(isinstance(body, Erased) and body.retention for body in bodies)

    def head(self) -> Head:
        return head_of(self.database)

    def has(self, head: Head) -> bool:
        """Whether this ledger's history passes through `head`. A restored one may not."""
        link = self.database.value("SELECT link FROM events WHERE position = ?", (head.position,))
        if link is None:
            return head == Head()
        return link in (head.link, head.link[:SHORT_HASH])  # A migrated capture keeps the start.

    def gained_only(self, kinds: Sequence[str], since: Head) -> bool:
        sql = f"SELECT 1 FROM events WHERE position > ? AND kind NOT IN ({marks(kinds)}) LIMIT 1"
        return self.has(since) and not self.database.value(sql, (since.position, *kinds))

    def gained_any(self, kinds: Sequence[str], since: Head) -> bool:
        """Whether an event of these kinds follows `since`, or a restore has lost `since`."""
        sql = f"SELECT 1 FROM events WHERE kind IN ({marks(kinds)}) AND position > ? LIMIT 1"
        return not self.has(since) or bool(self.database.value(sql, (*kinds, since.position)))

    def count(self, kind: str) -> int:
        return int(self.database.value("SELECT count(*) FROM events WHERE kind = ?", (kind,)))

    def read(
        self, after: int = 0, kinds: Sequence[str] = (), *, captures: bool = True
    ) -> Iterator[Event]:
        """Yield the events past `after` in order. No read transaction stays open between pages."""
        of_kinds = f"AND kind IN ({marks(kinds)})" if kinds else ""
        left_out = [] if captures else [*CAPTURES]
        sql = f"""{_EVENT} WHERE position > ? {of_kinds} AND kind NOT IN ({marks(left_out)})
                  ORDER BY position LIMIT {_PAGE}"""
        while found := self.database.execute(sql, (after, *kinds, *left_out)):
            yield from self._events(found)
            after = found[-1][0]

    def latest(self, limit: int, kind_prefix: str = "") -> list[Event]:
        sql = f"{_EVENT} WHERE instr(kind, ?) = 1 ORDER BY position DESC LIMIT ?"
        return self._events(self.database.execute(sql, (kind_prefix, limit)))

    def at(self, positions: Collection[int]) -> list[Event]:
        return self._events(_where(self.database, _EVENT, "position", positions))

    def with_ids(self, ids: Collection[bytes]) -> list[Event]:
        return self._events(_where(self.database, _EVENT, "id", blocks.with_short(ids)))

    def with_sources(self, sources: Collection[bytes]) -> list[Event]:
        return self._events(_where(self.database, _EVENT, "source", blocks.with_short(sources)))

    def starting_with(self, hex_prefix: str, limit: int) -> list[Event]:
        lowest, highest = (bytes.fromhex(hex_prefix.ljust(64, digit)) for digit in "0f")
        sql = f"{_EVENT} WHERE id BETWEEN ? AND ? LIMIT ?"
        found = self._events(self.database.execute(sql, (lowest[:SHORT_HASH], highest, limit)))
        return [event for event in found if lowest <= event.id <= highest]

    def taken(self, sources: Collection[bytes]) -> set[bytes]:
        return held_in(self.database, "source", sources)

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
        events, new_rows, in_blocks = [], [], {}
        captures = [event.id for event in signed if blocks.can_hold(event.header, event.signed)]
        for event in signed:
            position, link = position + 1, next_link(link, event.id)
            events.append(Event(position, event.id, event.header, event.body, origin is not None))
            if blocks.can_hold(event.header, event.signed):
                in_blocks[position] = event.signed
                kept = signature = b""
                if event.id == captures[-1]:
                    key = self._key or self._load_key()  # Their author's, even if its file is gone.
                    kept, signature = link, key.signature(b"captures", captures[0] + link)
                row = (kept, *rows.in_block(event.id, event.header, event.signed, signature))
            else:
                row = (link, *rows.whole(event.id, event.header, event.signed))
            new_rows.append((position, origin, *row))
        self.database.execute_many(
            f"""INSERT INTO events (position, origin, link, {rows.COLUMNS})
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            new_rows,
        )
        blocks.add(self.database, in_blocks)
        return events

    def _load_key(self) -> "LedgerKey":
        from ledger.signing import LedgerKey  # Readers never pay for loading libsodium.

        if self._key is None or not self._key_file.exists():
            with self.lock:
                self._key = LedgerKey.load_or_create(self._key_file)
        return self._key

    def _events(self, found: Sequence[Row]) -> list[Event]:
        """Decode rows of `_EVENT`. Damage to a body or a block spares the rest; `verify` tells."""
        held = {row[0] for row in found if row[2] == b"" and len(row[1]) == SHORT_HASH}
        in_blocks, events = blocks.read(self.database, held), []
        for position, id, encoded, compressed, stored, received in found:
            if position in held:
                event = in_blocks.get(position)
                if not (event and (whole_id := event_id(event.header)).startswith(id)):
                    continue
                id, encoded, compressed = whole_id, event.header, False
                stored = None if stored is None else event.body
            try:
                header = decode_header(encoded)
            except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
                raise self._damaged(position) from error
            try:
                body = body_of(header, rows.inflate(stored, compressed))
            except (zlib.error, TypeError):
                body = None
            events.append(Event(position, id, header, body, bool(received)))
        return events

    def _damaged(self, position: int) -> LorelogError:
        return LorelogError(
            "damaged",
            f"The event at position {position} of {self.database.path} is damaged.",
            "Run `lorelog ledger verify`, then `lorelog ledger restore FILE` with a backup.",
        )


def head_of(database: Database) -> Head:
    last = database.execute("SELECT position, link FROM events ORDER BY position DESC LIMIT 1")
    return Head(*last[0]) if last else Head()


def held_in(
    database: Database, column: str, hashes: Collection[bytes], among: str = "events"
) -> set[bytes]:
    """Those of the hashes that a ledger's file has in its column `id` or `source`."""
    select = f"SELECT {column} FROM {among}"
    found = {row[0] for row in _where(database, select, column, blocks.with_short(hashes))}
    return {hash for hash in hashes if hash in found or hash[:SHORT_HASH] in found}


def _where(database: Database, select: str, column: str, values: Collection[object]) -> list[Row]:
    return [
        row
        for page in pages(values, _PAGE)
        for row in database.execute(f"{select} WHERE {column} IN ({marks(page)})", page)
    ]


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


def _signed_draft(header: Header, signed: Signed, body: Body | None) -> SignedDraft:
    return SignedDraft(event_id(signed.header), header, body, signed)

"""This device's copy of a pool's chain, in the ledger's file."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec.structs import astuple, replace

from identity.entries import (
    Entry,
    RemoveDevice,
    RemoveMember,
    SignedEntry,
    decode_entry,
    entry_hash,
)
from identity.roster import EMPTY, Roster, decode_roster, encode_roster
from ledger.database import weighed_pages
from ledger.errors import StorageError
from ledger.store import Head as LedgerHead
from ledger.store import Ledger
from relay.client.withdrawals import Change, Withdrawals, withdrawn_between
from relay.wire import MOST_BATCH_BYTES, MOST_PAGE_ENTRIES, START, PoolHead, size_of

State = Literal[
    "stored",  # Its event is in the ledger.
    "locked",  # Its epoch's key has not reached this device.
    "withheld",  # The relay did not give its payload.
    "unreadable",  # Its payload is the signed one, and is no event of this pool.
    "erasing",  # Erased here, and not yet in the chain.
    "erased",
]
Duty = Literal[
    "withdraw",  # The pool's `Withdrawals`.
    "remove",  # A device to remove, and
    "expel",  # a member, with the last seq at which a join does not cancel that. Both only read.
    "erase",  # An event that is never to be stored.
    "ignore",  # An event that is not to be sent again.
    "spare",  # An event that was erased here with a withdrawn right. The pool is to keep it.
    "resend",  # An event that the relay erased, on the word of someone who had lost that right.
    "expire",  # An invite, and its expiry by this device's clock.
    "expect",  # The hash of an entry that the ledger had before it was restored.
    "tell",  # A relay that missed the pool's move.
]
"""The kinds of work that this device owes a pool."""

_UNSETTLED = "state NOT IN ('stored', 'erased')"  # Spelled as in the index, so that it is used.


class ChainLink(msgspec.Struct, gc=False):
    """A verified entry, and what became of the event that it carries, if any."""

    seq: int
    signed: SignedEntry
    event: bytes | None = None
    state: State | None = None
    epoch: int | None = None
    carrier: bytes | None = None


class Chain:
    def __init__(self, ledger: Ledger, pool: bytes) -> None:
        self.ledger, self.pool = ledger, pool
        self._file = ledger.database

    @property
    def roster(self) -> Roster:
        stored = self._file.value("SELECT roster FROM pools WHERE pool = ?", (self.pool,))
        return decode_roster(stored) if stored else EMPTY

    @contextmanager
    def changing(self, expected: Roster) -> Iterator[None]:
        """Open a transaction, or fail if the chain no longer ends where `expected` does."""
        with self.ledger.lock, self._file.transaction():
            if self.roster.head != expected.head:
                raise StorageError("replaced", "The ledger changed during the sync.", "Try again.")
            yield

    def extend(
        self, links: Sequence[ChainLink], roster: Roster, rotations: Sequence[Roster]
    ) -> None:
        rows = [
            (self.pool, k.seq, k.event, k.state, k.epoch, k.carrier, *astuple(k.signed))
            for k in links
        ]
        self._file.execute_many("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._file.execute_many(
            "INSERT INTO rotations VALUES (?, ?, ?)",
            [(self.pool, rotated.seq, encode_roster(rotated)) for rotated in rotations],
        )
        self._file.execute(
            "INSERT INTO pools (pool, roster) VALUES (?1, ?2)"
            " ON CONFLICT DO UPDATE SET roster = ?2",
            (self.pool, encode_roster(roster)),
        )

    def update(self, links: Sequence[ChainLink]) -> None:
        """Store new states and payloads for locked or withheld links. An erased link stays so."""
        self._file.execute_many(
            """UPDATE entries SET state = ?, payload = ?
               WHERE pool = ? AND seq = ? AND state IN ('locked', 'withheld')""",
            [(link.state, link.signed.payload, self.pool, link.seq) for link in links],
        )

    def mark(self, events: Collection[bytes], state: Literal["erasing", "erased"]) -> None:
        self._file.execute_many(
            "UPDATE entries SET state = ?, payload = NULL WHERE event = ? AND pool = ?",
            [(state, event, self.pool) for event in events],
        )

    def cut_after(self, roster: Roster) -> None:
        """Cut the chain back to `roster`. Later entries are kept as evidence, without payloads."""
        place = (self.pool, roster.seq)
        self._file.execute(
            """INSERT OR IGNORE INTO forked
               SELECT pool, seq, entry, signature FROM entries WHERE pool = ? AND seq > ?""",
            place,
        )
        for table in ("entries", "rotations"):
            self._file.execute(f"DELETE FROM {table} WHERE pool = ? AND seq > ?", place)
        sql = "UPDATE pools SET roster = ?, scanned = 0 WHERE pool = ?"
        self._file.execute(sql, (encode_roster(roster), self.pool))

    def forget(self) -> None:
        with self.changing(self.roster):
            for table in ("entries", "rotations", "forked", "duties", "pools"):
                self._file.execute(f"DELETE FROM {table} WHERE pool = ?", (self.pool,))

    def keep_evidence(self, seq: int, signed: SignedEntry) -> None:
        with self.changing(self.roster):
            row = (self.pool, seq, signed.entry, signed.signature)
            self._file.execute("INSERT OR IGNORE INTO forked VALUES (?, ?, ?, ?)", row)

    def head_at(self, seq: int) -> PoolHead | None:
        sql = "SELECT entry FROM entries WHERE pool = ? AND seq = ?"
        entry = self._file.value(sql, (self.pool, seq))
        return PoolHead(seq, entry_hash(entry)) if entry else START if seq == START.seq else None

    def carrier_of(self, event: bytes) -> bytes | None:
        sql = "SELECT carrier FROM entries WHERE event = ? AND pool = ?"
        carrier: bytes | None = self._file.value(sql, (event, self.pool))
        return carrier

    def places_of(self, events: Collection[bytes]) -> list[tuple[int, State, bytes]]:
        """List the seq, the state and the sender of each of these events that is in the chain."""
        sql = "SELECT seq, state, carrier FROM entries WHERE event = ? AND pool = ?"
        return [row for event in events for row in self._file.execute(sql, (event, self.pool))]

    def erasing(self) -> Counter[bytes]:
        """Count, by sender, the events whose erasure on this device is not yet in the chain."""
        sql = f"""SELECT carrier, count(*) FROM entries INDEXED BY entries_unsettled
                  WHERE pool = ? AND state = 'erasing' AND {_UNSETTLED} GROUP BY carrier"""
        return Counter(dict(self._file.execute(sql, (self.pool,))))

    def entry_at(self, seq: int) -> Entry:
        sql = "SELECT entry FROM entries WHERE pool = ? AND seq = ?"
        return decode_entry(self._file.value(sql, (self.pool, seq)))

    def entry_of(self, event: bytes) -> Entry | None:
        sql = "SELECT entry FROM entries WHERE event = ? AND pool = ?"
        entry = self._file.value(sql, (event, self.pool))
        return decode_entry(entry) if entry else None

    def links(self, after: int = -1, state: State | None = None) -> Iterator[ChainLink]:
        """Yield the links in order: all of them, or those in one unsettled state."""
        only = f"INDEXED BY entries_unsettled WHERE state = '{state}' AND {_UNSETTLED} AND"
        sql = f"""SELECT seq, entry, signature, payload, event, state, epoch, carrier FROM entries
                  {only if state else "WHERE"} pool = ? AND seq > ? ORDER BY seq LIMIT 64"""
        while rows := self._file.execute(sql, (self.pool, after)):
            for seq, entry, signature, payload, *rest in rows:
                yield ChainLink(seq, SignedEntry(entry, signature, payload), *rest)
            after = rows[-1][0]

    def pages(self, state: State) -> Iterator[list[ChainLink]]:
        """Yield the links that are in one unsettled state, a page at a time."""
        links, most_bytes = self.links(state=state), MOST_BATCH_BYTES
        return weighed_pages(links, MOST_PAGE_ENTRIES, lambda k: size_of(k.signed), most_bytes)

    def entries(self, after: int = -1) -> Iterator[SignedEntry]:
        return (link.signed for link in self.links(after))

    def roster_entries(self) -> list[Entry]:
        """The entries that carry no event, in order."""
        sql = "SELECT entry FROM entries WHERE pool = ? AND event IS NULL ORDER BY seq"
        return [decode_entry(entry) for (entry,) in self._file.execute(sql, (self.pool,))]

    def payload_at(self, seq: int) -> bytes | None:
        sql = "SELECT payload FROM entries WHERE pool = ? AND seq = ?"
        payload: bytes | None = self._file.value(sql, (self.pool, seq))
        return payload

    def unsettled(self) -> dict[State, int]:
        sql = f"""SELECT state, count(*) FROM entries INDEXED BY entries_unsettled
                  WHERE pool = ? AND {_UNSETTLED} GROUP BY state"""
        return dict(self._file.execute(sql, (self.pool,)))

    def rotations(self) -> Iterator[tuple[Roster, object]]:
        """Each `rotate` op with the roster just after it, newest first."""
        sql = """SELECT roster, entry FROM rotations JOIN entries USING (pool, seq)
                 WHERE pool = ? AND seq < ? ORDER BY seq DESC LIMIT 1"""
        before = 2**62
        while rows := self._file.execute(sql, (self.pool, before)):
            roster = decode_roster(rows[0][0])
            yield roster, decode_entry(rows[0][1]).op
            before = roster.seq

    def duties(self, duty: Duty) -> set[bytes]:
        sql = "SELECT subject FROM duties WHERE pool = ? AND duty = ?"
        return {subject for (subject,) in self._file.execute(sql, (self.pool, duty))}

    def add_duties(self, duty: Duty, subjects: Collection[bytes]) -> None:
        rows = [(self.pool, duty, subject) for subject in subjects]
        self._file.execute_many("INSERT OR IGNORE INTO duties VALUES (?, ?, ?)", rows)

    def held(self, ids: Collection[bytes]) -> set[bytes]:
        """Those of the events that the ledger has, and has not erased."""
        return {event.id for event in self.ledger.with_ids(ids)} - self.ledger.erased_among(ids)

    def expects(self, signed: SignedEntry) -> bool:
        sql = "SELECT 1 FROM duties WHERE (pool, duty, subject) = (?, 'expect', ?)"
        return bool(self._file.value(sql, (self.pool, entry_hash(signed.entry))))

    def drop_duties(self, duty: Duty, subjects: Collection[bytes]) -> None:
        rows = [(self.pool, duty, subject) for subject in subjects]
        self._file.execute_many("DELETE FROM duties WHERE (pool, duty, subject) = (?, ?, ?)", rows)

    @property
    def withdrawals(self) -> Withdrawals:
        for stored in self.duties("withdraw"):
            return msgspec.msgpack.decode(stored, type=Withdrawals)
        changes: list[Change] = [*map(RemoveDevice, self.duties("remove"))]
        for duty in self.duties("expel"):
            if self.roster.joined.get(duty[:32], 0) <= int.from_bytes(duty[32:]):
                changes.append(RemoveMember(duty[:32]))
        return Withdrawals().adding(changes, self.roster.seq) if changes else Withdrawals()

    @property
    def trusted(self) -> Roster:
        """The roster, with each pending removal of a device counted as made."""
        return self.withdrawals.without_removed_devices(self.roster)

    def set_withdrawals(self, withdrawals: Withdrawals) -> None:
        """Store the withdrawals, for a caller who holds a transaction."""
        sql = "DELETE FROM duties WHERE pool = ? AND duty IN ('withdraw', 'remove', 'expel')"
        self._file.execute(sql, (self.pool,))
        if withdrawals.items:
            self.add_duties("withdraw", [msgspec.msgpack.encode(withdrawals)])
        else:
            self.drop_duties("expect", self.duties("expect"))

    def revise_withdrawals(self, revise: Callable[[Withdrawals], Withdrawals]) -> None:
        if (revised := revise(before := self.withdrawals)) != before:
            with self.changing(self.roster):
                self.set_withdrawals(revised)

    def unsent_positions(self, scope: bytes, after: int, limit: int) -> list[int]:
        """The positions of this scope's events that have a body and are not in the chain."""
        rows = self._file.execute(
            """SELECT position FROM events WHERE scope = ?1 AND position > ?2 AND body IS NOT NULL
               AND NOT EXISTS (SELECT 1 FROM entries WHERE event = events.id AND pool = ?3)
               AND id NOT IN (SELECT subject FROM duties WHERE pool = ?3 AND duty = 'ignore')
               ORDER BY position LIMIT ?4""",
            (scope, after, self.pool, limit),
        )
        return [position for (position,) in rows]

    def scanned(self, policy: bytes) -> int:
        """The ledger position up to which nothing waits to be sent under this sharing policy."""
        sql = "SELECT scanned FROM pools WHERE pool = ? AND scanned_under = ?"
        return self._file.value(sql, (self.pool, policy)) or 0

    def note_scanned(self, position: int, policy: bytes, seen: LedgerHead) -> None:
        """Store the position for `scanned`, unless the ledger was restored since `seen`."""
        with self.changing(self.roster):
            if self.ledger.has(seen):
                sql = "UPDATE pools SET scanned = ?, scanned_under = ? WHERE pool = ?"
                self._file.execute(sql, (position, policy, self.pool))


def inherit_duties(old: Ledger, new: Ledger, erased: Collection[bytes]) -> None:
    """Carry withdrawals and pending erasures to a restored ledger, or sync would undo them."""
    rows = old.database.execute("SELECT pool, duty, subject FROM duties")
    pools = [pool for (pool,) in old.database.execute("SELECT pool FROM pools")]
    owed = [(pool, "erase", event) for pool in pools for event in erased]
    with new.lock, new.database.transaction():
        inherited = {pool: _withdrawals_of(Chain(old, pool), Chain(new, pool)) for pool in pools}
        new.database.execute_many("INSERT OR IGNORE INTO duties VALUES (?, ?, ?)", [*rows, *owed])
        for pool, withdrawals in inherited.items():
            lost = Chain(old, pool).entries() if withdrawals.items else ()
            Chain(new, pool).add_duties("expect", [entry_hash(signed.entry) for signed in lost])
            Chain(new, pool).set_withdrawals(withdrawals)


def _withdrawals_of(lost: Chain, restored: Chain) -> Withdrawals:
    roster, withdrawals = lost.roster, lost.withdrawals
    if restored.head_at(roster.seq) == head_of(roster):  # The backup is no older.
        later = restored.withdrawals
        return replace(later, items=tuple(dict.fromkeys([*later.items, *withdrawals.items])))
    changes = withdrawn_between(restored.roster, roster)
    return withdrawals.adding(changes, roster.seq, was_in_force=True).knowing(roster)


def head_of(roster: Roster) -> PoolHead:
    return PoolHead(roster.seq, roster.head)

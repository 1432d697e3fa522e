"""Checks every hash, link and signature of a ledger, and tells erasure from loss."""

import zlib
from collections.abc import Iterator

import msgspec

from ledger.database import Database, Row
from ledger.errors import DamagedDatabase
from ledger.event import Signed, decode_body, decode_header, event_id
from ledger.kinds import Erased
from ledger.signing import fault_in
from ledger.store import FIRST_LINK, indexed_scope, inflate, next_link

MOST_PROBLEMS = 100


class LedgerProblem(msgspec.Struct, frozen=True):
    position: int
    """0 for damage to the file as a whole."""
    problem: str


class Verification(msgspec.Struct, frozen=True):
    ok: bool
    events: int
    erased: int
    problems: list[LedgerProblem]


def verify(database: Database) -> Verification:
    """Verify one snapshot, so that others may write meanwhile. Damage is reported, not raised."""
    walk = _Walk()
    try:
        with database.transaction("DEFERRED"):
            for row in _rows(database):
                walk.step(row)
            walk.finish(database.value("SELECT seq FROM sqlite_sequence") or 0)
            for (finding,) in database.execute("PRAGMA integrity_check(5)"):
                if finding != "ok":
                    walk.report(0, finding)
    except DamagedDatabase as error:
        walk.report(walk.position + 1, error.message)
    problems = sorted(walk.problems, key=lambda problem: problem.position)
    return Verification(not problems, walk.events, walk.erased, problems)


def _rows(database: Database) -> Iterator[Row]:
    # The casts keep a value that another tool stored as text from raising before it is reported.
    sql = """SELECT position, CAST(id AS BLOB), kind, source, scope, CAST(header AS BLOB),
                    CAST(signature AS BLOB), CAST(link AS BLOB), compressed, CAST(body AS BLOB)
             FROM events WHERE position > ? ORDER BY position LIMIT 500"""
    after = 0
    while rows := database.execute(sql, (after,)):
        yield from rows
        after = rows[-1][0]


class _Walk:
    def __init__(self) -> None:
        self.problems: list[LedgerProblem] = []
        self.position = self.events = self.erased = 0
        self._link = FIRST_LINK
        self._unexplained: dict[bytes, int] = {}

    def report(self, position: int, problem: str) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(LedgerProblem(position, problem))

    def step(self, row: Row) -> None:
        position, id, kind, source, scope, header, signature, link, compressed, body = row
        if position != self.position + 1:
            self._report_gap(position - 1)
        elif link != next_link(self._link, id):
            self.report(position, "the link does not follow from the event before")
        self.position, self._link = position, link
        self.events += 1
        try:
            event = Signed(header, signature, inflate(body, compressed))
        except zlib.error:
            self.report(position, "the body cannot be decompressed")
            return
        if fault := fault_in(event) or _fault_in_columns(event, (id, kind, source, scope)):
            self.report(position, fault)
        elif body is None:
            self._unexplained[id] = position
        elif kind == Erased.KIND and isinstance(erasure := decode_body(kind, event.body), Erased):
            self.erased += sum(bool(self._unexplained.pop(id, 0)) for id in erasure.ids)

    def finish(self, last_written: int) -> None:
        if last_written > self.position:
            self._report_gap(last_written)
        for position in self._unexplained.values():
            self.report(position, "the body is gone, and no erasure names it")

    def _report_gap(self, last_missing: int) -> None:
        first = self.position + 1
        rest = f", as are those up to {last_missing}" if last_missing > first else ""
        self.report(first, f"the event is missing{rest}")


def _fault_in_columns(event: Signed, columns: Row) -> str | None:
    header = decode_header(event.header)
    if columns != (event_id(event.header), header.kind, header.source, indexed_scope(header)):
        return "the ID, kind, source key or scope does not match the header"
    return None

"""Checks every hash, link and signature of a ledger, and tells erasure from loss."""

import zlib
from collections.abc import Iterator
from functools import partial

import msgspec

from ledger import blocks, rows
from ledger.database import Database, Row
from ledger.errors import DamagedDatabase
from ledger.event import Signed, decode_body, decode_header, event_id
from ledger.kinds import Body, Erased
from ledger.parallel import in_parallel
from ledger.signing import fault_in, is_signed
from ledger.store import FIRST_LINK, next_link

MOST_PROBLEMS = 100


class _Checked(msgspec.Struct, frozen=True, gc=False):
    id: bytes | None
    """None if it cannot be known."""
    fault: str | None
    erasure: Body | None = None
    author: bytes | None = None
    """Given for a sound event without a signature of its own."""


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
            for row, checked in _checked_rows(database):
                walk.step(row, checked)
            walk.finish(database.value("SELECT seq FROM sqlite_sequence") or 0)
            for (finding,) in database.execute("PRAGMA integrity_check(5)"):
                if finding != "ok":
                    walk.report(0, finding)
    except DamagedDatabase as error:
        walk.report(walk.position + 1, error.message)
    problems = sorted(walk.problems, key=lambda problem: problem.position)
    return Verification(not problems, walk.events, walk.erased, problems)


def _checked_rows(database: Database) -> Iterator[tuple[Row, _Checked]]:
    # The casts keep a value that another tool stored as text from raising before it is reported.
    sql = """SELECT position, CAST(id AS BLOB), kind, source, scope, CAST(header AS BLOB),
                    CAST(signature AS BLOB), CAST(link AS BLOB), compressed, CAST(body AS BLOB)
             FROM events WHERE position > ? ORDER BY position LIMIT 500"""
    after = 0
    while page := database.execute(sql, (after,)):
        in_blocks = blocks.read(database, [row[0] for row in page if not row[5]])
        yield from zip(page, in_parallel(partial(_check, in_blocks), page), strict=True)
        after = page[-1][0]


def _check(in_blocks: dict[int, Signed], row: Row) -> _Checked:
    position, id, kind, source, scope, header, signature, _, compressed, body = row
    keys = (id, kind, source, scope)
    if header:
        try:
            event = Signed(header, signature, rows.inflate(body, compressed))
        except zlib.error:
            return _Checked(id, "the body cannot be decompressed")
        whole_id = event_id(header)
    elif position in in_blocks:
        event = in_blocks[position]
        id = whole_id = event_id(event.header)
    else:
        return _Checked(None, "the block that holds the event cannot be read")
    with_others = not (header or event.signature)
    if fault := fault_in(event, with_others=with_others):
        return _Checked(id, fault)
    decoded = decode_header(event.header)
    if keys != rows.keys(whole_id, decoded, is_in_block=not header):
        return _Checked(id, "the ID, kind, source key or scope does not match the header")
    if (body is None) != (event.body is None):
        return _Checked(id, "its row and its block differ on whether the body is erased")
    erasure = decode_body(kind, event.body) if kind == Erased.KIND else None
    return _Checked(id, None, erasure, decoded.author if with_others else None)


class _Walk:
    def __init__(self) -> None:
        self.problems: list[LedgerProblem] = []
        self.position = self.events = self.erased = 0
        self._link: bytes | None = FIRST_LINK
        self._unexplained: dict[bytes, int] = {}
        self._unsigned: list[tuple[int, _Checked]] = []
        """The captures whose common signature is still to come, with their positions."""

    def report(self, position: int, problem: str) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(LedgerProblem(position, problem))

    def step(self, row: Row, checked: _Checked) -> None:
        position, *_, header, signature, link, _, body = row
        id, fault, erasure, author = msgspec.structs.astuple(checked)
        link_lengths = [len(FIRST_LINK)] if header else [len(FIRST_LINK), blocks.SHORT_HASH]
        if author or (fault and not header):  # A damaged capture may have shared a signature too.
            self._unsigned.append((position, checked))
            link_lengths.append(0)
        self._follow(position, id, link, link_lengths)
        self.events += 1
        if signature and not header:
            self._check_captures(link, signature)
        if fault:
            self.report(position, fault)
        elif id and body is None:
            self._unexplained[id] = position
        elif isinstance(erasure, Erased):
            self.erased += sum(bool(self._unexplained.pop(id, 0)) for id in erasure.ids)

    def finish(self, last_written: int) -> None:
        if last_written > self.position:
            self._report_gap(last_written)
        self._check_captures(b"", b"")
        for position in self._unexplained.values():
            self.report(position, "the body is gone, and no erasure names it")

    def _check_captures(self, link: bytes, signature: bytes) -> None:
        """Check the signature of a commit's captures, unless one was reported as damaged."""
        captures, self._unsigned = self._unsigned, []
        if not captures or any(checked.fault for _, checked in captures):
            return
        (start, first), (end, _) = captures[0], captures[-1]
        message, authors = (first.id or b"") + link, {each.author or b"" for _, each in captures}
        if not all(is_signed(author, b"captures", message, signature) for author in authors):
            self.report(start, f"the signature does not match the captures from here to {end}")

    def _follow(self, position: int, id: bytes | None, link: bytes, lengths: list[int]) -> None:
        """Check a link, of which the row may keep as many bytes as one of `lengths` says.

        After damage, the next whole link is where checking starts again.
        """
        expected = next_link(self._link, id) if self._link and id else None
        if position != self.position + 1:
            self._report_gap(position - 1)
            expected = None
        elif expected and not (len(link) in lengths and expected.startswith(link)):
            self.report(position, "the link does not follow from the event before")
            expected = None
        self.position, self._link = position, link if len(link) == len(FIRST_LINK) else expected

    def _report_gap(self, last_missing: int) -> None:
        first = self.position + 1
        rest = f", as are those up to {last_missing}" if last_missing > first else ""
        self.report(first, f"the event is missing{rest}")

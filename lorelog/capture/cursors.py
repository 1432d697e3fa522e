"""Stores which transcripts lorelog follows, and how far each has been read."""

from collections.abc import Iterable, Sequence

import msgspec

from ledger.kinds import Followed
from ledger.store import Head
from lorelog.agents.registry import format_of
from lorelog.agents.storage import Storage
from lorelog.agents.transcript import PARSER_VERSION, TranscriptContext
from lorelog.store import Store
from lorelog.store.state import State


class Transcript(msgspec.Struct, frozen=True, gc=False):
    """A transcript's path and agent, with the session and directory to assume if it names none."""

    path: str
    """Empty for records that were handed over, and have no file to follow."""
    agent: str
    session: str
    cwd: str

    @property
    def storage(self) -> Storage:
        return format_of(self.agent).storage


class Cursor(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    context: TranscriptContext
    memo: bytes = b""
    resume: int = 0
    """Where to parse from: the last point at which the parser was waiting for nothing."""
    line: int = 1
    """The number of the line at `resume`."""
    read: int = 0
    """The position up to which lines have been recorded."""
    size: int = 0
    modified: int = 0
    checksum: int = 0
    records: int = 0
    unreadable: int = 0
    gaps: bool = False
    """True if records were left out that an import may take once their project is switched on."""
    parser: int = 0
    """The `PARSER_VERSION` that read the start of the file."""
    ledger: Head = Head()
    """The head of the ledger that holds what was read. A restored ledger may lack it."""

    @property
    def is_complete(self) -> bool:
        """False if an import may find more in the lines that were read."""
        return not self.gaps and self.parser >= PARSER_VERSION


_CURSOR = msgspec.msgpack.Decoder(Cursor)


def follow(state: State, transcripts: Iterable[Transcript]) -> None:
    rows = [msgspec.structs.astuple(transcript) for transcript in transcripts]
    state.execute_many("INSERT OR IGNORE INTO transcripts VALUES (?, ?, ?, ?, NULL)", rows)


def followed(store: Store) -> list[tuple[Transcript, Cursor | None]]:
    if not store.state.milestone("followed"):
        bodies = (event.body for event in store.ledger.read(kinds=[Followed.KIND]))
        known = [body for body in bodies if isinstance(body, Followed)]
        follow(store.state, (Transcript(f.path, f.agent, f.session, f.cwd) for f in known))
        store.state.set_milestone("followed", 1)
    rows = store.state.execute("SELECT * FROM transcripts ORDER BY rowid")
    return [(Transcript(*row[:4]), _decode(row[4])) for row in rows]


def unfollow(state: State, paths: Iterable[str]) -> None:
    state.execute_many("DELETE FROM transcripts WHERE path = ?", [(path,) for path in paths])


def load(state: State, path: str) -> tuple[Transcript, Cursor | None] | None:
    rows = state.execute("SELECT * FROM transcripts WHERE path = ?", (path,))
    return (Transcript(*rows[0][:4]), _decode(rows[0][4])) if rows else None


def save(state: State, cursors: Sequence[tuple[Transcript, Cursor]], ledger: Head) -> None:
    rows = [
        (*msgspec.structs.astuple(transcript), _encode(cursor, ledger))
        for transcript, cursor in cursors
    ]
    state.execute_many("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?)", rows)


def is_unchanged(cursor: Cursor, size: int, modified: int) -> bool:
    return cursor.size == size and cursor.modified == modified


def _encode(cursor: Cursor, ledger: Head) -> bytes:
    return msgspec.msgpack.encode(msgspec.structs.replace(cursor, ledger=ledger))


def _decode(data: bytes | None) -> Cursor | None:
    try:
        return _CURSOR.decode(data) if data else None
    except msgspec.DecodeError:
        return None

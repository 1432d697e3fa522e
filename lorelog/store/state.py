"""`state.db`: cursors, leases and what was served. It holds no users' text, and may be deleted."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from ledger import database
from ledger.database import Database, Row
from ledger.errors import DamagedDatabase
from ledger.event import now
from ledger.files import FileLock
from lorelog.config.paths import Paths

VERSION = 4

_SCHEMA = """
CREATE TABLE transcripts (
    path TEXT PRIMARY KEY, agent TEXT, session TEXT, cwd TEXT, cursor BLOB
);
CREATE TABLE served (
    agent TEXT, session TEXT, subagent TEXT, memory TEXT, via TEXT, at INTEGER, in_context INTEGER
);
CREATE INDEX served_by_context ON served (session, agent, subagent);
CREATE INDEX served_by_memory ON served (memory);
CREATE TABLE usage (
    day INTEGER, occasion TEXT, step INTEGER, calls INTEGER, injections INTEGER, tokens INTEGER,
    PRIMARY KEY (day, occasion, step)
) WITHOUT ROWID;
CREATE TABLE problems (work TEXT PRIMARY KEY, code TEXT, at INTEGER);
CREATE TABLE milestones (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE jobs (session INTEGER, after INTEGER, attempts BLOB, PRIMARY KEY (session, after));
CREATE TABLE urged (session INTEGER PRIMARY KEY, through INTEGER);
CREATE TABLE leases (
    id INTEGER PRIMARY KEY, worker TEXT, job TEXT, account TEXT, slot INTEGER, started REAL,
    ended REAL DEFAULT 0, outcome TEXT, calls INTEGER DEFAULT 0, sent INTEGER DEFAULT 0,
    received INTEGER DEFAULT 0
);
CREATE INDEX leases_running ON leases (ended) WHERE NOT ended;
CREATE INDEX leases_by_time ON leases (started)
"""


class WorkProblem(msgspec.Struct, frozen=True):
    work: str
    code: str
    at: int


class State:
    """The database of working state, for one thread. A damaged or outdated file is started anew."""

    def __init__(self, paths: Paths) -> None:
        self._path = paths.state
        self._lock = FileLock(paths.state.with_suffix(".lock"))
        self._database: Database | None = None
        self.scheduling = FileLock(paths.data / "scheduler.lock")
        """Held while leases or accounts are read and then changed."""

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._open().execute(sql, parameters)
        except DamagedDatabase:
            return self._start_afresh().execute(sql, parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement for each of the rows, in one commit."""
        if not (rows := list(rows)):
            return
        try:
            file = self._open()
            with file.transaction():
                file.execute_many(sql, rows)
        except DamagedDatabase:
            self._start_afresh()

    def purge(self) -> bool:
        return self._open().purge()

    def milestone(self, name: str) -> Any:
        rows = self.execute("SELECT value FROM milestones WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def set_milestone(self, name: str, value: bytes | int) -> None:
        self.execute("INSERT OR REPLACE INTO milestones VALUES (?, ?)", (name, value))

    def problems(self) -> list[WorkProblem]:
        return [WorkProblem(*row) for row in self.execute("SELECT * FROM problems ORDER BY at")]

    def report(self, work: str, code: str | None) -> None:
        """Record that background work failed with this error code, or with None that it works."""
        if code is not None:
            self.execute("INSERT OR REPLACE INTO problems VALUES (?, ?, ?)", (work, code, now()))
        elif self.execute("SELECT 1 FROM problems WHERE work = ?", (work,)):
            self.execute("DELETE FROM problems WHERE work = ?", (work,))

    def withdraw(self, work: str, before: int) -> None:
        """Clear a failure reported before this time, when the work was all tried again."""
        if any(problem.work == work for problem in self.problems()):
            self.execute("DELETE FROM problems WHERE work = ? AND at < ?", (work, before))

    def _open(self) -> Database:
        if self._database and not self._database.replaced:
            return self._database
        self.close()
        with self._lock:
            self._database = Database(self._path)
            return self._database if self._database.version == VERSION else self._start_afresh()

    def _start_afresh(self) -> Database:
        self.close()
        with self._lock:
            database.delete(self._path)
            file = Database(self._path)
            file.create(_SCHEMA, VERSION)
            self._database = file
        return file

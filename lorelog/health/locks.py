"""Tests with two processes whether file locks and shared memory work in the data directory.

Run as a module, this is the second process.
"""

import mmap
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import DEVNULL, PIPE

import apsw

from ledger.database import Database
from ledger.errors import LorelogError, StorageError
from ledger.files import FileLock, make_private_directory
from lorelog.config.paths import Paths
from lorelog.health.check import Check
from lorelog.system import mounts

_MOVE = (
    "Run `lorelog serve stop`, move the data directory to {}, name it in LORELOG_DATA_DIR, "
    "and run `lorelog init` again. Between machines, use `lorelog sync`."
)
_UNSHARED = "processes do not share the memory of a mapped file"
_TIMEOUT_SECONDS = 30


def check_locks(paths: Paths) -> Iterator[Check]:
    make_private_directory(paths.data)
    kind, move = mounts.file_system_at(paths.data), _MOVE.format("a disk of this machine")
    if mounts.is_shared(kind):
        why = f"SQLite cannot lock {paths.data} against other machines, so it can be damaged."
        yield Check("locks", "fail", f"the data is on a shared file system ({kind})", move, why)
    elif fault := fault_in(paths.data):
        yield Check("locks", "fail", fault, move, f"The files in {paths.data} can be damaged.")
    else:
        yield Check("locks", "ok", "they hold between processes")
    if tool := mounts.sync_tool_at(paths.data):
        why = f"Its copies of {paths.data} are unencrypted, and one that it puts back can be torn."
        move = _MOVE.format("a folder that is not copied")
        yield Check("locks", "warn", f"{tool} seems to copy the data directory", move, why)


def fault_in(folder: Path) -> str:
    """Say how locking fails in a folder, or return an empty string. It uses scratch files."""
    with tempfile.TemporaryDirectory(prefix=".locks-", dir=folder) as scratch:
        lock = FileLock(Path(scratch, "lock"))
        try:
            with lock, closing(Database(Path(scratch, "probe.db"))) as database:
                database.create("CREATE TABLE commits (one)", 1)
                if database.value("PRAGMA journal_mode") != "wal":
                    return "SQLite cannot keep its log there"
                return _ask_another_process(scratch, database)
        except StorageError as error:
            if error.code == "disk_full":
                raise
            return "SQLite cannot lock or map a file there"


def _ask_another_process(scratch: str, database: Database) -> str:
    command = [sys.executable, "-P", "-m", __name__, scratch]
    with ExitStack() as stack:
        with database.transaction():  # It begins first, or the other process could get the lock.
            database.execute("INSERT INTO commits VALUES (1)")
            other = stack.enter_context(
                subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
            )
            assert other.stdout
            first = other.stdout.readline().strip()
        answers = [first, other.communicate("\n", _TIMEOUT_SECONDS)[0].strip()]
    if fault := next((answer for answer in answers if answer not in ("", "sound")), ""):
        return fault
    if not all(answers):
        message = "The process that tries the locks ended early."
        raise LorelogError("probe_failed", message, "Reinstall lorelog.")
    return ""


def _answer(scratch: Path) -> Iterator[str]:
    """Yield the second process's verdicts, before and after the first process commits."""
    if FileLock(scratch / "lock").acquire(0):
        yield "a file lock does not keep another process out"
        return
    # SQLite would take ten seconds to give up on a blank index of the log.
    with (scratch / "probe.db-shm").open("r+b") as file, mmap.mmap(file.fileno(), 0) as index:
        if not any(index[:32]):
            yield _UNSHARED
            return
    connection = apsw.Connection(str(scratch / "probe.db"))
    connection.execute("SELECT * FROM commits").fetchall()
    try:
        connection.execute("BEGIN IMMEDIATE")
    except apsw.BusyError:
        yield "sound"
    else:
        yield "a byte-range lock does not keep another process out"
        return
    sys.stdin.readline()
    is_seen = connection.execute("SELECT * FROM commits").fetchall()
    yield "sound" if is_seen else _UNSHARED


if __name__ == "__main__":
    try:
        for line in _answer(Path(sys.argv[1])):
            print(line, flush=True)
    except (apsw.Error, OSError, ValueError):
        print("a second process cannot use a database there")

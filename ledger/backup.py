"""A backup is one ordinary SQLite file that holds a snapshot of the ledger."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ledger.database import Database
from ledger.errors import LorelogError
from ledger.files import replacing
from ledger.store import check_format
from ledger.verify import verify


def back_up(ledger: Database, path: Path, home: str = "") -> int:
    """Copy the ledger to a file that appears whole or not at all, and count its events.

    Others may write meanwhile. `home` is the home directory that the events' paths are under.
    """
    with replacing(path) as draft, closing(Database(draft)) as copy:
        ledger.copy_to(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        if home:
            forget_home(copy)
            copy.execute("CREATE TABLE backup_home (path TEXT NOT NULL)")
            copy.execute("INSERT INTO backup_home VALUES (?)", (home,))
        return events_in(copy)


def home_of(backup: Database) -> str:
    """Return the home directory that a backup was made under, or "" if it does not say."""
    if not backup.value("SELECT 1 FROM sqlite_schema WHERE name = 'backup_home'"):
        return ""
    return str(backup.value("SELECT path FROM backup_home") or "")


def forget_home(copy: Database) -> None:
    copy.execute("DROP TABLE IF EXISTS backup_home")


def events_in(backup: Database) -> int:
    return int(backup.value("SELECT count(*) FROM events"))


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """Open a backup, read-only, provided that it is a ledger which this version can read."""
    with closing(Database(path, read_only=True)) as backup:
        check_format(backup)
        yield backup


def require_intact(backup: Database) -> None:
    if problems := verify(backup).problems:
        raise LorelogError(
            "damaged",
            f"{backup.path} is damaged at position {problems[0].position}: {problems[0].problem}.",
            "Use another backup. Nothing was changed.",
        )

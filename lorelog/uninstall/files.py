"""Finds lorelog's own files. They are known by name, since its folders may hold others too."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.schema import APPLICATION_ID
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.embedding.files import ENGLISH, MULTILINGUAL

_MODELS = f"{re.escape(ENGLISH.name)}|{re.escape(MULTILINGUAL.name)}"
_DATABASE = r"\.db(-wal|-shm|-journal)?"
_STORE_FILES = (
    rf"(ledger|index|state|restoring){_DATABASE}",
    r"(write|index|state|scheduler|sync|sync-[0-9a-f]{16})\.lock",
    r"hosting\.json",
    r"keys/(ledger\.key|identity\.json|[0-9a-f]{64}\.key|relay\.(crt|key))",
    rf"replaced/ledger-[-0-9a-f]+{_DATABASE}",
    rf"vectors/[^/]+/(memories|turns){_DATABASE}",
    r"knowledge/kb_(gone_)?[0-9a-f]{8,10}/.+",
    rf"models/(download\.lock|({_MODELS}|downloading)/.+)",
    r"leases/slot-\d+\.lock",
)
_RELAY_FILES = (rf"relay{_DATABASE}", r"relay\.db\.lock")
_RUNTIME_FILES = (
    r"hook(_body)?\.py|__pycache__/hook_body\..+\.pyc",
    r"(installs|served-relay)\.json|local\.token|(installs|service|start)\.lock",
    r"logs/(service\.log(\.\d)?|stacks\.log)|launchd-(local|remote)\.log",
    r"spool/[0-9a-f]{16}\.(\w+\.note|missed)",
    r"passes/[0-9a-f]{64}\.\w+",
)
_FOLDERS = re.compile(
    r"keys|replaced|leases|logs|spool|passes|__pycache__|vectors(/[^/]+)?"
    r"|knowledge(/kb_(gone_)?[0-9a-f]{8,10}(/.+)?)?"
    rf"|models(/({_MODELS}|downloading)(/.+)?)?"
)
_UNFINISHED = re.compile(r"\.([^/]+)\.[0-9a-f]{8}\.tmp(?:-wal|-shm|-journal)?$")
"""Matches the temporary name that a crash leaves of a file that was being written."""


class OwnFiles(msgspec.Struct):
    data: list[Path] = []
    settings: list[Path] = []
    folders: list[Path] = []
    """Our folders, which are deleted if they are left empty."""
    others: list[Path] = []
    """What else lies in the data directory. Links are among them, and are never followed."""

    @property
    def size(self) -> int:
        total = 0
        for file in self.data:
            with suppress(FileNotFoundError):  # The service may be running.
                total += file.lstat().st_size
        return total

    def delete(self) -> None:
        """Delete the files and empty folders. Marker files go last, so a second run can finish."""
        markers = ("ledger.db", "ledger.key", "relay.db.lock", "installs.lock")
        for file in sorted([*self.settings, *self.data], key=lambda file: file.name in markers):
            file.unlink(missing_ok=True)
        for folder in sorted(self.folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def find(paths: Paths) -> OwnFiles:
    found, names = OwnFiles(), _names_in(paths)
    if _has_own_settings_folder(paths):
        found.folders.append(paths.config_file.parent)
    found.settings = _settings(paths)
    if paths.data.is_dir():
        found.folders += [paths.data] if names else []
        for path in _contents(paths.data, paths.data, enter=bool(names)):
            name = _UNFINISHED.sub(r"\1", path.relative_to(paths.data).as_posix())
            if names and _is_our_folder(path, paths.data):
                found.folders.append(path)
            elif names and names.fullmatch(name) and not (path.is_dir() or path.is_symlink()):
                # It may just have gone, as SQLite's log does while the service runs.
                found.data.append(path)
            elif path not in found.settings:
                found.others.append(path)
    return found


def has_store(paths: Paths) -> bool:
    """Whether the data directory holds a ledger, judged by its key file or else by its header."""
    if paths.ledger_key.exists() or not paths.ledger.is_file():
        return paths.ledger_key.exists()
    with paths.ledger.open("rb") as file:
        return int.from_bytes(file.read(72)[68:]) == APPLICATION_ID


def _names_in(paths: Paths) -> re.Pattern[str] | None:
    """Return a pattern for the names of lorelog's files, or None if there is no marker file.

    Names such as `index.db` are common, so they count only beside a file that is surely lorelog's.
    """
    names = list[str]()
    if has_store(paths):
        names += _STORE_FILES
    if (paths.data / "relay.db.lock").exists():
        names += _RELAY_FILES
    markers = ("hook_body.py", "installs.lock", paths.served_relay.name)
    if names or any((paths.data / marker).exists() for marker in markers):
        names += _RUNTIME_FILES
    return re.compile("|".join(names)) if names else None


def _contents(folder: Path, data: Path, *, enter: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield path
        if enter and _is_our_folder(path, data):
            yield from _contents(path, data, enter=True)


def _is_our_folder(path: Path, data: Path) -> bool:
    is_folder = path.is_dir() and not path.is_symlink()
    return is_folder and bool(_FOLDERS.fullmatch(path.relative_to(data).as_posix()))


def _settings(paths: Paths) -> list[Path]:
    """List the settings files to delete. Of a symbolic link, only the link is deleted.

    Outside lorelog's own folder, a file counts only if it loads as settings.
    """
    files = [file for file in (paths.config_file, paths.filter_rules) if os.path.isfile(file)]
    if not _has_own_settings_folder(paths):
        try:
            load(paths.config_file, {})
        except (LorelogError, OSError):
            return [file for file in files if file != paths.config_file]
    return files


def _has_own_settings_folder(paths: Paths) -> bool:
    homes = ("", os.environ.get("LORELOG_HOME", ""))
    return paths.config_file in (Paths.locate({"LORELOG_HOME": home}).config_file for home in homes)

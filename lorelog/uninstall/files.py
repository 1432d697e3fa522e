"""Which files are lorelog's. They are known by name, since its folders may hold others too."""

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
_OF_THE_STORE = (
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
_OF_A_RELAY = (rf"relay{_DATABASE}", r"relay\.db\.lock")
_OF_RUNNING = (
    r"hook(_body)?\.py|__pycache__/hook_body\..+\.pyc",
    r"installs\.json|local\.token|(installs|service|start)\.lock",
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
"""What a crash leaves of a file that was being written."""


class OwnFiles(msgspec.Struct):
    data: list[Path] = []
    settings: list[Path] = []
    folders: list[Path] = []
    """They go if they are left empty."""
    strangers: list[Path] = []
    """What else lies in the data directory. Links are among them, and are never followed."""

    @property
    def size(self) -> int:
        total = 0
        for file in self.data:
            with suppress(FileNotFoundError):  # The service may be running.
                total += file.lstat().st_size
        return total

    def delete(self) -> None:
        """The files by which the others are recognised go last, so a second run can finish."""
        signs = ("ledger.db", "ledger.key", "relay.db.lock", "installs.lock")
        for file in sorted([*self.settings, *self.data], key=lambda file: file.name in signs):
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
                found.strangers.append(path)
    return found


def has_store(paths: Paths) -> bool:
    """A ledger too damaged to know by its header is known by its key."""
    if paths.ledger_key.exists() or not paths.ledger.is_file():
        return paths.ledger_key.exists()
    with paths.ledger.open("rb") as file:
        return int.from_bytes(file.read(72)[68:]) == APPLICATION_ID


def _names_in(paths: Paths) -> re.Pattern[str] | None:
    """Names such as `index.db` are common, so they count only where lorelog has left its mark."""
    names = list[str]()
    if has_store(paths):
        names += _OF_THE_STORE
    if (paths.data / "relay.db.lock").exists():
        names += _OF_A_RELAY
    if names or any((paths.data / sign).exists() for sign in ("hook_body.py", "installs.lock")):
        names += _OF_RUNNING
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
    """Of a link to someone's dotfiles, only the link. Elsewhere, a file must read as settings."""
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

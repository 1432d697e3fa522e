"""Which files under a base's root are to be read, and why the others are not."""

import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ledger.errors import LorelogError
from ledger.kinds import KnowledgeDefined
from lorelog.git import ignore_files
from lorelog.git.ignore_files import Rules
from lorelog.git.ignore_patterns import patterns_of
from lorelog.system.files import open_without_waiting
from lorelog.text import textfile

_VERSION_CONTROL = frozenset((".git", ".hg", ".svn", ".jj"))
_KEY_FOLDERS = frozenset((".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".envs"))
NEVER_ENTERED = _VERSION_CONTROL | _KEY_FOLDERS

_SECRET_ENDINGS = (
    *(".env", ".envrc", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore"),
    *(".kdbx", ".tfstate", ".tfstate.backup", ".tfvars", ".netrc", ".npmrc", ".pypirc"),
    *(".pgpass", ".htpasswd", "credentials", "credentials.json", "recovery-kit.txt"),
)
_SECRET_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_FILE = re.compile(r"\s*(?:-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)")
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_SNIFFED = 4_096
_CLOCK_TICK_NS = 20_000_000


class Skipped(Exception):
    """A file or folder is left out of the index. The argument is the reason."""


class Walk:
    """Lists the files of a knowledge base, and counts those that it skips.

    Links are never followed. One within the root leads to a file that is met anyway.
    """

    def __init__(
        self,
        base: KnowledgeDefined,
        data_dir: Path,
        is_restricted: Callable[[str], bool] = lambda folder: False,
    ) -> None:
        self._is_restricted = is_restricted
        self.skipped = Counter[str]()
        """The number skipped for each reason. A folder counts as one."""
        self.unreadable_folders: list[str] = []
        self._base, self._data_dir = base, os.path.realpath(data_dir)
        self._include = patterns_of(base.include) if base.include else None
        self._exclude = patterns_of(base.exclude) if base.exclude else None

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's path from the root, and its stamp. Raises if the root is unusable."""
        if problem := root_problem(self._base):
            raise problem
        waiting = [("", ignore_files.rules_above(self._base.root))]
        while waiting:
            folder, rules = waiting.pop()
            place = place_of(self._base, folder)
            if self._is_restricted(place):
                self.skipped["restricted"] += 1
                continue
            entries = self._entries(folder)
            rules = ignore_files.rules_within(place, len(folder), entries, rules)
            for name, entry in entries.items():
                if name in _VERSION_CONTROL:
                    continue
                try:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    self._check(entry, folder + name, is_folder, rules)
                    if is_folder:
                        waiting.append((f"{folder}{name}/", rules))
                    else:
                        yield folder + name, self._stamp(entry, folder + name)
                except Skipped as why:
                    self.skipped[why.args[0]] += 1
                except OSError:
                    self.skipped["unreadable"] += 1

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(place_of(self._base, folder)) as listing:
                return {_in_utf8(entry.name): entry for entry in listing}
        except OSError:
            if not folder:
                raise
            self.skipped["unreadable"] += 1
            self.unreadable_folders.append(folder)
            return {}

    def _check(self, entry: os.DirEntry[str], path: str, is_folder: bool, rules: Rules) -> None:
        name = entry.name.lower()
        if is_folder:
            is_secret = name in _KEY_FOLDERS or entry.path == self._data_dir
        else:
            is_secret = name.endswith(_SECRET_ENDINGS) or name.startswith(_SECRET_STARTS)
        if is_secret:
            raise Skipped("secret")
        if not path.isascii() and re.search("[\ud800-\udfff]", path):
            raise Skipped("name_not_utf8")
        if self._exclude and self._exclude.verdict(path, is_folder):
            raise Skipped("excluded")
        if rules and ignore_files.is_ignored(rules, path, is_folder):
            raise Skipped("ignored")

    def _stamp(self, entry: os.DirEntry[str], path: str) -> str:
        status = entry.stat(follow_symlinks=False)
        if stat.S_ISLNK(status.st_mode):
            is_within = os.path.realpath(entry.path).startswith(f"{self._base.root}/")
            raise Skipped("link_within" if is_within else "link_outside")
        if self._include and not self._include.covers(path):
            raise Skipped("not_included")
        if not stat.S_ISREG(status.st_mode):
            raise Skipped("not_a_file")
        if status.st_size > self._base.max_file_bytes:
            raise Skipped("too_large")
        return stamp_of(status)


def root_problem(base: KnowledgeDefined) -> LorelogError | None:
    hint = "Put it back, or remove the base with `lorelog knowledge remove`."
    if not os.path.isdir(base.root):
        return LorelogError("root_missing", f"The folder {base.root} is missing.", hint)
    if os.path.realpath(base.root) != base.root:  # Nobody agreed to where it leads.
        return LorelogError("root_missing", f"{base.root} has become a link.", hint)
    if not os.access(base.root, os.R_OK | os.X_OK):
        return LorelogError(
            "root_unreadable", f"{base.root} cannot be read.", "Check its permissions."
        )
    return None


def place_of(base: KnowledgeDefined, path: str) -> str:
    """The file system's path for a path from the root, which is UTF-8 whatever the locale."""
    return f"{base.root}/{os.fsdecode(path.encode())}"


def _in_utf8(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="surrogateescape")


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_settled(stamp: str) -> bool:
    """Whether a file's stamp is old enough to trust: a change within one clock tick keeps it."""
    changed = int(stamp.rpartition(" ")[2])
    return abs(time.time_ns() - changed) > (_CLOCK_TICK_NS if changed % 10**9 else 2 * 10**9)


def read(base: KnowledgeDefined, path: str) -> str:
    """The file's text, with `\\n` line ends. Raises `Skipped`."""
    folder = os.path.dirname(place := place_of(base, path))
    try:
        if os.path.realpath(folder) != folder:  # It has become a link since the walk.
            raise Skipped("unreadable")
        with open_without_waiting(place, follow_link=False) as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, base.max_file_bytes) + 1) or b""
    except OSError:
        raise Skipped("unreadable") from None
    if len(data) > base.max_file_bytes:
        raise Skipped("too_large")
    text = textfile.decode_prose(data)
    start = text[:_SNIFFED]
    has_many_controls = 50 * len(_CONTROL.findall(start)) > len(start) + 100
    if "\0" in text or start.startswith("%PDF-") or has_many_controls:
        raise Skipped("binary")
    if _KEY_FILE.match(start):
        raise Skipped("secret")
    return text.replace("\r\n", "\n").replace("\r", "\n")

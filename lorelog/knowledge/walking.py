"""Which files under a base's root are to be read, and why the others are not."""

import os
import re
import stat
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import LorelogError
from ledger.kinds import KnowledgeDefined
from lorelog import textfile

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_VERSION_CONTROL = frozenset((".git", ".hg", ".svn", ".jj"))
_OF_KEYS = frozenset((".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"))
NEVER_ENTERED = _VERSION_CONTROL | _OF_KEYS

_SECRET_ENDINGS = (
    *(".env", ".envrc", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore"),
    *(".kdbx", ".tfstate", ".tfstate.backup", ".tfvars", ".netrc", ".npmrc", ".pypirc"),
    *(".pgpass", ".htpasswd", "credentials", "credentials.json", "recovery-kit.txt"),
)
_SECRET_STARTS = (".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_FILE = re.compile(r"\s*(?:-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)")
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_SNIFFED = 4_096
_LARGEST_IGNORE_FILE = 1 << 20
_CLOCK_TICK_NS = 20_000_000

Rules = tuple[tuple[str, int, "GitIgnoreSpec"], ...]
"""Each ignore file, the nearest first: what to put before a path from the root, and how much to
cut off it, to have a path from that file's folder."""


class Skipped(Exception):
    """Its argument is the reason."""


class Walk:
    """Links are never followed. One within the root leads to a file that is met anyway."""

    def __init__(self, base: KnowledgeDefined, data_dir: Path) -> None:
        self.skipped = Counter[str]()
        """By reason. A folder counts as one."""
        self._base, self._data_dir = base, str(data_dir)
        self._include = _spec(base.include) if base.include else None
        self._exclude = _spec(base.exclude) if base.exclude else None

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's path from the root, and its stamp. Raises `OSError` for the root itself."""
        waiting = [("", _rules_above(Path(self._base.root)))]
        while waiting:
            folder, rules = waiting.pop()
            try:
                with os.scandir(f"{self._base.root}/{folder}") as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError:
                if not folder:
                    raise
                self.skipped["unreadable"] += 1
                continue
            if ".gitignore" in entries and (spec := _ignore_file(entries[".gitignore"].path)):
                rules = (("", len(folder), spec), *rules)
            for name, entry in entries.items():
                try:
                    if name in _VERSION_CONTROL:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        self._check(name, f"{folder}{name}/", rules, entry.path == self._data_dir)
                        waiting.append((f"{folder}{name}/", rules))
                    else:
                        yield folder + name, self._stamp(entry, folder + name, rules)
                except (Skipped, OSError) as why:
                    self.skipped[why.args[0] if isinstance(why, Skipped) else "unreadable"] += 1

    def _stamp(self, entry: os.DirEntry[str], path: str, rules: Rules) -> str:
        lowered = entry.name.lower()
        is_secret = lowered.endswith(_SECRET_ENDINGS) or lowered.startswith(_SECRET_STARTS)
        self._check(entry.name, path, rules, is_secret)
        status = entry.stat(follow_symlinks=False)
        if stat.S_ISLNK(status.st_mode):
            is_within = os.path.realpath(entry.path).startswith(f"{self._base.root}/")
            raise Skipped("link_within" if is_within else "link_outside")
        if self._include and not self._include.match_file(path):
            raise Skipped("not_included")
        if not stat.S_ISREG(status.st_mode):
            raise Skipped("not_a_file")
        if status.st_size > self._base.max_file_bytes:
            raise Skipped("too_large")
        return stamp_of(status)

    def _check(self, name: str, path: str, rules: Rules, is_secret: bool) -> None:
        if is_secret or name in _OF_KEYS:
            raise Skipped("secret")
        if not name.isascii() and re.search("[\ud800-\udfff]", name):
            raise Skipped("name_not_utf8")
        if self._exclude and self._exclude.match_file(path):
            raise Skipped("excluded")
        if rules and _is_ignored(path, rules):
            raise Skipped("ignored")


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_settled(stamp: str) -> bool:
    """A file can change again within one tick of its disk's clock, and keep its stamp."""
    changed = int(stamp.rpartition(" ")[2])
    return abs(time.time_ns() - changed) > (_CLOCK_TICK_NS if changed % 10**9 else 2 * 10**9)


def read(base: KnowledgeDefined, path: str) -> str:
    """The file's text, with `\\n` line ends. Raises `Skipped`."""
    try:
        descriptor = os.open(f"{base.root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(descriptor, "rb") as file:
            data = file.read(min(os.fstat(descriptor).st_size, base.max_file_bytes) + 1) or b""
    except OSError:
        raise Skipped("unreadable") from None
    if len(data) > base.max_file_bytes:
        raise Skipped("too_large")
    text = textfile.decode(data)
    start = text[:_SNIFFED]
    if (
        "\0" in text
        or start.startswith("%PDF-")
        or 50 * len(_CONTROL.findall(start)) > len(start) + 100
    ):
        raise Skipped("binary")
    if _KEY_FILE.match(start):
        raise Skipped("secret")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def require_patterns(patterns: Sequence[str]) -> None:
    for pattern in patterns:
        if not (
            pattern.strip()
            and pattern.isprintable()
            and len(pattern) < 500
            and _is_pattern(pattern)
        ):
            message = f"`{pattern[:80]}` is not a pattern."
            raise LorelogError(
                "invalid_pattern", message, "Write it as in .gitignore, such as *.md."
            )


def _is_ignored(path: str, rules: Rules) -> bool:
    for before, cut, spec in rules:
        if (verdict := spec.check_file(before + path[cut:]).include) is not None:
            return verdict
    return False


def _rules_above(root: Path) -> Rules:
    """Those of the root's repository. If they ignore the root itself, it was chosen anyway."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    files = [(folder, ".gitignore") for folder in root.parents if folder.is_relative_to(top)]
    rules = tuple(
        (f"{root.relative_to(folder)}/".removeprefix("./"), 0, spec)
        for folder, name in (*files, (top, ".git/info/exclude"))
        if (spec := _ignore_file(str(folder / name)))
    )
    return () if root != top and _is_ignored("", rules) else rules


def _ignore_file(path: str) -> "GitIgnoreSpec | None":
    with suppress(OSError, LorelogError):
        textfile.require_regular_file(Path(path))
        lines = textfile.read_text(Path(path), _LARGEST_IGNORE_FILE).split("\n")
        if patterns := tuple(line for line in lines if line.strip() and not line.startswith("#")):
            return _spec(patterns)
    return None


@lru_cache(maxsize=256)
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    """A line that is no pattern matches nothing, as in Git."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(filter(_is_pattern, patterns))


def _is_pattern(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True

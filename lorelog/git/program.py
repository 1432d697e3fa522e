"""Runs read-only Git commands, and caches their output until the files behind it change.

A repository may be a stranger's, so its config must not be able to make Git start a program. The
file system monitor, hooks and every transport are switched off here. A caller that asks for a
diff or a log switches off diff drivers and signature checks.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 60
_MOST_CACHED = 4_096
_OPTIONS = ("--no-optional-locks", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_INHERITED = (
    *("PATH", "HOME", "XDG_CONFIG_HOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
)
# Unlike `protocol.allow`, the first of these outranks a repository's `protocol.ssh.allow`.
_FIXED = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}

FileStamp = tuple[int, int, int] | None


class _CachedOutput(NamedTuple):
    text: str | None
    stamps: dict[str, FileStamp]
    expires: float


_cache: dict[tuple[str, ...], _CachedOutput] = {}


def output(root: str, git_dir: str, *arguments: str, stdin: str = "") -> str | None:
    """What a Git command printed in a working tree, or None if Git is missing, slow or fails.

    Status 1 means that nothing was found, and is no failure. The repository is named outright, so
    one that another user owns is read like any other.
    """
    import subprocess

    with suppress(OSError, ValueError, subprocess.SubprocessError):
        printed = subprocess.run(
            ["git", "-C", root, f"--git-dir={git_dir}", "--work-tree=.", *_OPTIONS, *arguments],
            cwd="/",  # A relative folder on the PATH must not find a `git` in the repository.
            env={name: os.environ[name] for name in _INHERITED if name in os.environ} | _FIXED,
            input=stdin.encode(errors="surrogateescape"),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        if printed.returncode in (0, 1):
            return printed.stdout.decode(errors="surrogateescape")
    return None


def cached_output(
    root: str,
    git_dir: str,
    arguments: Iterable[str],
    files: Iterable[str],
    files_named_in: Callable[[str], Iterable[str]] | None = None,
) -> str | None:
    """The `output` of a command, which runs again only after a change to one of its files.

    Those are `files`, and any that `files_named_in` finds in the output. A command that failed is
    also tried again after a minute.
    """
    arguments = tuple(arguments)
    key = (root, git_dir, *arguments)
    cached = _cache.get(key)
    is_current = cached and all(file_stamp(file) == was for file, was in cached.stamps.items())
    if cached and is_current and time.monotonic() < cached.expires:
        return cached.text
    stamps = {file: file_stamp(file) for file in files}
    text = output(root, git_dir, *arguments)
    if text and files_named_in:
        stamps = {file: file_stamp(file) for file in files_named_in(text)} | stamps
    if len(_cache) >= _MOST_CACHED:
        _cache.clear()
    expires = time.monotonic() + _RETRY_SECONDS if text is None else float("inf")
    _cache[key] = _CachedOutput(text, stamps, expires)
    return text


def file_stamp(path: str) -> FileStamp:
    """A value that changes whenever the file does, and is None for a missing file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns

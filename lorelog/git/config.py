"""Asks Git for a repository's remote and global ignore file, with includes and rewrites applied."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lorelog.git import program
from lorelog.git.remote_urls import normalise

_URL_KEY = re.compile(r"remote\..+\.(?:push)?url")
_LISTED_URL = re.compile(r"\t(.+) \((?:fetch|push)\)")


class GitConfig(NamedTuple):
    remote: str
    """The remote that the repository's own config file names, spelled by `normalise`."""
    resolved_remote: str
    """The remote that Git would fetch from, after includes and `insteadOf`."""
    excludes_file: str | None
    """The value of `core.excludesFile`, or None if it is not set."""
    own_urls: tuple[str, ...]
    """The URLs behind `remote` and `resolved_remote`."""
    urls: tuple[str, ...]
    """Every URL that the repository fetches from or pushes to, as written and as resolved."""


class _ConfigEntry(NamedTuple):
    file: str
    key: str
    value: str


def read_config(root: str, main: str, git_dir: str, common: str) -> GitConfig | None:
    """The config of the working tree at `root`, or None if Git is missing or cannot read it.

    `main` is the main working tree, and `common` is the Git directory that all worktrees share.
    """
    command = (*_including(git_dir, common), "config", "--list", "--show-origin", "-z")
    listing = program.cached_output(
        root,
        git_dir,
        command,
        usual_files(git_dir, common),
        lambda text: _files_behind(text, root, git_dir),
    )
    return None if listing is None else _parse(listing, root, main, git_dir, common)


def user_config_folder() -> str:
    """The folder of the user's own Git config and default ignore file."""
    return (os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) + "/git"


@lru_cache(maxsize=1_024)
def _parse(listing: str, root: str, main: str, git_dir: str, common: str) -> GitConfig:
    entries, options = _entries(listing), _including(git_dir, common)
    written = _remote_url([entry for entry in entries if entry.file == f"{common}/config"])
    url = _remote_url(entries)
    urls = [entry.value for entry in entries if _URL_KEY.fullmatch(entry.key)]
    if url and any(entry.key.endswith("insteadof") for entry in entries):
        url = program.output(root, git_dir, *options, "ls-remote", "--get-url", "--", url) or url
        urls += _LISTED_URL.findall(program.output(root, git_dir, "remote", "--verbose") or "")
    return GitConfig(
        remote=normalise(written, Path(main)),
        resolved_remote=normalise(url, Path(main)),
        excludes_file={entry.key: entry.value for entry in entries}.get("core.excludesfile"),
        own_urls=(written, url),
        urls=tuple(dict.fromkeys(urls)),
    )


def _including(git_dir: str, common: str) -> tuple[str, ...]:
    """Options that make Git read a repository's config even if the repository is too new for it."""
    return "-c", f"include.path={common}/config", "-c", f"include.path={git_dir}/config.worktree"


def _entries(listing: str) -> list[_ConfigEntry]:
    fields = listing.split("\0")
    return [
        _ConfigEntry(origin.removeprefix("file:"), *setting.partition("\n")[::2])
        for origin, setting in zip(fields[::2], fields[1::2], strict=False)
        if origin.startswith("file:")
    ]


def _remote_url(entries: Sequence[_ConfigEntry]) -> str:
    """The first URL of `origin`, or else of the first remote."""
    urls = [e for e in entries if e.key.startswith("remote.") and e.key.endswith(".url")]
    origins = [entry for entry in urls if entry.key == "remote.origin.url"]
    return next((entry.value for entry in origins + urls), "")


def usual_files(git_dir: str, common: str) -> Iterator[str]:
    """The config files of a repository and of the user, which need not exist."""
    yield from (f"{common}/config", f"{git_dir}/config.worktree")
    yield os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    yield f"{user_config_folder()}/config"


def _files_behind(listing: str, root: str, git_dir: str) -> Iterator[str]:
    """The files that a listing depends on, among them includes that are empty or missing."""
    for file, key, value in _entries(listing):
        yield os.path.join(root, file)
        if key.startswith(("include.", "includeif.")):
            yield os.path.join(root, os.path.dirname(file), os.path.expanduser(value))
        if key.startswith("includeif.onbranch:"):
            yield from (f"{git_dir}/HEAD", f"{git_dir}/reftable/tables.list")

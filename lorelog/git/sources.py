"""Reads where a checkout comes from, for Git, Jujutsu, Mercurial and Subversion."""

import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lorelog.git.checkout import common_dir, git_checkout, path_named_in, read_tail
from lorelog.git.config import read_config
from lorelog.git.remote_urls import folder_behind, normalise, spellings

_CLONED_FROM = re.compile(r"\tclone: from (.+)")
_SUBVERSION_BRANCH = re.compile(r"/(?:trunk|branches|tags)(?:/.*)?$")
_SUBVERSION_URL = """SELECT root, repos_path FROM nodes
                     JOIN repository ON repository.id = repos_id WHERE local_relpath = ''"""


class Sources(NamedTuple):
    """The remotes and the other folders that a checkout has its code from."""

    own_remotes: Sequence[str] = ()
    """The spellings of its main remote."""
    remotes: Sequence[str] = ()
    """The spellings of all its remotes, and of the one that it was first cloned from."""
    folders: Sequence[str] = ()
    """The checkouts on this disk that it shares a repository with, or was cloned from."""
    fingerprint: str = ""
    is_complete: bool = True
    """False if it may have a remote that could not be read."""
    first_move: str = ""
    """The oldest line of its reflog, if it has no remote that a copy could be known by."""


def sources_of(folder: str) -> Sources | None:
    """The sources of the checkout whose top is this folder. None if it is no such top."""
    if checkout := git_checkout(folder):
        found = _in_git(folder, checkout.main, checkout.git_dir)
        return found._replace(fingerprint=checkout.fingerprint)
    if os.path.isdir(f"{folder}/.jj"):
        repository = path_named_in(f"{folder}/.jj/repo") or f"{folder}/.jj/repo"
        git_dir = path_named_in(f"{repository}/store/git_target") or f"{repository}/store/git"
        return _in_git(folder, repository.removesuffix("/.jj/repo"), git_dir)
    if os.path.isdir(f"{folder}/.hg"):
        return _in_mercurial(folder)
    return _in_subversion(folder) if os.path.isdir(f"{folder}/.svn") else None


def _in_git(folder: str, main: str, git_dir: str) -> Sources:
    common = common_dir(git_dir)
    if (config := read_config(folder, main, git_dir, common)) is None:
        return Sources(folders=[main], is_complete=False)
    first_move = ""
    if os.path.isfile(reflog := f"{common}/logs/HEAD"):
        with suppress(OSError), open(reflog, "rb") as file:
            first_move = os.fsdecode(file.readline(4_096))
    found = _from_urls(main, config.own_urls, [*config.urls, *_CLONED_FROM.findall(first_move)])
    return found if found.own_remotes else found._replace(first_move=first_move)


def _in_mercurial(folder: str) -> Sources:
    import configparser

    store = path_named_in(f"{folder}/.hg/sharedpath") or f"{folder}/.hg"
    config = configparser.RawConfigParser(delimiters="=", strict=False)
    main = os.path.dirname(store)
    try:
        config.read_string(read_tail(f"{folder}/.hg/hgrc"))
    except configparser.Error:  # As for an `%include`.
        return Sources(folders=[main], is_complete=False)
    paths = dict(config["paths"]) if "paths" in config else {}
    return _from_urls(main, [paths.get("default", "")], [*paths.values()])


def _in_subversion(folder: str) -> Sources:
    import apsw

    try:
        with closing(apsw.Connection(f"{folder}/.svn/wc.db", apsw.SQLITE_OPEN_READONLY)) as file:
            found = file.execute(_SUBVERSION_URL)
            rows = [(str(root), PurePosixPath(str(path))) for root, path in found]
    except (apsw.Error, UnicodeError):
        return Sources(is_complete=False)
    own = [_SUBVERSION_BRANCH.sub("", f"{root}/{'/'.join(path.parts)}") for root, path in rows]
    # A working copy of a subfolder is a part of each folder above it.
    urls = [f"{root}/{'/'.join(p.parts)}" for root, path in rows for p in (path, *path.parents)]
    return _from_urls(folder, own, urls)


def _from_urls(main: str, own_urls: Sequence[str], urls: Sequence[str]) -> Sources:
    base = Path(main)
    spelled = {url: spellings(url, base) for url in (*own_urls, *urls)}

    def remotes_of(chosen: Sequence[str]) -> list[str]:
        return [
            remote for url in chosen for remote in spelled[url] or [normalise(url, base)] if url
        ]

    folders = [main, *filter(None, (folder_behind(url.strip(), base) for url in spelled))]
    is_complete = None not in spelled.values()
    return Sources(remotes_of(own_urls), remotes_of([*spelled]), folders, "", is_complete)

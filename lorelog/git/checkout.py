"""Finds the checkout that holds a directory, and reads its refs, reflog and index.

Git is asked about the config, the index and reftables, and its answers are cached until their
files change. Refs and reflogs that are plain files are read directly: they change with every
commit, and a hook must not wait for a process each time.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec

from lorelog.git import program
from lorelog.git.config import read_config
from lorelog.system.files import folder_fingerprint

ROOT_MARKS = (".git", ".jj", ".hg", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile")
_REFLOG = re.compile(r"^\w+ (\w+) [^\t\n]*> (\d{1,12}) [+-]\d+", re.MULTILINE)
_REFTABLE_LOG = re.compile(r"^(\w+) HEAD@\{(\d+)\} (.*)", re.MULTILINE)
_MOST_REFTABLE_MOVES = 5_000
_MOST_BYTES = 1 << 22
_MOST_SCANNED = 2_000


class Checkout(msgspec.Struct, frozen=True):
    """A Git working tree, or another folder that is the top of a project."""

    root: str
    """The top of this working tree."""
    main: str
    """The top of the main working tree, which all worktrees share."""
    git_dir: str = ""
    remote: str = ""
    """The remote as the repository's own config file has it. Project IDs derive from it."""
    fingerprint: str = ""
    """An identifier that stays the same when the folder is renamed, and differs for a copy."""
    loose: bool = False
    """Nothing marks this folder as the top of a project."""
    resolved_remote: str = ""
    """The remote that Git would fetch from, after includes and `insteadOf`."""
    remote_unknown: bool = False
    """Git is missing or could not read the config, so there may be a remote that is not given."""


def checkout_of(directory: str) -> Checkout:
    """The checkout that holds a directory, given as a real path that need not exist any more."""
    candidates = possible_roots(directory)
    for folder in candidates:
        if checkout := git_checkout(folder):
            return checkout
    for names in (ROOT_MARKS[1:], _MANIFESTS):
        for folder in candidates:
            if any(os.path.exists(f"{folder}/{name}") for name in names):
                return Checkout(folder, folder, fingerprint=folder_fingerprint(folder))
    return Checkout(directory, directory, fingerprint=folder_fingerprint(directory), loose=True)


def worktrees_of(checkout: Checkout) -> list[str]:
    """The top folders of the repository's linked working trees."""
    if not checkout.git_dir:
        return []
    links = Path(common_dir(checkout.git_dir)).glob("worktrees/*/gitdir")
    targets = (link.parent / read_tail(str(link)).strip() for link in links)
    return [os.path.dirname(os.path.realpath(target)) for target in targets]


def checkouts_below(folder: str) -> list[str]:
    """The checkouts of any version control system in a folder, down to three levels below it."""
    found, level = [], [folder]
    for _ in range(4):
        roots = [each for each in level if is_checkout(each)]
        found += roots
        level = [*islice(_folders_in(e for e in level if e not in roots), _MOST_SCANNED)]
    return found


def is_checkout(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in ROOT_MARKS)


def shared_folders() -> set[str]:
    """The folders that hold unrelated projects, and so are never the top of another folder's."""
    return {_real_home(os.path.expanduser("~")), "/", "/tmp", "/private/tmp"}


@cache
def _real_home(home: str) -> str:
    return os.path.realpath(home)


def _folders_in(folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        with suppress(OSError, ValueError), os.scandir(folder) as entries:
            yield from (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))


def head_of(checkout: Checkout) -> tuple[str, str]:
    """The current branch and commit. Either may be empty."""
    head = _ref_value(checkout, checkout.git_dir, "HEAD") if checkout.git_dir else ""
    if not head.startswith("ref: "):
        return "", head
    ref = head.removeprefix("ref: ")
    return ref.removeprefix("refs/heads/"), commit_at(checkout, ref)


def commit_at(checkout: Checkout, ref: str) -> str:
    """The commit that a full ref name points to, or an empty string if there is no such ref."""
    common = common_dir(checkout.git_dir)
    if ".." not in ref and (commit := _ref_value(checkout, common, ref)):
        return commit
    packed = read_tail(f"{common}/packed-refs").partition(f" {ref}\n")
    return packed[0].rpartition("\n")[2] if packed[1] else ""


def history_of(checkout: Checkout) -> list[tuple[int, str]]:
    """When HEAD moved (in seconds since 1970) and to which commit, oldest first."""
    return [(int(seconds), commit) for commit, seconds in _REFLOG.findall(_reflog(checkout))]


def last_tip_of(checkout: Checkout, branch: str) -> str:
    """The commit that a branch had when this checkout last left it, even if it is deleted."""
    left = rf"(?m)^(\w+) [^\t\n]*\tcheckout: moving from {re.escape(branch)} to "
    return next(reversed(re.findall(left, _reflog(checkout))), "")


def was_merged_here(checkout: Checkout, branch: str) -> bool:
    """Whether this checkout has merged the branch since it last left the branch."""
    log = _reflog(checkout)
    merged = max(log.rfind(f"\tmerge {branch}: "), log.rfind(f"Merge branch '{branch}'"))
    return merged > log.rfind(f"\tcheckout: moving from {branch} to ")


def was_checked_out(checkout: Checkout, branch: str) -> bool:
    """Whether this working tree is on the branch, or has been."""
    return head_of(checkout)[0] == branch or bool(last_tip_of(checkout, branch))


def has_known_branch(checkout: Checkout, branch: str) -> bool:
    """Whether the repository has the branch, or this working tree's reflog names it."""
    in_the_log = rf"(?m)[ /]{re.escape(branch)}(?: to |$|:)"
    return bool(
        head_of(checkout)[0] == branch
        or commit_at(checkout, f"refs/heads/{branch}")
        or re.search(in_the_log, _reflog(checkout))
    )


def was_ever_tracked(checkout: Checkout, path: str) -> bool:
    """Whether any commit has a file or folder, given by its full path."""
    command = ("--literal-pathspecs", "rev-list", "-1", "--all", "--", path)
    return bool(program.cached_output(checkout.root, checkout.git_dir, command, ()))


def trunks_of(checkout: Checkout) -> set[str]:
    """The names that the repository's default branch may have."""
    default = _ref_value(checkout, common_dir(checkout.git_dir), "refs/remotes/origin/HEAD")
    return {"main", "master", default.partition("refs/remotes/origin/")[2] or "main"}


def is_tracked(checkout: Checkout, path: str) -> bool:
    """Whether Git's index lists a file, given by its path from the top of the working tree."""
    if not (checkout.git_dir and path):
        return False
    index = [f"{checkout.git_dir}/index"]
    listed = program.cached_output(checkout.root, checkout.git_dir, ("ls-files", "-z"), index)
    return f"\0{path}\0" in f"\0{listed or ''}"


def package_of(checkout: Checkout, subdirectory: str) -> str:
    """The package of a monorepo that holds this folder; the folder itself if none does."""
    folder = subdirectory
    while folder and not any(os.path.exists(f"{checkout.root}/{folder}/{m}") for m in _MANIFESTS):
        folder = os.path.dirname(folder)
    return folder or subdirectory


def _ref_value(checkout: Checkout, folder: str, ref: str) -> str:
    """What a ref in a Git directory holds: a commit, or `ref: ` and the name of another ref."""
    if not os.path.isdir(f"{folder}/reftable"):
        return read_tail(f"{folder}/{ref}").strip()
    if ref.endswith("HEAD") and (target := _ask_reftable(checkout, "symbolic-ref", "-q", ref)):
        return f"ref: {target}"
    if ref == "HEAD":
        return _ask_reftable(checkout, "rev-parse", "--verify", "-q", ref)
    listed = _ask_reftable(checkout, "for-each-ref", "--format=%(refname) %(objectname)")
    return f"\n{listed}".partition(f"\n{ref} ")[2].partition("\n")[0]


def _reflog(checkout: Checkout) -> str:
    """The latest moves of HEAD, oldest first, in the format of the file `logs/HEAD`."""
    if not checkout.git_dir:
        return ""
    if not os.path.isdir(f"{checkout.git_dir}/reftable"):
        return read_tail(f"{checkout.git_dir}/logs/HEAD")
    options = (f"-{_MOST_REFTABLE_MOVES}", "--no-show-signature", "--date=unix")
    log = _ask_reftable(checkout, "log", "-g", *options, "--format=%H %gd %gs", "HEAD", "--")
    lines, before = [], "0"
    for commit, seconds, action in reversed(_REFTABLE_LOG.findall(log)):
        lines.append(f"{before} {commit} <> {seconds} +0000\t{action}\n")
        before = commit
    return "".join(lines)


def _ask_reftable(checkout: Checkout, *command: str) -> str:
    git_dir = checkout.git_dir
    tables = [f"{folder}/reftable/tables.list" for folder in (git_dir, common_dir(git_dir))]
    return (program.cached_output(checkout.root, git_dir, command, tables) or "").strip()


def possible_roots(directory: str) -> list[str]:
    """A directory and its parents, short of the home folder, which may be a repository itself."""
    shared, folders = shared_folders(), [directory]
    while folders[-1] not in shared and (parent := os.path.dirname(folders[-1])) not in shared:
        if parent == folders[-1]:  # It is `//`, which a shell keeps, or a relative path has ended.
            break
        folders.append(parent)
    return folders


def git_checkout(folder: str) -> Checkout | None:
    if not (git_dir := git_dir_of(folder)):
        return None
    common = common_dir(git_dir)
    main = folder if common == git_dir else common.removesuffix("/.git")
    fingerprint = folder_fingerprint(common) or _fallback_fingerprint(common)
    if (config := read_config(folder, main, git_dir, common)) is None:
        return Checkout(folder, main, git_dir, "", fingerprint, remote_unknown=True)
    return Checkout(
        folder, main, git_dir, config.remote, fingerprint, resolved_remote=config.resolved_remote
    )


def git_dir_of(folder: str) -> str:
    """The Git directory of the working tree whose top is this folder, or else an empty string."""
    git_dir = f"{folder}/.git"
    if os.path.isfile(git_dir):
        return os.path.realpath(os.path.join(folder, read_tail(git_dir).partition(":")[2].strip()))
    return git_dir if os.path.isdir(git_dir) else ""


def common_dir(git_dir: str) -> str:
    """The Git directory that all of a repository's worktrees share."""
    return path_named_in(f"{git_dir}/commondir") or git_dir


def path_named_in(pointer: str) -> str:
    """The real path that a file names, relative to the file's folder. Empty if there is none."""
    target = read_tail(pointer).strip()
    return os.path.realpath(os.path.join(os.path.dirname(pointer), target)) if target else ""


def _fallback_fingerprint(git_dir: str) -> str:
    """A fingerprint where files have no birth time. Git writes `description` only once."""
    with suppress(OSError):
        return f"{os.stat(git_dir).st_ino}:{os.stat(f'{git_dir}/description').st_mtime_ns}"
    return ""


def read_tail(path: str) -> str:
    """The last 4 MiB of a regular file, or an empty string for anything else."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb", buffering=0) as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MOST_BYTES))
                return file.read().decode(errors="replace").replace("\0", "")
    return ""

"""What a directory belongs to, read from Git's own files. No Git process is started."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from lorelog.git.remote_urls import normalise
from lorelog.system.files import birth_of

_ROOT_MARKS = (".hg", ".jj", ".svn")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Gemfile")
_REMOTE = re.compile(
    r'^[ \t]*\[remote "([^"\n]*)"\][^[]*?^[ \t]*url\s*=\s*"?([^"\n]*)', re.I | re.M
)
_REFLOG = re.compile(r"^\w+ (\w+) [^\t\n]*> (\d{1,12}) [+-]\d+", re.MULTILINE)
_MOST_BYTES = 1 << 22


class Checkout(msgspec.Struct, frozen=True):
    root: str
    """The top of this working tree."""
    main: str
    """The top of the main working tree, which all worktrees share."""
    git_dir: str = ""
    remote: str = ""
    fingerprint: str = ""
    """Stays the same when the folder is renamed, and differs for a copy."""
    loose: bool = False
    """Nothing marks this folder as the top of a project."""


def checkout_of(directory: str) -> Checkout:
    """`directory` is a real path, and need not exist any more."""
    candidates = _upwards(directory)
    for folder in candidates:
        if checkout := _git_checkout(folder):
            return checkout
    for names in (_ROOT_MARKS, _MANIFESTS):
        for folder in candidates:
            if any(os.path.exists(f"{folder}/{name}") for name in names):
                return Checkout(folder, folder, fingerprint=birth_of(folder))
    return Checkout(directory, directory, fingerprint=birth_of(directory), loose=True)


def worktrees_of(checkout: Checkout) -> list[str]:
    """The tops of its repository's linked working trees."""
    if not checkout.git_dir:
        return []
    links = Path(common_dir(checkout.git_dir)).glob("worktrees/*/gitdir")
    targets = (link.parent / _read(str(link)).strip().replace("\0", "") for link in links)
    return [os.path.dirname(os.path.realpath(target)) for target in targets]


def traits_of(checkout: Checkout) -> list[str]:
    """What its folder is known by, first whatever best survives a rename and `git init`."""
    return [*filter(None, (birth_of(checkout.main), checkout.fingerprint, checkout.main))]


def head_of(checkout: Checkout) -> tuple[str, str]:
    """The current branch and commit. Either may be empty."""
    head = _read(f"{checkout.git_dir}/HEAD").strip() if checkout.git_dir else ""
    if not head.startswith("ref: "):
        return "", head
    ref = head.removeprefix("ref: ")
    branch = ref.removeprefix("refs/heads/")
    is_placeholder = branch == ".invalid"  # Git's, under reftable.
    return "" if is_placeholder else branch, commit_at(checkout, ref)


def commit_at(checkout: Checkout, ref: str) -> str:
    """Empty if there is no such ref."""
    common = common_dir(checkout.git_dir)
    if ".." not in ref and (commit := _read(f"{common}/{ref}").strip()):
        return commit
    packed = _read(f"{common}/packed-refs").partition(f" {ref}\n")
    return packed[0].rpartition("\n")[2] if packed[1] else ""


def history_of(checkout: Checkout) -> list[tuple[int, str]]:
    """When HEAD moved (in seconds since 1970) and to which commit, oldest first."""
    log = _read(f"{checkout.git_dir}/logs/HEAD") if checkout.git_dir else ""
    return [(int(seconds), commit) for commit, seconds in _REFLOG.findall(log)]


def last_tip_of(checkout: Checkout, branch: str) -> str:
    """The commit that a branch had when this checkout last left it, even if it is deleted."""
    left = rf"(?m)^(\w+) [^\t\n]*\tcheckout: moving from {re.escape(branch)} to "
    return next(reversed(re.findall(left, _read(f"{checkout.git_dir}/logs/HEAD"))), "")


def was_merged_here(checkout: Checkout, branch: str) -> bool:
    """Whether the last that this checkout did with the branch was to merge it."""
    log = _read(f"{checkout.git_dir}/logs/HEAD")
    merged = max(log.rfind(f"\tmerge {branch}: "), log.rfind(f"Merge branch '{branch}'"))
    return merged > log.rfind(f"\tcheckout: moving from {branch} to ")


def trunks_of(checkout: Checkout) -> set[str]:
    """The names that the branch may have into which others are merged."""
    default = _read(f"{common_dir(checkout.git_dir)}/refs/remotes/origin/HEAD").strip()
    return {"main", "master", default.partition("refs/remotes/origin/")[2] or "main"}


def is_tracked(checkout: Checkout, path: str) -> bool:
    """Whether Git's index lists the file. False for an index that abbreviates its paths."""
    name = os.fsencode(path)
    index = Path(checkout.git_dir, "index")
    with suppress(OSError, OverflowError):
        entry = len(name).to_bytes(2, "big") + name + b"\0"
        return bool(checkout.git_dir) and index.is_file() and entry in index.read_bytes()
    return False


def part_of(checkout: Checkout, subdirectory: str) -> str:
    """The package of a monorepo that holds this folder; the folder itself if none does."""
    folder = subdirectory
    while folder and not any(os.path.exists(f"{checkout.root}/{folder}/{m}") for m in _MANIFESTS):
        folder = os.path.dirname(folder)
    return folder or subdirectory


def _upwards(directory: str) -> list[str]:
    """A repository of dotfiles in the home folder does not own every folder below it."""
    shared = {os.path.realpath(os.path.expanduser("~")), "/", "/tmp", "/private/tmp"}
    folders = [directory]
    while folders[-1] not in shared and (parent := os.path.dirname(folders[-1])) not in shared:
        folders.append(parent)
    return folders


def _git_checkout(folder: str) -> Checkout | None:
    if not (git_dir := git_dir_of(folder)):
        return None
    common = common_dir(git_dir)
    main = folder if common == git_dir else common.removesuffix("/.git")
    urls = dict(_REMOTE.findall(_read(f"{common}/config")))
    remote = normalise(urls.get("origin") or next(iter(urls.values()), ""), Path(main))
    return Checkout(folder, main, git_dir, remote, birth_of(common) or _first_file(common))


def git_dir_of(folder: str) -> str:
    """Empty unless the folder is the top of a working tree."""
    git_dir = f"{folder}/.git"
    if os.path.isfile(git_dir):
        return os.path.realpath(os.path.join(folder, _read(git_dir).partition(":")[2].strip()))
    return git_dir if os.path.isdir(git_dir) else ""


def common_dir(git_dir: str) -> str:
    relative = _read(f"{git_dir}/commondir").strip()
    return os.path.realpath(os.path.join(git_dir, relative)) if relative else git_dir


def _first_file(git_dir: str) -> str:
    """For file systems that tell no birth: Git writes `description` once, with the repository."""
    with suppress(OSError):
        return f"{os.stat(git_dir).st_ino}:{os.stat(f'{git_dir}/description').st_mtime_ns}"
    return ""


def _read(path: str) -> str:
    """The end of a regular file; empty for anything else."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb", buffering=0) as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MOST_BYTES))
                return file.read().decode(errors="replace").replace("\0", "")
    return ""

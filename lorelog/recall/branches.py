"""Whether the branch that a memory came from has been merged. Only `is_merged` runs Git."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from lorelog.git.checkout import (
    Checkout,
    commit_at,
    common_dir,
    head_of,
    last_tip_of,
    trunks_of,
    was_merged_here,
)
from projections.memory_queries import Memory

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_GIT_SECONDS = 5
_MOST_COMMITS = 500
_MOST_FILES = 200
_PATCH = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv")


class BranchRef(NamedTuple):
    """Where a memory was learned, seen from a checkout of another branch."""

    checkout: Checkout
    branch: str
    commit: str


Judge = Callable[[BranchRef], bool | None]
"""Says whether an offshoot is merged; None if it cannot say yet."""


def elsewhere(checkout: Checkout, branch: str) -> bool:
    """Whether the branch is neither the one checked out nor the trunk."""
    if not (checkout.git_dir and branch) or branch == "HEAD":
        return False
    return branch not in trunks_of(checkout) and branch != head_of(checkout)[0]


def branch_refs(checkout: Checkout, memories: Iterable[Memory]) -> list[BranchRef]:
    places = dict.fromkeys((m.circumstances.branch, m.circumstances.commit) for m in memories)
    others = {branch for branch in {branch for branch, _ in places} if elsewhere(checkout, branch)}
    return [BranchRef(checkout, branch, commit) for branch, commit in places if branch in others]


def stamp_of(branch_ref: BranchRef) -> tuple[int, ...]:
    """Changes when a ref that matters may have moved: Git renames a file over the old one."""
    git_dir = branch_ref.checkout.git_dir
    folder = os.path.dirname(branch_ref.branch)
    shared = ("packed-refs", "reftable", "refs/heads", f"refs/heads/{folder}")
    remote = ("refs/remotes/origin", f"refs/remotes/origin/{folder}")
    paths = [f"{git_dir}/{name}" for name in ("HEAD", "logs/HEAD", "FETCH_HEAD")]
    common = common_dir(git_dir)
    return tuple(
        _changed_at(path) for path in (*paths, *(f"{common}/{n}" for n in shared + remote))
    )


def seems_merged(branch_ref: BranchRef) -> bool:
    """A guess from Git's files, for until Git has been asked. Most deleted branches were merged."""
    checkout, branch, _ = branch_ref
    tips = (commit_at(checkout, f"refs/{at}/{branch}") for at in ("heads", "remotes/origin"))
    tip = next(filter(None, tips), "")
    return tip in ("", head_of(checkout)[1]) or was_merged_here(checkout, branch)


def is_merged(branch_ref: BranchRef) -> bool:
    """Whether its work is in this checkout or in the trunk, by a merge, a rebase or a squash.

    True also if Git cannot tell, as of a branch that was never fetched: a label that nothing
    could ever take off would be worse than none.
    """
    return _is_merged(branch_ref, stamp_of(branch_ref))


@lru_cache(maxsize=256)
def _is_merged(branch_ref: BranchRef, stamp: object) -> bool:
    """`stamp` is there to key the cache."""
    git = _Git(branch_ref.checkout)
    targets = {*git.run("rev-parse", "--verify", "--quiet", "HEAD").split()}
    targets.update(tip for trunk in trunks_of(branch_ref.checkout) for tip in git.tips(trunk))
    learned_at = git.resolve(branch_ref.commit)
    tips = git.tips(branch_ref.branch)
    tip = tips[0] if tips else git.resolve(last_tip_of(branch_ref.checkout, branch_ref.branch))
    if not (tip := tip or learned_at):
        return True
    # A branch may go on after a merge. But where it started from was never its own work.
    is_own_work = learned_at and git.start_of(branch_ref.branch) not in ("", learned_at)
    if is_own_work and any(git.base_of(learned_at, target) == learned_at for target in targets):
        return True
    return not targets or any(_holds(branch_ref.checkout, target, tip) for target in targets)


@lru_cache(maxsize=256)
def _holds(checkout: Checkout, target: str, tip: str) -> bool:
    """A rebase or a squash makes other commits, with the same patches to the branch's files."""
    git = _Git(checkout)
    if (base := git.base_of(tip, target)) in (tip, ""):
        return base == tip
    listed = git.run("diff-tree", "-r", "-z", "--name-only", base, tip)
    files = listed.split("\0")[:-1][:_MOST_FILES]
    theirs = git.patches_of(base, target, files) if files else set()
    if not theirs:
        return False
    squashed = git.patches_in(git.run("diff-tree", *_PATCH, base, tip, "--", *files))
    return any(ours and ours <= theirs for ours in (squashed, git.patches_of(base, tip, files)))


class _Git:
    """Reads a repository. A branch's name may be a teammate's, so it must be a ref that exists."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    @cached_property
    def _refs(self) -> dict[str, str]:
        listed = self.run("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.rpartition(" ")[::2] for line in listed.splitlines())

    def tips(self, branch: str) -> list[str]:
        """Ours first, then the remotes'."""
        name = re.compile(rf"refs/(?:heads|remotes/[^/]+)/{re.escape(branch)}")
        return [tip for ref, tip in self._refs.items() if name.fullmatch(ref)]

    def resolve(self, commit: str) -> str:
        if not _COMMIT.fullmatch(commit):
            return ""
        return self.run("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}").strip()

    def start_of(self, branch: str) -> str:
        if (ref := f"refs/heads/{branch}") not in self._refs:
            return ""
        return self.run("rev-list", "--walk-reflogs", ref, "--").strip().rpartition("\n")[2]

    def base_of(self, one: str, other: str) -> str:
        return self.run("merge-base", one, other).strip()

    def run(self, *arguments: str, stdin: str = "") -> str:
        """What Git printed; nothing if it is missing, slow or fails."""
        import subprocess

        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                ["git", "--no-optional-locks", "-c", "protocol.allow=never", *arguments],
                cwd=self._checkout.root,
                env=environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"},
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="surrogateescape",
                timeout=_GIT_SECONDS,
                check=True,
            ).stdout
        return ""

    def patches_of(self, base: str, tip: str, files: list[str]) -> set[str]:
        """Of the first commits after `base`, among which a merge is likeliest."""
        commits = self.run("rev-list", "--reverse", "--no-merges", f"{base}..{tip}", "--", *files)
        listed = "".join(commits.splitlines(keepends=True)[:_MOST_COMMITS])
        return self.patches_in(
            self.run("diff-tree", "--stdin", *_PATCH, "--", *files, stdin=listed)
        )

    def patches_in(self, diffs: str) -> set[str]:
        listed = self.run("patch-id", "--stable", stdin=diffs) if diffs else ""
        return {line.partition(" ")[0] for line in listed.splitlines()}


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0

"""Finds out whether the branch on which a memory was learned has been merged."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from lorelog.git import program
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
_MOST_COMMITS = 500
_MOST_FILES = 200
_PATCH = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv")


class BranchRef(NamedTuple):
    """The branch and commit of a memory, with the checkout in which to look for them."""

    checkout: Checkout
    branch: str
    commit: str


MergeCheck = Callable[[BranchRef], bool | None]
"""A function that says whether a branch is merged, or None if that is not known yet."""


def is_other_branch(checkout: Checkout, branch: str) -> bool:
    """Whether the branch is neither the one checked out nor the trunk."""
    if not (checkout.git_dir and branch) or branch == "HEAD":
        return False
    return branch not in trunks_of(checkout) and branch != head_of(checkout)[0]


def branch_refs(checkout: Checkout, memories: Iterable[Memory]) -> list[BranchRef]:
    """The branches and commits of these memories, except the current branch and the trunk."""
    places = dict.fromkeys((m.circumstances.branch, m.circumstances.commit) for m in memories)
    others = {
        branch for branch in {branch for branch, _ in places} if is_other_branch(checkout, branch)
    }
    return [BranchRef(checkout, branch, commit) for branch, commit in places if branch in others]


def stamp_of(branch_ref: BranchRef) -> tuple[program.FileStamp, ...]:
    """A value that changes whenever the branch, the trunk or HEAD may have moved.

    Git moves a ref by renaming a file, which also changes the folder that holds the file.
    """
    git_dir = branch_ref.checkout.git_dir
    folder = os.path.dirname(branch_ref.branch)
    shared = ("packed-refs", "reftable", "refs/heads", f"refs/heads/{folder}")
    remote = ("refs/remotes/origin", f"refs/remotes/origin/{folder}")
    paths = [f"{git_dir}/{name}" for name in ("HEAD", "logs/HEAD", "FETCH_HEAD", "reftable")]
    common = common_dir(git_dir)
    paths += [f"{common}/{name}" for name in shared + remote]
    return tuple(map(program.file_stamp, paths))


def seems_merged(branch_ref: BranchRef) -> bool:
    """Guess from the refs and the reflog whether a branch is merged, as most deleted ones are."""
    checkout, branch, _ = branch_ref
    tips = (commit_at(checkout, f"refs/{at}/{branch}") for at in ("heads", "remotes/origin"))
    tip = next(filter(None, tips), "")
    return tip in ("", head_of(checkout)[1]) or was_merged_here(checkout, branch)


def is_merged(branch_ref: BranchRef) -> bool:
    """Whether a branch's work is in this checkout or the trunk, by a merge, rebase or squash.

    True also if Git cannot tell, as of a branch that was never fetched: a label that nothing
    could ever take off would be worse than none.
    """
    return _is_merged(branch_ref, stamp_of(branch_ref))


@lru_cache(maxsize=256)
def _is_merged(branch_ref: BranchRef, stamp: object) -> bool:
    """The uncached work of `is_merged`. `stamp` only keys the cache."""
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
    return not targets or any(
        _contains_changes(branch_ref.checkout, target, tip) for target in targets
    )


@lru_cache(maxsize=256)
def _contains_changes(checkout: Checkout, target: str, tip: str) -> bool:
    """Whether `target` has the commits up to `tip`, or their patches after a rebase or squash."""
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
        """The commits at the tip of a branch: the local one first, then those of the remotes."""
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
        checkout = self._checkout
        return program.output(checkout.root, checkout.git_dir, *arguments, stdin=stdin) or ""

    def patches_of(self, base: str, tip: str, files: list[str]) -> set[str]:
        """The patch IDs of the first commits after `base`, among which a merge is likeliest."""
        commits = self.run("rev-list", "--reverse", "--no-merges", f"{base}..{tip}", "--", *files)
        listed = "".join(commits.splitlines(keepends=True)[:_MOST_COMMITS])
        return self.patches_in(
            self.run("diff-tree", "--stdin", *_PATCH, "--", *files, stdin=listed)
        )

    def patches_in(self, diffs: str) -> set[str]:
        listed = self.run("patch-id", "--stable", stdin=diffs) if diffs else ""
        return {line.partition(" ")[0] for line in listed.splitlines()}

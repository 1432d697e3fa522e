"""Works out which repository a folder that is gone was a worktree of."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from lorelog.git.checkout import (
    Checkout,
    checkout_of,
    commit_at,
    git_checkout,
    trunks_of,
    was_checked_out,
    worktrees_of,
)

_MOST_SIBLINGS = 200
# The folders in which Conductor, Cursor, Codex, workmux and others keep a worktree for each task.
_LAYOUTS = [
    re.compile(rf"(?P<root>{layout})(?:/|$)")
    for layout in (
        r"(?P<parent>.*)/(?P<name>[^/.][^/]*)/\.(?:claude/worktrees|conductor)/[^/]+",
        r"(?P<parent>.*/\.codex/worktrees)/[^/]+/(?P<name>[^/]+)",
        r"(?P<parent>.*/(?:conductor/workspaces|\.?(?:claude-)?worktrees))/(?P<name>[^/]+)/[^/]+",
        r"(?P<parent>.*)/(?P<name>[^/.][^/]*?)(?:\.|-|__?)worktrees/[^/]+",
    )
]


class FormerCheckout(NamedTuple):
    checkout: Checkout
    is_guess: bool = False
    """Only one name speaks for it, of a folder or of a branch, and another's may be the same."""


def repository_of(
    folder: str, branch: str, known: Callable[[], Iterable[str]]
) -> FormerCheckout | None:
    """The removed worktree that held a folder, as a checkout of its repository.

    `branch` is the one that was checked out there, and `known` lists folders of the repositories
    that come into question. Evidence that fits two of them counts for neither.
    """
    layout = _layout_of(folder)
    root = layout["root"] if layout else folder
    nearby = [f"{layout['parent']}/{layout['name']}"] if layout else []
    siblings = _worktrees_in(os.path.dirname(root))
    checkouts = [*siblings, *map(checkout_of, filter(os.path.isdir, {*nearby, *known()}))]
    by_main = {each.main: each for each in checkouts if each.git_dir}
    repositories = [git_checkout(main) or by_main[main] for main in sorted(by_main)]
    for repository in repositories:  # Git lists a worktree that was only deleted.
        for listed in worktrees_of(repository):
            if f"{folder}/".startswith(f"{listed}/"):
                return FormerCheckout(replace(repository, root=listed))
    named = {each for each in repositories if layout and layout["name"] in _names_of(each)}
    branched = {each for each in repositories if _has_had_a_worktree_on(each, branch, folder)}
    around = {sibling.main for sibling in siblings} if layout else ()
    for found, is_guess in (
        ({each for each in repositories if each.main in nearby}, False),
        ({each for each in repositories if each.main in around}, False),
        (named & branched, False),
        (named, True),
        (branched, True),
    ):
        if len(found) == 1:
            return FormerCheckout(replace(found.pop(), root=root), is_guess)
    return None


def task_folder_of(folder: str) -> tuple[str, str] | None:
    """The top of a tool's worktree, and a path that all the worktrees of its repository share."""
    if (layout := _layout_of(folder)) is None:
        return None
    return layout["root"], f"{layout['parent']}/{layout['name']}"


def _layout_of(folder: str) -> re.Match[str] | None:
    return next(filter(None, (layout.match(folder) for layout in _LAYOUTS)), None)


def _worktrees_in(folder: str) -> list[Checkout]:
    with suppress(OSError), os.scandir(folder) as entries:
        paths = (entry.path for entry in islice(entries, _MOST_SIBLINGS))
        linked = (path for path in paths if os.path.isfile(f"{path}/.git"))
        return [*filter(None, map(git_checkout, linked))]
    return []


def _names_of(repository: Checkout) -> set[str]:
    return {os.path.basename(repository.main), repository.resolved_remote.rpartition("/")[2]} - {""}


def _has_had_a_worktree_on(repository: Checkout, branch: str, folder: str) -> bool:
    """Whether the branch is the repository's, and was worked on outside its main working tree."""
    if branch in trunks_of(repository) or not commit_at(repository, f"refs/heads/{branch}"):
        return False
    is_named_after_it = any(name in os.path.basename(folder) for name in _names_of(repository))
    return is_named_after_it or not was_checked_out(repository, branch)

"""Works out which repository a folder that is gone was a worktree of."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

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


def repository_of(
    folder: str, branch: str, known: Callable[[], Iterable[str]]
) -> tuple[str, Checkout] | None:
    """The top of the removed worktree that held a folder, and its repository's checkout.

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
                return listed, repository
    tests: list[Callable[[Checkout], object]] = [
        lambda each: layout and each.main in nearby,
        lambda each: layout and any(sibling.main == each.main for sibling in siblings),
        lambda each: layout and layout["name"] in _names_of(each),
        lambda each: _has_had_a_worktree_on(each, branch, folder),
    ]
    for test in tests:
        if len(found := [*filter(test, repositories)]) == 1:
            return root, found[0]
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

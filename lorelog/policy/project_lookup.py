"""Finds the project that a folder belongs to, even if the folder is gone. It writes nothing."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from ledger.event import Draft
from ledger.kinds import ProjectCard, ProjectLocated
from lorelog.config.settings import Settings
from lorelog.git import removed_worktrees
from lorelog.git.checkout import (
    Checkout,
    checkout_of,
    has_known_branch,
    is_checkout,
    possible_roots,
    shared_folders,
    was_ever_tracked,
)
from lorelog.git.removed_worktrees import FormerCheckout
from lorelog.policy.places import id_for
from lorelog.system.files import folder_fingerprint
from lorelog.text.jsonl import well_formed
from projections import pools, projects, relations
from projections.index import Index
from projections.projects import Location, Project

_COMMENT = re.compile(r"(?:\.git)?\s*[#;].*")


class Clues(NamedTuple):
    """What else can tell the project of a folder that is gone."""

    remote: str = ""
    branch: str = ""
    nearby: Callable[[], Iterable[str]] = tuple
    """Lists more folders, whose repositories it may have been a worktree of."""


class Found(NamedTuple):
    project: Project
    checkout: Checkout
    unrecorded: tuple[Draft, ...]
    """The event that says so, if the ledger lacks it."""
    is_unplaced: bool
    """The checkout is gone, and nothing tells what it was."""
    is_guess: bool = False
    """The checkout is gone, and may have been another repository's of the same name."""


def find_project(index: Index, settings: Settings, real: str, clues: Clues) -> Found:
    """Find the project of a folder, which is given by its real path.

    A project that has a permission, such as a team's binding, gets no folder on a guess.
    """
    present = checkout_of(real)
    is_replaced = _has_replaced_a_checkout(present, real, clues.branch)
    former = _former_checkout(index, real, present, clues, is_replaced=is_replaced)
    found = _project_of(index, settings, former.checkout if former else present)
    if former:
        found = found._replace(is_guess=former.is_guess)
    elif is_replaced:
        found = found._replace(is_unplaced=True)
    may_be_a_clone = not (former or os.path.isdir(real) or not present.git_dir)
    if (
        (found.is_guess or found.is_unplaced or may_be_a_clone)
        and _has_a_permission(index, found.project)
        and not (may_be_a_clone and was_ever_tracked(present, real))
    ):
        alone = Checkout(*(removed_worktrees.task_folder_of(real) or (real, real)))
        found = _project_of(index, settings, alone)._replace(is_unplaced=True)
    return found


def _project_of(index: Index, settings: Settings, checkout: Checkout) -> Found:
    path = well_formed(checkout.main)
    seen = projects.last_seen(index, path, checkout.fingerprint)
    resolved = checkout.resolved_remote or checkout.remote
    if checkout.remote_unknown and seen and checkout.fingerprint == seen.fingerprint:
        resolved = seen.remote
    joins = settings.projects.join_by_remote
    remote, written = (resolved, checkout.remote) if joins else ("", "")
    project = (
        _project_seen_at(index, checkout, resolved, seen, joins)
        or projects.with_alias(index, checkout.remote)
        or (projects.with_alias(index, resolved) if resolved != checkout.remote else None)
        or (projects.with_remote(index, written) if written not in ("", remote) else None)
        or _new_project(id_for(path, checkout.fingerprint, written), path, remote)
    )
    seen = seen if seen and seen.project in project.members else None
    linked = bool(seen and seen.linked)
    if remote and not linked and remote not in project.remotes:
        project = _with_remote(index, project, remote)
    # The card names the folder's own record, since that is what the remote joins to another.
    card = ProjectCard(seen.project if seen else project.id, project.name, "" if linked else remote)
    is_gone = not os.path.isdir(checkout.root)
    is_recorded = (
        seen is not None
        and seen.path == path
        and (seen.remote == card.remote or (is_gone and not card.remote))
        and checkout.fingerprint in ("", seen.fingerprint)
    )
    located = ProjectLocated(
        project=card, path=path, fingerprint=checkout.fingerprint, linked=linked
    )
    is_known = checkout.git_dir or resolved or project.remotes or (seen and seen.fingerprint)
    unrecorded = () if is_recorded else (Draft(located),)
    return Found(project, checkout, unrecorded, is_gone and not is_known)


def _has_replaced_a_checkout(present: Checkout, real: str, branch: str) -> bool:
    """Whether a session was on a branch that the checkout which now holds its folder never had.

    A main working tree is taken at its word, since a fresh clone has none of the old branches.
    """
    if branch in ("", "HEAD"):
        return False
    if present.git_dir:
        is_main = present.root == present.main and os.path.isdir(real)
        return not (is_main or has_known_branch(present, branch))
    above = (folder for folder in shared_folders() if real.startswith(folder))
    if any(map(is_checkout, (present.root, *above))):
        return False
    try:  # An editor that was still open makes its hidden folder again.
        return {name[0] for name in os.listdir(real)} == {"."}
    except OSError:
        return True


def _former_checkout(
    index: Index, real: str, present: Checkout, clues: Clues, *, is_replaced: bool
) -> FormerCheckout | None:
    """The checkout that a folder belongs to, if it is not the one that holds it on the disk."""
    exists = os.path.isdir(real)
    if clues.remote and not exists:
        return FormerCheckout(Checkout(real, real, remote=clues.remote))
    linked = projects.linked_folders(index) if present.loose else ()
    if above := [path for path in linked if real.startswith(f"{path}/")]:
        return FormerCheckout(checkout_of(max(above, key=len)))
    if not is_replaced and (exists or not present.loose):
        return None
    for folder in possible_roots(real):
        if os.path.isdir(folder) and (folder != real or present.git_dir):
            break
        seen = projects.last_seen(index, well_formed(folder), "")
        if seen and (folder == real or seen.remote):
            is_placed = seen.remote or (seen.fingerprint and not is_replaced)
            return FormerCheckout(Checkout(folder, folder)) if is_placed else None
        if project := projects.seen_in(index, well_formed(folder)):
            for at in projects.locations(index, project.members)[:1]:
                return FormerCheckout(Checkout(folder, at.path, "", at.remote, at.fingerprint))
    if exists and present.git_dir:
        return None
    known = removed_worktrees.repository_of(
        real, clues.branch, lambda: [*projects.every_folder(index), *clues.nearby()]
    )
    task_folder = removed_worktrees.task_folder_of(real)
    return known or (FormerCheckout(Checkout(*task_folder)) if task_folder else None)


def _project_seen_at(
    index: Index, checkout: Checkout, resolved: str, seen: Location | None, joins: bool
) -> Project | None:
    """The project that a folder had before, unless it or its remote is now another one.

    Two clients' repositories often start as clones of one template, and must not stay joined. A
    remote is the same one if only the way in which Git rewrites its URL has changed.
    """
    if seen is None or (project := projects.get(index, seen.project)) is None:
        return None
    # A store from version 0.1.0 may hold a remote together with the comment on its line.
    is_same_remote = {seen.remote, _COMMENT.sub("", seen.remote)} & {checkout.remote, resolved} - {
        ""
    }
    now = (checkout.fingerprint, folder_fingerprint(checkout.main))
    is_replaced = seen.fingerprint and checkout.fingerprint and seen.fingerprint not in now
    if is_replaced and not is_same_remote:
        # Without remotes, a folder that was copied back from a backup looks just the same.
        is_another = seen.remote or (resolved and joins) or _has_a_permission(index, project)
    elif seen.fingerprint or not checkout.fingerprint:
        is_another = seen.remote and resolved and not is_same_remote
    else:  # The folder was gone when it was recorded, and something has come in its place.
        is_another = not is_same_remote and (seen.remote or _has_a_permission(index, project))
    if not is_another:
        return project
    return projects.with_remote(index, resolved) if resolved and joins else None


def _has_a_permission(index: Index, project: Project) -> bool:
    binding = pools.binding(index, project.members)
    rules = (rule for rule in projects.rules(index) if rule.pattern in project.members)
    is_opted_in = any(rule.mode == "normal" for rule in rules)
    return bool((binding and binding.kinds) or is_opted_in or relations.related_to(index, project))


def _new_project(id: str, path: str, remote: str) -> Project:
    name = path if not remote or remote.startswith("local/") else remote
    return Project(id, os.path.basename(name) or name, (), (id,))


def _with_remote(index: Index, project: Project, remote: str) -> Project:
    """The project with a remote added, joined to any other project that has the remote."""
    other = projects.with_remote(index, remote)
    if other is None:
        return replace(project, remotes=(*project.remotes, remote))
    if projects.get(index, project.id) is None:
        return other
    first = min(project, other, key=lambda candidate: candidate.id)
    return Project(
        first.id, first.name, project.remotes + other.remotes, project.members + other.members
    )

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
from lorelog.git.checkout import Checkout, checkout_of, possible_roots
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
    """The folder is gone, and nothing tells what it was."""


def find_project(index: Index, settings: Settings, real: str, clues: Clues) -> Found:
    """Find the project of a folder, which is given by its real path."""
    checkout = _checkout_for(index, real, clues)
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


def _checkout_for(index: Index, real: str, clues: Clues) -> Checkout:
    exists = os.path.isdir(real)
    if clues.remote and not exists:
        return Checkout(real, real, remote=clues.remote)
    if not (checkout := checkout_of(real)).loose:
        return checkout
    if above := [path for path in projects.linked_folders(index) if real.startswith(f"{path}/")]:
        return checkout_of(max(above, key=len))
    return checkout if exists else _former_checkout(index, real, clues) or checkout


def _former_checkout(index: Index, real: str, clues: Clues) -> Checkout | None:
    """The checkout that held a folder which is gone, by the ledger or by what is left on disk."""
    for folder in possible_roots(real):
        if os.path.isdir(folder):
            break
        seen = projects.last_seen(index, well_formed(folder), "")
        if seen and (folder == real or seen.remote):
            return None if folder == real else Checkout(folder, folder)
        if project := projects.seen_in(index, well_formed(folder)):
            for location in projects.locations(index, project.members)[:1]:
                return Checkout(folder, location.path, "", location.remote, location.fingerprint)
    known = removed_worktrees.repository_of(
        real, clues.branch, lambda: [*projects.every_folder(index), *clues.nearby()]
    )
    if known:
        return replace(known[1], root=known[0])
    task_folder = removed_worktrees.task_folder_of(real)
    return Checkout(*task_folder) if task_folder else None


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

"""Gathers every name under which a rule can reach a place where work happens.

A name is a path, a remote or a folder's fingerprint. Hashed, it has the form of a project's ID, so
a restriction can be stored for it without a trace of the name.
"""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal

import msgspec

from lorelog.git.checkout import Checkout, checkout_of, possible_roots, worktrees_of
from lorelog.git.sources import Sources, sources_of
from lorelog.policy import patterns
from lorelog.system.files import folder_fingerprint
from lorelog.text.jsonl import well_formed
from projections import projects
from projections.projects import Location, Project, ProjectRule
from projections.reader import IndexReader

PROVIDER_FOLDER = "lorelog-provider-"
PROVIDER_VARIABLE = "LORELOG_PROVIDER_CALL"
"""These mark an agent that runs as a provider. Recording it would cause endless extraction."""

_MOST_WORDS = 24

Doubt = Literal["", "remote", "checkout", "name", "project"]


class Place(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """A folder of a project, or a project that has none."""

    members: tuple[str, ...] = ()
    """The project's IDs."""
    paths: tuple[str, ...] = ()
    """The folder and its main checkout. A permission reaches it only by these, or by `remotes`."""
    remotes: tuple[str, ...] = ()
    other_paths: tuple[str, ...] = ()
    """Its former paths, its links, and the checkouts that it has its code from."""
    other_remotes: tuple[str, ...] = ()
    """Its former and further remotes, and those of the checkouts around it."""
    fingerprints: tuple[str, ...] = ()
    copy_hash: str = ""
    """The name that a repository keeps on another disk, where its fingerprint is another."""
    hashed: frozenset[str] = frozenset()
    """The hashes of all its names, and of the names of the folders around it."""
    checkout: Checkout | None = None
    is_checkout: bool = False
    doubt: Doubt = ""
    """What is unknown: its remote, which checkout it was, all but its name, or everything."""
    needs_opt_in: bool = True
    """False for a plain folder that a session only steps into."""


ANYWHERE = Place(doubt="project", needs_opt_in=False)
"""The place of something that may have come from any project."""


def path_hash(path: str) -> str:
    return _hash("folder", patterns.folded(path))


def folder_hash(fingerprint: str) -> str:
    return _hash("folder", fingerprint)


def inside_hash(fingerprint: str) -> str:
    """The name by which a folder keeps a restriction from its surroundings, if it is moved."""
    return _hash("inside", fingerprint)


def below_hash(fingerprint: str) -> str:
    """The name for everything in a folder, without the folder itself."""
    return _hash("below", fingerprint)


def beside_hash(path: str) -> str:
    """The name that all the folders with one parent share."""
    return _hash("beside", patterns.folded(os.path.dirname(path)))


def called_hash(name: str) -> str:
    """The name for what a folder or a remote is called, as other tools would spell it."""
    return _hash("called", "-".join(_words_of(os.path.basename(name))))


def id_for(path: str, fingerprint: str, remote: str) -> str:
    """The ID that a project gets when it is first met."""
    return projects.derived_id(well_formed(remote or f"{path}\0{fingerprint}"))


def remote_hashes(remotes: Iterable[str]) -> set[str]:
    return {id_for("", "", remote) for remote in remotes}


def without_folder(project: Project, key: str = "") -> Place:
    """The place of a project with no folder. `key` is another tool's name for an unknown one."""
    words = _words_of(key)
    runs = ("-".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2))
    hashed = frozenset({*project.members, *remote_hashes(project.remotes), *map(called_hash, runs)})
    doubt: Doubt = "name" if key else ""
    return Place(members=project.members, remotes=project.remotes, hashed=hashed, doubt=doubt)


def place_at(
    folder: str,
    checkout: Checkout,
    project: Project,
    rules: Sequence[ProjectRule],
    history: Sequence[Location] = (),
    paths: Iterable[str] = (),
    remotes: Iterable[str] = (),
    *,
    is_unplaced: bool = False,
) -> Place:
    """Look at a folder and all around it. `history`, `paths` and `remotes` add former names."""
    own = sources_of(checkout.root) or sources_of(checkout.main)
    linked = [*patterns.through_links(rules, folder), *patterns.through_links(rules, checkout.main)]
    other_paths = [*paths, *linked, *(location.path for location in history)]
    other_remotes = [*remotes, *(location.remote for location in history)]
    hashed, is_complete = set(project.members), True
    waiting, seen = [folder, checkout.main, *other_paths], set[str]()
    while waiting:
        for each in set(possible_roots(waiting.pop())) - seen:
            seen.add(each)
            sources = sources_of(each) or Sources()
            fingerprint = folder_fingerprint(each)
            hashed |= _hashes_of(each, [fingerprint, sources.fingerprint])
            if fingerprint and each not in (folder, checkout.main):
                hashed.add(below_hash(fingerprint))
            if sources.first_move:
                hashed.add(_copy_hash(each, sources))
            other_remotes += sources.remotes
            other_paths += sources.folders
            waiting += sources.folders
            is_complete = is_complete and sources.is_complete
    for location in history:
        hashed |= _hashes_of(location.path, [location.fingerprint])
    own_paths = _distinct([folder, checkout.main])
    own_remotes = _distinct(
        [*project.remotes, checkout.remote, checkout.resolved_remote, *(own or Sources())[0]]
    )
    doubt: Doubt = "" if is_complete or (project.remotes and checkout.remote_unknown) else "remote"
    return Place(
        members=project.members,
        paths=own_paths,
        remotes=own_remotes,
        other_paths=_distinct(other_paths, but=own_paths),
        other_remotes=_distinct(other_remotes, but=own_remotes),
        fingerprints=_distinct([folder_fingerprint(checkout.main), checkout.fingerprint]),
        copy_hash=_copy_hash(checkout.main, own) if own and own.first_move else "",
        hashed=frozenset(hashed | remote_hashes(_distinct([*own_remotes, *other_remotes]))),
        checkout=checkout,
        is_checkout=own is not None,
        doubt="checkout" if is_unplaced and not _is_vouched_for(folder, rules) else doubt,
    )


def parts_of(index: IndexReader, project: Project, rules: Sequence[ProjectRule]) -> list[Place]:
    """The places of a whole project: each folder that it was seen in, and its `local` parts."""
    history = projects.history_of(index, project.members)
    paths, remotes = projects.other_names(index, project.members)
    mains = {location.path for location in history}
    local = [rule for rule in rules if rule.subject == "path" and rule.mode == "local"]
    if local:
        worktrees = (tree for main in mains for tree in worktrees_of(checkout_of(main)))
        paths.update(tree for tree in worktrees if any(patterns.deciding(local, [tree])))
        paths.update(rule.pattern for rule in local if checkout_of(rule.pattern).main in mains)
    is_known = bool(project.remotes) or any(location.fingerprint for location in history)
    parts = []
    for path in sorted(mains | paths):
        own = [location for location in history if location.path == path]
        is_unplaced = not (is_known or os.path.isdir(path))
        parts.append(
            place_at(
                path, checkout_of(path), project, rules, own, (), remotes, is_unplaced=is_unplaced
            )
        )
    return parts or [without_folder(project)]


def _hashes_of(folder: str, fingerprints: Sequence[str]) -> set[str]:
    hashed = {path_hash(folder), *(id_for(folder, each, "") for each in fingerprints)}
    return hashed | {f(each) for each in fingerprints if each for f in (folder_hash, inside_hash)}


def _copy_hash(folder: str, sources: Sources) -> str:
    """The folder's name is a part of it, so that copies of one template are told apart."""
    return _hash("copy", f"{os.path.basename(folder)}\0{sources.first_move}")


def _words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", patterns.folded(name))[-_MOST_WORDS:]


def _is_vouched_for(folder: str, rules: Sequence[ProjectRule]) -> bool:
    """Whether a path rule names this very folder, and not merely one around it that exists."""
    return any(
        rule.subject == "path"
        and patterns.covers(rule, folder)
        and (rule.pattern == folder or not os.path.exists(rule.pattern.partition("*")[0]))
        for rule in rules
    )


def _hash(kind: str, name: str) -> str:
    return projects.derived_id(f"{kind}\0{well_formed(name)}")


def _distinct(names: Iterable[str], but: Sequence[str] = ()) -> tuple[str, ...]:
    return tuple(
        name for name in dict.fromkeys(map(well_formed, names)) if name and name not in but
    )

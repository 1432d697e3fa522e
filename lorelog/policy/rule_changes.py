"""Changes projects' modes and barred providers, and what belongs with each project."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import (
    Mode,
    ProjectAliased,
    ProjectCard,
    ProjectLocated,
    ProjectRelated,
    ProjectRuled,
    ProvidersForbidden,
    Subject,
)
from lorelog.config.providers import kinds_barred_by
from lorelog.git.checkout import checkout_of, checkouts_below, shared_folders, worktrees_of
from lorelog.git.remote_urls import as_pattern, normalise
from lorelog.policy import hashed_names, patterns, places
from lorelog.policy.gate import RECALL
from lorelog.policy.places import Place
from lorelog.policy.project_context import ProjectContext, context_at, context_of
from lorelog.policy.snapshot import holder_id, policy_of
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import extraction, projects, relations
from projections.projects import Project, ProjectRule


def set_project_mode(store: Store, context: ProjectContext, mode: Mode | None) -> None:
    """Give a project a mode. None removes its rule, and that of what its folder was before."""
    with store.writing():
        ruled = {rule.pattern for rule in context.policy.rules if rule.subject == "project"}
        own = own_holders(context, with_other_remotes=mode is None)
        lifted = sorted((own & ruled) - set(context.project.members))
        rules = [_rule(store, "project", member, mode) for member in context.project.members]
        rules += [_rule(store, "project", id, None) for id in lifted if mode != "off"]
        # A project that is off from the start leaves no trace of its name or folder.
        store.append([*(() if mode == "off" else context.unrecorded), *rules])
        if mode in ("off", "local"):
            attach_names(store, context, PERSONAL)


def forbid(store: Store, context: ProjectContext, kinds: set[str], *, undo: bool) -> None:
    """Forbid kinds of provider for a project, or `undo` that."""
    with store.writing():
        former = own_holders(context) - set(context.project.members) if undo else ()
        revision, drafts = extraction.forbidding_revision(store.index) + 1, []
        for id in (context.project.id, *sorted(former)):
            stored = extraction.forbidden_in(store.index, projects.members_of(store.index, id))
            before = kinds_barred_by(stored)
            if (after := before - kinds if undo else before | kinds) != before:
                ban = ProvidersForbidden(project=id, kinds=tuple(sorted(after)), revision=revision)
                drafts.append(Draft(ban, PERSONAL))
        if drafts:
            store.append([*context.unrecorded, *drafts])
        if drafts and not undo:
            attach_names(store, context, PERSONAL)


def own_holders(context: ProjectContext, *, with_other_remotes: bool = True) -> set[str]:
    """The IDs whose restrictions a command for this project may end.

    Besides its own, those are the IDs of projects that were only ever in this very folder.
    """
    ids = set(context.project.members)
    for place in _places_of(context):
        folders = {*map(places.folder_hash, place.fingerprints)}
        remotes = places.remote_hashes(place.remotes)
        by_path = {
            places.id_for(path, f, "") for path in place.paths[-1:] for f in place.fingerprints
        }
        ids |= (folders | remotes | by_path) & context.policy.holders.keys()
        for holder in context.policy.holders.values():
            is_here_alone = holder.folders and holder.folders <= folders
            if is_here_alone and (with_other_remotes or holder.remotes <= remotes):
                ids.add(holder.id)
    return ids


def attach_names(store: Store, context: ProjectContext, scope: bytes) -> None:
    """Give a project's new restriction the names of its folders, and of the checkouts in them."""
    folders = [place.checkout.root for place in _places_of(context) if place.checkout]
    if folders:
        store.append(hashed_names.without_checkouts(context.project.members, scope))
    keep_names(store, context)
    _attach_below(store, [folder for folder in folders if folder not in shared_folders()])


def keep_names(store: Store, context: ProjectContext) -> None:
    """Store the hashed names that a project's restrictions need, should its records be erased."""
    policy = policy_of(store.index, store.settings)
    parts = [*context.origin.places, *policy.parts_of(context.project.id)]
    store.append([*{d: None for part in parts for d in hashed_names.new_names(policy, part)}])


def covered_by(store: Store, subject: Subject, pattern: str) -> int:
    """Count the existing folders, or the known projects, that a pattern covers."""
    if subject == "path":
        return len(patterns.folders_named(pattern))
    return len(_known_under(store, ProjectRule(subject, pattern, "off")))


def modes(store: Store) -> dict[Project, Mode]:
    """The mode of each known project."""
    known = projects.every(store.index)
    return {each: context_of(store.index, store.settings, each).mode for each in known}


def exceptions_to(store: Store, subject: Subject, pattern: str, mode: Mode) -> list[Project]:
    """The known projects that a pattern's rule covers, and that have another mode all the same."""
    now = modes(store)
    covered = _known_under(store, ProjectRule(subject, pattern, mode))
    return [each for each in covered if now[each] != mode]


def _known_under(store: Store, rule: ProjectRule) -> list[Project]:
    policy = policy_of(store.index, store.settings)

    def names_of(project: Project) -> Iterator[str]:
        for part in policy.parts_of(project.id):
            yield from part.paths if rule.subject == "path" else part.remotes + part.other_remotes

    known = projects.every(store.index)
    return [each for each in known if any(patterns.covers(rule, n) for n in names_of(each))]


def set_pattern_mode(store: Store, subject: Subject, pattern: str, mode: Mode | None) -> str:
    """Set the mode for a path or remote pattern. Returns the pattern as it is stored."""
    pattern = well_formed(pattern).strip()
    if not pattern:
        raise LorelogError("invalid_pattern", "The pattern is empty.", "Try `~/clients/*`.")
    if subject == "path":
        pattern = os.path.realpath(os.path.expanduser(pattern))
    else:
        pattern = as_pattern(pattern, Path.cwd())
    with store.writing():
        store.append([_rule(store, subject, pattern, mode)])
        if mode in ("off", "local") and subject == "path":
            id = holder_id(ProjectRule(subject, pattern, mode))
            store.append(hashed_names.without_checkouts([id], DEVICE))
            if (parent := os.path.split(pattern))[1] in ("*", "**"):
                store.append(hashed_names.for_all_below(id, patterns.folders_named(parent[0])))
            _attach_below(store, patterns.folders_named(pattern))
        elif mode in ("off", "local"):
            with suppress(FileNotFoundError):
                _attach(store, [os.getcwd()])
    return pattern


def alias(store: Store, context: ProjectContext, url: str) -> str:
    """Make clones of a remote part of the project. Returns the remote as it is stored."""
    remote = normalise(well_formed(url), Path.cwd())
    is_missing = remote.startswith("local/") and not os.path.isdir(url.removeprefix("file://"))
    if not remote or is_missing:
        raise LorelogError(
            "invalid_remote", f"`{url}` is not a Git remote.", "Give a URL that `git clone` takes."
        )
    card = ProjectCard(context.project.id, context.project.name, remote)
    store.append([*context.unrecorded, Draft(ProjectAliased(project=card), context.scope)])
    return remote


def link(store: Store, context: ProjectContext, directory: Path) -> str:
    """Make a folder part of the project, whatever its remote. Returns its checkout's root."""
    if not directory.is_dir():
        raise LorelogError("not_found", f"{directory} is not a directory.", "Check the path.")
    checkout = checkout_of(os.path.realpath(directory))
    located = ProjectLocated(
        project=ProjectCard(context.project.id, context.project.name),
        path=well_formed(checkout.main),
        fingerprint=checkout.fingerprint,
        linked=True,
    )
    store.append([*context.unrecorded, Draft(located)])
    return located.path


def relate(store: Store, context: ProjectContext, other: ProjectContext, *, related: bool) -> bool:
    """Let two projects recall from each other, or end that. Returns whether anything changed."""
    if not set(context.project.members).isdisjoint(other.project.members):
        message = f"Both are the project {context.project.name}."
        raise LorelogError("same_project", message, "Name another: see `lorelog project list`.")
    for one in (context, other):
        if related:
            one.require(RECALL, "Nothing can be recalled")
    with store.writing():
        siblings = relations.related_to(store.index, context.project)
        if related == any(other.project.id in sibling.members for sibling in siblings):
            return False
        relation = ProjectRelated(
            project=context.project.id,
            other=other.project.id,
            related=related,
            revision=relations.revision(store.index) + 1,
        )
        # Ending a relation must reach every device that has it, and reveals only two IDs.
        scope = DEVICE if related and DEVICE in (context.scope, other.scope) else PERSONAL
        unrecorded = (*context.unrecorded, *other.unrecorded) if related else ()
        store.append([*unrecorded, Draft(relation, scope)])
    return True


def _places_of(context: ProjectContext) -> list[Place]:
    return [*context.origin.places] or context.policy.parts_of(context.project.id)


def _attach_below(store: Store, folders: Sequence[str]) -> None:
    roots = [*folders, *(root for folder in folders for root in checkouts_below(folder))]
    _attach(store, [*roots, *(tree for root in roots for tree in worktrees_of(checkout_of(root)))])


def _attach(store: Store, folders: Iterable[str]) -> None:
    policy, drafts = policy_of(store.index, store.settings), []
    for folder in filter(os.path.isdir, dict.fromkeys(folders)):
        (place,) = context_at(store.index, store.settings, folder).origin.places
        drafts += hashed_names.new_names(policy, place)
    store.append([*dict.fromkeys(drafts)])


def _rule(store: Store, subject: Subject, pattern: str, mode: Mode | None) -> Draft:
    revision = projects.rule_revision(store.index, subject, pattern) + 1
    rule = ProjectRuled(subject=subject, pattern=pattern, mode=mode, revision=revision)
    return Draft(rule, DEVICE if subject == "path" else PERSONAL)

"""Merges one project into another, and separates them again. No memory is copied or changed."""

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import ProjectMerged
from lorelog.memory.pool_bindings import binding_of
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import projects
from projections.extraction import forbidden_in


class ProjectMerge(msgspec.Struct, frozen=True):
    id: str
    name: str
    into: str
    into_name: str
    merged: bool


def merge(store: Store, context: ProjectContext, target: ProjectContext) -> ProjectMerge:
    source, into = context.project, target.project
    with store.writing():
        _require_compatible(store, context, target)
        revision = projects.merge_revision(store.index) + 1
        # What was merged into the source stays tied to it, and leaves with it.
        members = [id for id in source.members if id not in projects.merges(store.index)]
        merges = (
            ProjectMerged(project=id, into=into.id, merged=True, revision=revision)
            for id in members
        )
        scope = DEVICE if DEVICE in (context.scope, target.scope) else PERSONAL
        store.append([*context.unrecorded, *target.unrecorded, *(Draft(m, scope) for m in merges)])
    return ProjectMerge(source.id, source.name, into.id, into.name, merged=True)


def part(store: Store, name: str) -> ProjectMerge:
    """Undo the merge of the project that had this ID or name."""
    with store.writing():
        index, merges = store.index, projects.merges(store.index)
        named = [
            id
            for id in merges
            if (name.startswith("prj_") and id.startswith(name))
            or name.casefold() == projects.own_name(index, id).casefold()
        ]
        if len(named) != 1:
            listed = ", ".join(f"{id} ({projects.own_name(index, id)})" for id in named or merges)
            raise LorelogError(
                "ambiguous" if named else "not_found",
                f"`{name}` names {'several projects that were' if named else 'no project that is'} "
                "merged into another.",
                f"Give one of these IDs: {listed}." if listed else "Nothing is merged.",
            )
        id, into, revision = named[0], merges[named[0]], projects.merge_revision(index) + 1
        # Undoing a merge must reach every device that has it, and reveals only IDs.
        partings = (
            ProjectMerged(project=member, into=into, merged=False, revision=revision)
            for member in projects.merged_with(index, id)
        )
        store.append([Draft(parting, PERSONAL) for parting in partings])
    own_name, into_name = projects.own_name(index, id), projects.own_name(index, into)
    return ProjectMerge(id, own_name, into, into_name, merged=False)


def _require_compatible(store: Store, context: ProjectContext, target: ProjectContext) -> None:
    """Raise if a merge would let anything of either project go further than it could before."""
    source, into = context.project, target.project
    if not set(source.members).isdisjoint(into.members):
        message = f"Both are the project {into.name}."
        raise LorelogError("same_project", message, "Name another: see `lorelog project list`.")
    if context.mode != target.mode:
        message = f"{source.name} is {context.mode} and {into.name} is {target.mode}."
        raise LorelogError(
            "cannot_merge", message, "Give them one mode with `lorelog project set`."
        )
    forbidden = [forbidden_in(store.index, one.members) for one in (source, into)]
    if forbidden_in(store.index, source.members + into.members) != forbidden[0] | forbidden[1]:
        message = f"{source.name} and {into.name} forbid different providers."
        raise LorelogError(
            "cannot_merge", message, "Make them agree with `lorelog project forbid`."
        )
    if source.remotes and not into.remotes:
        # New memories would carry the one's ID and the other's remote, which joins them for good.
        message = f"{source.name} has a remote and {into.name} has none."
        raise LorelogError("cannot_merge", message, "Merge them the other way round.")
    ours, theirs = binding_of(store, source.id), binding_of(store, into.id)
    is_worked_in = bool(
        source.remotes or context.checkout or projects.locations(store.index, source.members)
    )
    if (ours and ours.pool) != (theirs and theirs.pool) and (ours or is_worked_in):
        message = f"{source.name} and {into.name} are not bound to the same pool."
        raise LorelogError("cannot_merge", message, "Use `lorelog pool bind` or `unbind` first.")

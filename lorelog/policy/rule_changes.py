"""Changes projects' modes, and which folders, remotes and other projects belong with them."""

import os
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
    Subject,
)
from lorelog.git.checkout import checkout_of
from lorelog.git.remote_urls import as_pattern, normalise
from lorelog.policy import rule_inheritance
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import projects, relations


def set_project_mode(store: Store, context: ProjectContext, mode: Mode | None) -> None:
    with store.writing():
        # A project that is off from the start leaves no trace of its name or folder.
        unrecorded = () if mode == "off" else context.unrecorded
        rules = [_rule(store, "project", member, mode) for member in context.project.members]
        store.append([*unrecorded, *rules, *rule_inheritance.inherited_rules(store, context, mode)])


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
        if related and one.mode == "off":
            hint = "`lorelog project set normal` or `lorelog project set local` switches it on."
            raise LorelogError("project_off", f"lorelog is off for {one.project.name}.", hint)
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


def _rule(store: Store, subject: Subject, pattern: str, mode: Mode | None) -> Draft:
    revision = projects.rule_revision(store.index, subject, pattern) + 1
    rule = ProjectRuled(subject=subject, pattern=pattern, mode=mode, revision=revision)
    return Draft(rule, DEVICE if subject == "path" else PERSONAL)

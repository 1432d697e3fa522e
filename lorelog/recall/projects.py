"""Describes projects for the command line's output."""

import os
from typing import Literal

import msgspec

from ledger.kinds import Mode
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_of
from lorelog.store import Store
from lorelog.text import times
from projections import memory_queries, projects, relations, session_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter
from projections.projects import Project


class ProjectView(msgspec.Struct, frozen=True):
    id: str
    name: str
    mode: Mode
    paused: bool
    memories: int
    sessions: int
    remotes: tuple[str, ...]
    paths: list[str]
    related: list[str]
    """The IDs of the projects that it recalls from."""
    provider: str
    """The provider that makes the project's memories."""
    objection: str
    """Why `provider` is not the one in the settings."""
    forbidden: list[str]
    cause: str
    """Why it has its mode, if that is not a rule for the project itself."""
    formerly: list[str]
    """The IDs of the projects with memories that its folder belonged to before."""

    @property
    def place(self) -> str:
        return next(iter([*self.paths, *self.remotes]), "")


class Alias(msgspec.Struct, frozen=True):
    kind: Literal["remote", "path"]
    value: str
    project_id: str
    created_at: str


def aliases_of(store: Store, project: Project) -> list[Alias]:
    """Return the remotes and folders by which a project is known, oldest first."""
    seen: list[tuple[int, Literal["remote", "path"], str, str]] = []
    for at in projects.locations(store.index, project.members):
        seen += [(at.at, "path", at.path, at.project), (at.at, "remote", at.remote, at.project)]
    for when, remote, id in projects.aliases(store.index, project.members):
        seen.append((when, "remote", remote, id))
    firsts: dict[str, Alias] = {}
    for when, kind, value, id in sorted(seen):
        firsts.setdefault(value, Alias(kind, value, id, times.iso(when)))
    return [alias for alias in firsts.values() if alias.value]


def view_of(store: Store, context: ProjectContext) -> ProjectView:
    index, project, provider = store.index, context.project, store.settings.provider
    paths = [context.checkout.main] if context.checkout else []
    paths += [location.path for location in projects.locations(index, project.members)]
    counts = memory_queries.count_by_kind(
        index, memory_queries.MemoryFilter(projects=project.members)
    )
    objections = [context.denial(gate.to_model(model)) for model in provider.models]
    return ProjectView(
        id=project.id,
        name=project.name,
        mode=context.mode,
        paused=context.is_paused,
        memories=sum(counts.values()),
        sessions=session_queries.count(
            index, session_queries.SessionFilter(projects=project.members)
        ),
        remotes=project.remotes,
        paths=list(dict.fromkeys(paths)),
        related=[sibling.id for sibling in relations.related_to(index, project)],
        provider="rules" if objections and all(objections) else provider.kind,
        objection="; ".join({why.reason: None for why in objections if why}),
        forbidden=sorted(context.forbidden),
        cause=cause_of(context),
        formerly=[former.id for former in former_projects(index, context)],
    )


def cause_of(context: ProjectContext) -> str:
    """Say which rule gives a project its mode, unless that is its own."""
    _, rule, is_doubtful, _ = context.restrictions
    if rule is None or rule.pattern in context.project.members:
        return ""
    holder = context.policy.holders.get(rule.pattern)
    named = f"the rule for the {rule.subject} {holder.label if holder else rule.pattern}"
    return f"{named} may be meant for it" if is_doubtful else f"{named} covers it"


def can_be_recalled(index: Index, context: ProjectContext) -> bool:
    """Whether a project is switched on, and has a folder or a remote by which to find it."""
    folders = (location.path for location in projects.locations(index, context.project.members))
    can_be_found = bool(context.project.remotes) or any(map(os.path.isdir, folders))
    return can_be_found and not context.denial(gate.RECALL)


def former_projects(index: Index, context: ProjectContext) -> list[Project]:
    """The projects that the context's folder belonged to before, if they have memories."""
    found = dict.fromkeys(filter(None, (projects.get(index, id) for id in context.former)))
    return [p for p in found if memory_queries.newest(index, MemoryFilter(projects=p.members), 1)]


def former_project_hint(index: Index, context: ProjectContext) -> str:
    """Tell a person where a folder's earlier memories are, as after a change of its remote."""
    for former in former_projects(index, context)[:1]:
        was = next(iter(former.remotes), former.name)
        return (
            f"This folder was the project {was} before, whose memories are not recalled here. "
            f"If it is the same project, run `lorelog project merge {former.id}`."
        )
    return ""


def every_project(store: Store) -> list[ProjectView]:
    contexts = (context_of(store.index, store.settings, p) for p in projects.every(store.index))
    return [view_of(store, context) for context in contexts]

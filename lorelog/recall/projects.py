"""Describes projects for the command line's output."""

from typing import Literal

import msgspec

from ledger.kinds import Mode
from lorelog.policy.project_context import ProjectContext, context_of
from lorelog.policy.provider_bans import refusal_reason
from lorelog.store import Store
from lorelog.text import times
from projections import extraction, memory_queries, projects, relations, session_queries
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
    objections = [refusal_reason(index, context, model) for model in provider.models]
    return ProjectView(
        id=project.id,
        name=project.name,
        mode=context.mode,
        paused=projects.is_paused(index, project),
        memories=sum(counts.values()),
        sessions=session_queries.count(
            index, session_queries.SessionFilter(projects=project.members)
        ),
        remotes=project.remotes,
        paths=list(dict.fromkeys(paths)),
        related=[sibling.id for sibling in relations.related_to(index, project)],
        provider="rules" if objections and all(objections) else provider.kind,
        objection="; ".join(dict.fromkeys(filter(None, objections))),
        forbidden=sorted(extraction.forbidden_in(index, project.members)),
    )


def every_project(store: Store) -> list[ProjectView]:
    contexts = (context_of(store.index, store.settings, p) for p in projects.every(store.index))
    return [view_of(store, context) for context in contexts]

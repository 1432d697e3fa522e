"""Projects as the command line gives them out."""

import msgspec

from ledger.kinds import Mode
from lorelog.capture.sites import Site, site_of
from lorelog.extract.providers.choice import distiller_of, objection
from lorelog.store import Store
from projections import extraction, memory_queries, projects, relations, session_queries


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
    """The one that makes its memories."""
    objection: str
    """Why that is not the one in the settings."""
    forbidden: list[str]

    @property
    def place(self) -> str:
        return next(iter([*self.paths, *self.remotes]), "")


def view_of(store: Store, site: Site) -> ProjectView:
    index, project, provider = store.index, site.project, store.settings.provider
    paths = [site.checkout.main] if site.checkout else []
    paths += [location.path for location in projects.locations(index, project.members)]
    counts = memory_queries.count_by_kind(index, memory_queries.Filter(projects=project.members))
    return ProjectView(
        id=project.id,
        name=project.name,
        mode=site.mode,
        paused=projects.is_paused(index, project),
        memories=sum(counts.values()),
        sessions=session_queries.count(index, session_queries.Filter(projects=project.members)),
        remotes=project.remotes,
        paths=list(dict.fromkeys(paths)),
        related=[sibling.id for sibling in relations.related_to(index, project)],
        provider=distiller_of(store, site),
        objection=objection(index, site, provider) if provider.is_model else "",
        forbidden=sorted(extraction.forbidden_in(index, project.members)),
    )


def every_project(store: Store) -> list[ProjectView]:
    sites = (site_of(store.index, store.settings, p) for p in projects.every(store.index))
    return [view_of(store, site) for site in sites]

"""The projects, as pages name them and filter by them."""

from collections import Counter
from functools import cached_property
from itertools import chain

from ledger.errors import LorelogError
from lorelog.policy.project_context import ProjectContext, context_of
from lorelog.recall.ranking_context import ProjectRankingContext, RankingContext
from lorelog.store import Store
from projections import projects
from projections.match import GLOBAL
from projections.projects import Project

EVERYWHERE = "global"
"""In a query, it stands for the memories that belong to no project."""

_SECONDS_FOR_FILES = 0.3


class ProjectNames:
    def __init__(self, store: Store, chosen: str) -> None:
        self._store, self._chosen = store, chosen
        self.every = projects.every(store.index)
        self._by_member = {member: each for each in self.every for member in each.members}
        self.chosen: Project | None = self._by_member.get(chosen)

    @property
    def members(self) -> tuple[str, ...] | None:
        """The IDs to filter by, or None for all."""
        if self.chosen:
            return self.chosen.members
        return ((GLOBAL,) if self._chosen == EVERYWHERE else ()) if self._chosen else None

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(project.id, self.name(project.id)) for project in self.every]

    @cached_property
    def ranking(self) -> RankingContext:
        index, settings = self._store.index, self._store.settings
        return ProjectRankingContext(index, settings, None, patience=_SECONDS_FOR_FILES)

    def chosen_context(self, hint: str = "") -> ProjectContext:
        """The context of the chosen project. If there is none, the error carries the `hint`."""
        if self.chosen is None:
            raise LorelogError("not_found", "There is no such project.", hint)
        return context_of(self._store.index, self._store.settings, self.chosen)

    def name(self, id: str | None) -> str:
        if not id:
            return "every project"
        project = self._by_member.get(id)
        return self._names[project.id] if project else "unknown project"

    @cached_property
    def _names(self) -> dict[str, str]:
        """The projects' names. One that is shared has its remote, its folder or its ID added."""
        names = {project.id: project.name for project in self.every}
        for describe in (self._place_of, lambda project: project.id):
            counts = Counter(names.values())
            for project in self.every:
                if counts[names[project.id]] > 1:
                    names[project.id] = f"{project.name} ({describe(project)})"
        return names

    def _place_of(self, project: Project) -> str:
        folders = (each.path for each in projects.locations(self._store.index, project.members))
        remotes = (remote for remote in project.remotes if not remote.startswith("local/"))
        return next(chain(remotes, folders), project.id)

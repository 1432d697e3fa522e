"""Finds the project of an imported record. A name alone never joins one: two may share it."""

import os
from collections.abc import Mapping
from pathlib import Path

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import ProjectCard, ProjectNamed
from lorelog.importers.entries import ImportPlace
from lorelog.policy.modes import mode_of
from lorelog.policy.project_context import (
    ProjectContext,
    context_at,
    context_named,
    context_of,
    context_with_id,
)
from lorelog.store import Store
from projections import projects
from projections.projects import Project


class ProjectMatcher:
    def __init__(
        self, store: Store, source: str, mapped: Mapping[str, str], workspace: Path | None = None
    ) -> None:
        """`mapped` gives a project or directory for a key. Below `workspace`, keys are paths."""
        self._store, self._source, self._workspace = store, source, workspace
        self._mapped = {
            key: context_named(store.index, store.settings, mapped[key]) for key in mapped
        }
        self._sites: dict[ImportPlace, ProjectContext] = {}
        self.unplaced: dict[str, str] = {}
        """For each project that stands for a mere key: its ID, and the key."""
        if workspace and not workspace.is_dir():
            raise LorelogError("not_found", f"{workspace} is not a directory.", "Check the path.")

    def context(self, place: ImportPlace) -> ProjectContext | None:
        """None for what holds in every project."""
        if place.everywhere:
            return None
        if place not in self._sites:
            self._sites[place] = self._told(place) or self._chosen(place) or self._named(place)
        return self._sites[place]

    def _told(self, place: ImportPlace) -> ProjectContext | None:
        index, settings = self._store.index, self._store.settings
        if place.project and (context := context_with_id(index, settings, place.project)):
            return context
        if os.path.isabs(place.directory):
            return context_at(index, settings, place.directory, place.remote)
        if place.remote and not any(key in self._mapped for key in place.keys):
            name = place.remote.rpartition("/")[2]
            known = projects.with_remote(index, place.remote)
            return self._folderless(known, place.remote, name, place.remote)
        return None

    def _chosen(self, place: ImportPlace) -> ProjectContext | None:
        if context := next((self._mapped[key] for key in place.keys if key in self._mapped), None):
            return context
        for key in place.keys if self._workspace else ():
            below = f"{self._workspace}/{key}".replace("\0", "")
            if key and ".." not in key.split("/") and os.path.isdir(below):
                return context_at(self._store.index, self._store.settings, below)
        return None

    def _named(self, place: ImportPlace) -> ProjectContext:
        key = next(iter(place.keys), "") or "unknown"
        name = f"{self._source}:{key}"
        id = projects.derived_id(f"imported\0{name}")
        known = projects.get(self._store.index, id)
        if known is None or known.id == id:
            self.unplaced[id] = key
        return self._folderless(known, f"imported\0{name}", self._store.redactor.redact(name), "")

    def _folderless(
        self, known: Project | None, origin: str, name: str, remote: str
    ) -> ProjectContext:
        """Every import names the project again, so that undoing one leaves it to the others."""
        index, settings, id = self._store.index, self._store.settings, projects.derived_id(origin)
        named = Draft(ProjectNamed(project=ProjectCard(id, name, remote)))
        if known:
            return ProjectContext(
                known, context_of(index, settings, known).mode, unrecorded=(named,)
            )
        project = Project(id, name, (remote,) if remote else (), (id,))
        mode = mode_of(project, (), projects.rules(index), opt_in=settings.capture.opt_in)
        return ProjectContext(project, mode, unrecorded=(named,))


def mapping(pairs: tuple[str, ...]) -> dict[str, str]:
    """Each is `KEY=PROJECT`."""
    split = [pair.partition("=") for pair in pairs]
    for key, _, target in split:
        if not (key.strip() and target.strip()):
            message = f"`--map {key}` needs a key and a directory."
            raise LorelogError("invalid_map", message, "Write it like --map shop=~/code/shop.")
    return {key.strip(): target.strip() for key, _, target in split}

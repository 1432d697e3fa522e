"""Finds an imported record's project. A name alone is no match, as two projects may share it."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.event import Draft
from ledger.kinds import ProjectCard, ProjectNamed
from lorelog.importers.entries import ImportPlace
from lorelog.policy.project_context import (
    ProjectContext,
    context_at,
    context_named,
    context_of_card,
    context_with_id,
)
from lorelog.policy.project_lookup import Clues
from lorelog.store import Store
from projections import projects
from projections.projects import Project


class ProjectMatcher:
    def __init__(
        self, store: Store, source: str, mapped: Mapping[str, str], workspace: Path | None = None
    ) -> None:
        """Match by `mapped` (key to project or directory), or by keys as paths in `workspace`."""
        self._store, self._source, self._workspace = store, source, workspace
        self._mapped = {  # A key may be given as a preview names it, with the source before it.
            key.removeprefix(f"{source}:"): context_named(store.index, store.settings, mapped[key])
            for key in mapped
        }
        self._keys: set[str] = set()
        self._contexts: dict[ImportPlace, ProjectContext] = {}
        self.unplaced: dict[str, str] = {}
        """The source's key for each project that was made up for a key, by the project's ID."""
        if workspace and not workspace.is_dir():
            raise LorelogError("not_found", f"{workspace} is not a directory.", "Check the path.")

    def context(self, place: ImportPlace) -> ProjectContext | None:
        """Return the project context of a record, or None if it holds in every project."""
        if place.everywhere:
            return None
        if place not in self._contexts:
            self._keys.update(place.keys)
            found = self._from_source(place) or self._from_options(place) or self._from_alike(place)
            self._contexts[place] = found or self._from_key(place)
        return self._contexts[place]

    @property
    def unused_keys(self) -> tuple[str, ...]:
        """The keys of `mapped` that no record has had."""
        return tuple(sorted(self._mapped.keys() - self._keys))

    def _from_source(self, place: ImportPlace) -> ProjectContext | None:
        index, settings = self._store.index, self._store.settings
        if place.project and (context := context_with_id(index, settings, place.project)):
            return context
        if os.path.isabs(place.directory):
            return context_at(index, settings, place.directory, Clues(place.remote, place.branch))
        if place.remote and not any(key in self._mapped for key in place.keys):
            name = place.remote.rpartition("/")[2]
            known = projects.with_remote(index, place.remote)
            return self._folderless(known, place.remote, name, place.remote)
        return None

    def _from_options(self, place: ImportPlace) -> ProjectContext | None:
        if context := next((self._mapped[key] for key in place.keys if key in self._mapped), None):
            return context
        for key in place.keys if self._workspace else ():
            below = f"{self._workspace}/{key}".replace("\0", "")
            if key and ".." not in key.split("/") and os.path.isdir(below):
                return context_at(self._store.index, self._store.settings, below)
        return None

    def _from_alike(self, place: ImportPlace) -> ProjectContext | None:
        in_order = sorted(place.alike, key=lambda other: other.directory)
        found = [*filter(None, map(self._from_source, in_order))]
        return found[0] if len({context.project.id for context in found}) == 1 else None

    def _from_key(self, place: ImportPlace) -> ProjectContext:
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
        """Return a project with no folder. Each import names it anew, so an undo spares others."""
        index, settings, id = self._store.index, self._store.settings, projects.derived_id(origin)
        named = Draft(ProjectNamed(project=ProjectCard(id, name, remote)))
        project = known or Project(id, name, (remote,) if remote else (), (id,))
        context = context_of_card(index, settings, project, self.unplaced.get(id, ""))
        return replace(context, unrecorded=(named,))


def parse_mapping(pairs: tuple[str, ...]) -> dict[str, str]:
    """Parse the `KEY=PROJECT` values of `--map` into a dictionary."""
    split = [pair.partition("=") for pair in pairs]
    for key, _, target in split:
        if not (key.strip() and target.strip()):
            message = f"`--map {key}` needs a key and a directory."
            raise LorelogError("invalid_map", message, "Write it like --map shop=~/code/shop.")
    return {key.strip(): target.strip() for key, _, target in split}

"""Decides which project a directory belongs to. Finding out writes nothing."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import Mode, ProjectCard, ProjectLocated
from lorelog.config.settings import Settings
from lorelog.git.checkout import Checkout, checkout_of, traits_of
from lorelog.policy.modes import mode_of, mode_of_whole
from lorelog.text.jsonl import well_formed
from projections import projects
from projections.index import Index
from projections.match import GLOBAL
from projections.projects import Location, Project, ProjectRule


class ProjectContext(msgspec.Struct, frozen=True):
    """A project, and the place in it where something happens."""

    project: Project
    mode: Mode
    checkout: Checkout | None = None
    """None if the project was chosen by name."""
    subdirectory: str = ""
    unrecorded: tuple[Draft, ...] = ()
    """What the ledger has yet to learn about the folder. It goes in with the first write."""

    @property
    def card(self) -> ProjectCard:
        return ProjectCard(self.project.id, self.project.name, next(iter(self.project.remotes), ""))

    @property
    def scope(self) -> bytes:
        return PERSONAL if self.mode == "normal" else DEVICE

    @property
    def visible(self) -> tuple[str, ...]:
        """The projects whose memories apply here."""
        return (*self.project.members, GLOBAL)


def context_at(
    index: Index,
    settings: Settings,
    directory: str | Path,
    remote: str = "",
    rules: Sequence[ProjectRule] | None = None,
) -> ProjectContext:
    """`remote` is what a transcript says of the directory, which counts if that is gone.

    `rules` stand in for the present ones.
    """
    rules = projects.rules(index) if rules is None else rules
    real = os.path.realpath(str(directory).replace("\0", ""))
    if remote and not os.path.isdir(real):
        checkout = Checkout(real, real, remote=remote)
    elif (checkout := checkout_of(real)).loose:
        above = [path for path in projects.linked_folders(index) if real.startswith(f"{path}/")]
        checkout = checkout_of(max(above, key=len)) if above else checkout
    path = well_formed(checkout.main)
    remote = checkout.remote if settings.projects.join_by_remote else ""
    seen = projects.last_seen(index, path, checkout.fingerprint)
    project = (
        _known(index, checkout, seen)
        or projects.with_alias(index, checkout.remote)
        or _new(path, checkout.fingerprint, remote)
    )

    linked = bool(seen and seen.linked and seen.project in project.members)
    if remote and not linked and remote not in project.remotes:
        project = _with_remote(index, project, remote)
    # The card names the folder's own record, since that is what the remote joins to another.
    own = seen.project if seen and seen.project in project.members else project.id
    card = ProjectCard(own, project.name, "" if linked else remote)
    recorded = (
        seen is not None
        and seen.project in project.members
        and (seen.path, seen.remote) == (path, card.remote)
        and checkout.fingerprint in ("", seen.fingerprint)
    )
    located = ProjectLocated(
        project=card, path=path, fingerprint=checkout.fingerprint, linked=linked
    )
    # Rules for a remote hold even where remotes do not join projects.
    ruled = msgspec.structs.replace(project, remotes=(*project.remotes, checkout.remote))
    if seen is None and any(r.subject == "project" and r.mode == "off" for r in rules):
        ruled = msgspec.structs.replace(ruled, members=(*ruled.members, *folder_ids(checkout)))
    return ProjectContext(
        project,
        mode_of(ruled, (real, checkout.main), rules, opt_in=settings.capture.opt_in),
        checkout,
        well_formed(real[len(checkout.root) :].strip("/")),
        () if recorded else (Draft(located),),
    )


def id_for(path: str, fingerprint: str, remote: str) -> str:
    """The ID that a project gets when it is first met."""
    return projects.derived_id(remote or f"{path}\0{fingerprint}")


def folder_ids(checkout: Checkout) -> list[str]:
    """By these a rule holds on to a folder that the ledger has no record of, and names nothing."""
    return [projects.derived_id(f"folder\0{well_formed(trait)}") for trait in traits_of(checkout)]


def context_of(index: Index, settings: Settings, project: Project) -> ProjectContext:
    rules = projects.rules(index)
    return ProjectContext(
        project, mode_of_whole(index, project, rules, opt_in=settings.capture.opt_in)
    )


def context_with_id(index: Index, settings: Settings, id: str) -> ProjectContext | None:
    """None for the global memories, and for a project that is not known here."""
    project = projects.get(index, id)
    return context_of(index, settings, project) if project else None


def stays_on_device(index: Index, settings: Settings, id: str) -> bool:
    """Whether new words about this project may go nowhere, wherever its older ones have gone."""
    context = context_with_id(index, settings, id)
    return context is not None and context.scope == DEVICE


def context_chosen(
    index: Index, settings: Settings, project: str | None, directory: str | None = None
) -> ProjectContext:
    """The project that an option names, or else that of a directory, by default the current one."""
    if project is not None:
        return context_named(index, settings, project)
    try:
        return context_at(index, settings, directory or os.getcwd())
    except FileNotFoundError:
        message = "The current directory no longer exists."
        raise LorelogError("not_found", message, "Change to one that does.") from None


def context_named(index: Index, settings: Settings, name: str) -> ProjectContext:
    """By ID or its start, by name, by remote, or by a directory."""
    known = projects.every(index)
    for matches in (
        [p for p in known if any(id.startswith(name) for id in p.members) and name[:4] == "prj_"],
        [p for p in known if name.lower() in (p.name.lower(), *p.remotes)],
    ):
        if len(matches) == 1:
            return context_of(index, settings, matches[0])
        if matches:
            raise LorelogError(
                "ambiguous",
                f"`{name}` could be {' or '.join(project.id for project in matches[:5])}.",
                "Use an ID from `lorelog project list`.",
            )
    if os.path.isdir(directory := os.path.expanduser(name)):
        return context_at(index, settings, directory)
    raise LorelogError("not_found", f"There is no project `{name}`.", "See `lorelog project list`.")


def _known(index: Index, checkout: Checkout, seen: Location | None) -> Project | None:
    """A folder keeps its project, unless its remote is now another one.

    Two clients' repositories often start as clones of one template, and must not stay joined.
    """
    if seen is None:
        return None
    if not seen.linked and seen.remote and checkout.remote not in ("", seen.remote):
        return projects.with_remote(index, checkout.remote)
    replaced = checkout.fingerprint != seen.fingerprint
    if seen.linked and replaced and checkout.remote:
        return projects.with_remote(index, checkout.remote)
    return projects.get(index, seen.project)


def _new(path: str, fingerprint: str, remote: str) -> Project:
    id = id_for(path, fingerprint, remote)
    name = path if not remote or remote.startswith("local/") else remote
    return Project(id, os.path.basename(name) or name, (), (id,))


def _with_remote(index: Index, project: Project, remote: str) -> Project:
    other = projects.with_remote(index, remote)
    if other is None:
        return msgspec.structs.replace(project, remotes=(*project.remotes, remote))
    if projects.get(index, project.id) is None:
        return other
    first = min(project, other, key=lambda candidate: candidate.id)
    return Project(
        first.id, first.name, project.remotes + other.remotes, project.members + other.members
    )

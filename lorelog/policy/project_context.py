"""Decides which project a directory belongs to. Finding out writes nothing."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import Mode, ProjectCard, ProjectLocated
from lorelog.config.settings import Settings
from lorelog.git.checkout import Checkout, checkout_of, folder_identifiers
from lorelog.policy.modes import mode_of, mode_of_whole
from lorelog.text.jsonl import well_formed
from projections import projects
from projections.index import Index
from projections.match import GLOBAL
from projections.projects import Location, Project, ProjectRule

_COMMENT = re.compile(r"(?:\.git)?\s*[#;].*")


class ProjectContext(msgspec.Struct, frozen=True):
    """A project, and the place in it where something happens."""

    project: Project
    mode: Mode
    checkout: Checkout | None = None
    """None if the project was chosen by name."""
    subdirectory: str = ""
    unrecorded: tuple[Draft, ...] = ()
    """Events about the folder that the ledger lacks. They are appended with the first write."""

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
    """The project and mode of a directory.

    `remote` is the one that a transcript gives, and counts only if the directory is gone. `rules`
    replace the current ones.
    """
    rules = projects.rules(index) if rules is None else rules
    real = os.path.realpath(str(directory).replace("\0", ""))
    if remote and not os.path.isdir(real):
        checkout = Checkout(real, real, remote=remote)
    elif (checkout := checkout_of(real)).loose:
        above = [path for path in projects.linked_folders(index) if real.startswith(f"{path}/")]
        checkout = checkout_of(max(above, key=len)) if above else checkout
    path = well_formed(checkout.main)
    joins = settings.projects.join_by_remote
    seen = projects.last_seen(index, path, checkout.fingerprint)
    resolved = checkout.resolved_remote or checkout.remote
    if checkout.remote_unknown and seen and checkout.fingerprint == seen.fingerprint:
        resolved = seen.remote
    remote, written = (resolved, checkout.remote) if joins else ("", "")
    project = (
        _project_seen_at(index, checkout, resolved, seen)
        or projects.with_alias(index, checkout.remote)
        or (projects.with_alias(index, resolved) if resolved != checkout.remote else None)
        or (projects.with_remote(index, written) if written not in ("", remote) else None)
        or _new_project(id_for(path, checkout.fingerprint, written), path, remote)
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
    # Rules for a remote hold in either spelling, and even where remotes do not join projects.
    ruled = msgspec.structs.replace(project, remotes=(*project.remotes, checkout.remote, resolved))
    if seen is None:
        inherited = _inherited_ids(checkout, remote, rules)
        ruled = msgspec.structs.replace(ruled, members=(*ruled.members, *inherited))
    if checkout.remote_unknown and not project.remotes:
        rules = _for_unknown_remote(rules)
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
    """Hashed IDs by which a rule can apply to a folder that the ledger does not name."""
    return [
        projects.derived_id(f"folder\0{well_formed(trait)}")
        for trait in folder_identifiers(checkout)
    ]


def context_of(index: Index, settings: Settings, project: Project) -> ProjectContext:
    """The context of a whole project, apart from any directory."""
    rules = projects.rules(index)
    return ProjectContext(
        project, mode_of_whole(index, project, rules, opt_in=settings.capture.opt_in)
    )


def context_with_id(index: Index, settings: Settings, id: str) -> ProjectContext | None:
    """The context of the project with this ID, or None if the ID is global or unknown."""
    project = projects.get(index, id)
    return context_of(index, settings, project) if project else None


def stays_on_device(index: Index, settings: Settings, id: str) -> bool:
    """Whether a project's new events must stay on this device, even if older ones were synced."""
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
    """The context of the project that an ID, an ID's prefix, a name, a remote or a folder gives."""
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


def _project_seen_at(
    index: Index, checkout: Checkout, resolved: str, seen: Location | None
) -> Project | None:
    """The project that a folder had before, unless its remote is now another one.

    Two clients' repositories often start as clones of one template, and must not stay joined. A
    remote is the same one if only the way in which Git rewrites its URL has changed.
    """
    if seen is None:
        return None
    # A store from version 0.1.0 may hold a remote together with the comment on its line.
    before = _COMMENT.sub("", seen.remote)
    is_another = seen.remote and not {seen.remote, before} & {checkout.remote, resolved}
    is_replaced = checkout.fingerprint != seen.fingerprint
    if resolved and (is_replaced if seen.linked else is_another):
        return projects.with_remote(index, resolved)
    return projects.get(index, seen.project)


def _new_project(id: str, path: str, remote: str) -> Project:
    name = path if not remote or remote.startswith("local/") else remote
    return Project(id, os.path.basename(name) or name, (), (id,))


def _inherited_ids(checkout: Checkout, remote: str, rules: Sequence[ProjectRule]) -> list[str]:
    """The other IDs under which an `off` or `local` rule may be waiting for a new folder."""
    modes = {r.pattern: r.mode for r in rules if r.subject == "project" and r.mode != "normal"}
    ids = folder_ids(checkout) if "off" in modes.values() else []
    if remote not in ("", checkout.remote):
        ids += [id_for("", "", each) for each in (remote, checkout.remote)]
    return [id for id in ids if id in modes]


def _for_unknown_remote(rules: Sequence[ProjectRule]) -> list[ProjectRule]:
    """The rules for a checkout whose remote cannot be read: any strict remote rule may apply."""
    modes = {rule.mode for rule in rules if rule.subject == "remote"}
    strict: tuple[Mode, ...] = ("off", "local")
    assumed = [ProjectRule("remote", "*", mode) for mode in strict if mode in modes]
    return [*(rule for rule in rules if rule.subject != "remote"), *assumed[:1]]


def _with_remote(index: Index, project: Project, remote: str) -> Project:
    """The project with a remote added, joined to any other project that has the remote."""
    other = projects.with_remote(index, remote)
    if other is None:
        return msgspec.structs.replace(project, remotes=(*project.remotes, remote))
    if projects.get(index, project.id) is None:
        return other
    first = min(project, other, key=lambda candidate: candidate.id)
    return Project(
        first.id, first.name, project.remotes + other.remotes, project.members + other.members
    )

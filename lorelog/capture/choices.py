"""The user's say over capture: pauses, modes, and which folders and remotes are one project."""

import os
from pathlib import Path

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import (
    AgentPaused,
    AgentResumed,
    Mode,
    Paused,
    ProjectAliased,
    ProjectCard,
    ProjectLocated,
    ProjectRelated,
    ProjectRuled,
    Resumed,
    Subject,
)
from lorelog.capture import agent_pauses, heirs
from lorelog.capture.checkout import checkout_of
from lorelog.capture.intake import catch_up
from lorelog.capture.remotes import as_pattern, normalise
from lorelog.capture.sites import Site
from lorelog.jsonl import well_formed
from lorelog.store import Store
from projections import projects, relations


def pause(store: Store, site: Site | None) -> bool:
    """For a project or, with None, everywhere. Returns whether anything changed."""
    if _open_pauses(store, site):
        return False
    catch_up(store, summarise=False)  # What came before the pause is still wanted.
    unrecorded = site.unrecorded if site and site.mode != "off" else ()
    store.append([*unrecorded, Draft(Paused(project=site.project.id if site else ""))])
    return True


def resume(store: Store, site: Site | None) -> bool:
    """With None, every project's pause ends."""
    paused = _open_pauses(store, site)
    if site is None:
        paused = [pause.project for pause in projects.pauses(store.index) if pause.end is None]
    if paused:
        catch_up(store, summarise=False)  # Bars what the pause's transcripts gained.
        store.append([Draft(Resumed(project=project)) for project in paused])
    return bool(paused)


def pause_agent(store: Store, agent: str, session: str) -> bool:
    """For one of its sessions or, without one, for all. Returns whether anything changed."""
    if _agent_is_paused(store, agent, session):
        return False
    catch_up(store, summarise=False)
    store.append([Draft(AgentPaused(agent=agent, session=session))])
    return True


def resume_agent(store: Store, agent: str, session: str) -> bool:
    if not _agent_is_paused(store, agent, session):
        return False
    catch_up(store, summarise=False)
    store.append([Draft(AgentResumed(agent=agent, session=session))])
    return True


def set_project_mode(store: Store, site: Site, mode: Mode | None) -> None:
    with store.writing():
        # A project that is off from the start leaves no trace of its name or folder.
        unrecorded = () if mode == "off" else site.unrecorded
        rules = [_rule(store, "project", member, mode) for member in site.project.members]
        store.append([*unrecorded, *rules, *heirs.rules_for(store, site, mode)])


def set_pattern_mode(store: Store, subject: Subject, pattern: str, mode: Mode | None) -> str:
    """Returns the pattern as it is stored."""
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


def alias(store: Store, site: Site, url: str) -> str:
    """Clones of this remote join the project. Returns the remote as it is stored."""
    remote = normalise(well_formed(url), Path.cwd())
    if not remote or (
        remote.startswith("local/") and not os.path.isdir(url.removeprefix("file://"))
    ):
        raise LorelogError(
            "invalid_remote", f"`{url}` is not a Git remote.", "Give a URL that `git clone` takes."
        )
    card = ProjectCard(site.project.id, site.project.name, remote)
    store.append([*site.unrecorded, Draft(ProjectAliased(project=card), site.scope)])
    return remote


def link(store: Store, site: Site, directory: Path) -> str:
    """The folder belongs to the project from now on, whatever its remote. Returns its top."""
    if not directory.is_dir():
        raise LorelogError("not_found", f"{directory} is not a directory.", "Check the path.")
    checkout = checkout_of(os.path.realpath(directory))
    located = ProjectLocated(
        project=ProjectCard(site.project.id, site.project.name),
        path=well_formed(checkout.main),
        fingerprint=checkout.fingerprint,
        linked=True,
    )
    store.append([*site.unrecorded, Draft(located)])
    return located.path


def relate(store: Store, site: Site, other: Site, *, related: bool) -> bool:
    """Let two projects recall from each other, or end that. Returns whether anything changed."""
    if not set(site.project.members).isdisjoint(other.project.members):
        message = f"Both are the project {site.project.name}."
        raise LorelogError("same_project", message, "Name another: see `lorelog project list`.")
    for one in (site, other):
        if related and one.mode == "off":
            hint = "`lorelog project set normal` or `lorelog project set local` switches it on."
            raise LorelogError("project_off", f"lorelog is off for {one.project.name}.", hint)
    with store.writing():
        siblings = relations.related_to(store.index, site.project)
        if related == any(other.project.id in sibling.members for sibling in siblings):
            return False
        relation = ProjectRelated(
            project=site.project.id,
            other=other.project.id,
            related=related,
            revision=relations.revision(store.index) + 1,
        )
        # Parting must reach every device that the relation did, and it tells nothing but two IDs.
        scope = DEVICE if related and DEVICE in (site.scope, other.scope) else PERSONAL
        unrecorded = (*site.unrecorded, *other.unrecorded) if related else ()
        store.append([*unrecorded, Draft(relation, scope)])
    return True


def _rule(store: Store, subject: Subject, pattern: str, mode: Mode | None) -> Draft:
    revision = projects.rule_revision(store.index, subject, pattern) + 1
    rule = ProjectRuled(subject=subject, pattern=pattern, mode=mode, revision=revision)
    return Draft(rule, DEVICE if subject == "path" else PERSONAL)


def _agent_is_paused(store: Store, agent: str, session: str) -> bool:
    return any(pause.session == session for pause in agent_pauses.in_force(store, [agent]))


def _open_pauses(store: Store, site: Site | None) -> list[str]:
    wanted = site.project.members if site else ("",)
    return [
        p.project for p in projects.pauses(store.index) if p.end is None and p.project in wanted
    ]

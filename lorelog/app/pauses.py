"""Pauses and resumes capture: everywhere, for a project, or for an agent or one of its sessions."""

from ledger.event import Draft
from ledger.kinds import (
    AgentPaused,
    AgentResumed,
    Paused,
    Resumed,
)
from lorelog.app.ingest import catch_up
from lorelog.policy import agent_pauses
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import projects


def pause(store: Store, context: ProjectContext | None) -> bool:
    """For a project or, with None, everywhere. Returns whether anything changed."""
    if _open_pauses(store, context):
        return False
    catch_up(store, summarise=False)  # What came before the pause is still wanted.
    unrecorded = context.unrecorded if context and context.mode != "off" else ()
    store.append([*unrecorded, Draft(Paused(project=context.project.id if context else ""))])
    return True


def resume(store: Store, context: ProjectContext | None) -> bool:
    """With None, every project's pause ends."""
    paused = _open_pauses(store, context)
    if context is None:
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


def _agent_is_paused(store: Store, agent: str, session: str) -> bool:
    return any(pause.session == session for pause in agent_pauses.in_force(store, [agent]))


def _open_pauses(store: Store, context: ProjectContext | None) -> list[str]:
    wanted = context.project.members if context else ("",)
    return [
        p.project for p in projects.pauses(store.index) if p.end is None and p.project in wanted
    ]

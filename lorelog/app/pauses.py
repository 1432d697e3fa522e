"""Pauses and resumes capture: everywhere, for a project, or for an agent or one of its sessions."""

from collections.abc import Collection

from ledger.event import DEVICE, Draft
from ledger.kinds import AgentPaused, AgentResumed, Paused, Resumed
from lorelog.app.ingest import catch_up
from lorelog.policy import rule_changes
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import agent_pauses, projects


def pause(store: Store, context: ProjectContext | None) -> bool:
    """Pause capture for a project, or everywhere for None. Returns whether that is a change."""
    if _open_pauses(store, context.project.members if context else [""]):
        return False
    catch_up(store, summarise=False)  # What came before the pause is still wanted.
    with store.writing():
        paused = Paused(project=context.project.id if context else "")
        store.append([*(context.unrecorded if context else ()), Draft(paused)])
        if context:
            rule_changes.attach_names(store, context, DEVICE)
    return True


def resume(store: Store, context: ProjectContext | None) -> bool:
    """End a project's pause, or every pause for None. Returns whether that is a change."""
    paused = _open_pauses(store, rule_changes.own_holders(context) if context else None)
    if paused:
        catch_up(store, summarise=False)  # This withholds what was written during the pause.
        store.append([Draft(Resumed(project=project)) for project in paused])
    return bool(paused)


def pause_agent(store: Store, agent: str, session: str) -> bool:
    """Pause one session of an agent, or all of them for "". Returns whether that is a change."""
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
    return any(pause.session == session for pause in agent_pauses.in_force(store.index, agent))


def _open_pauses(store: Store, among: Collection[str] | None) -> list[str]:
    paused = (pause.project for pause in projects.pauses(store.index) if pause.end is None)
    return [id for id in paused if among is None or id in among]

"""Reports whether each agent is on this machine, connected, up to date and recorded."""

import os

import msgspec

from lorelog.agents.registry import AGENTS, INSTALLABLE, installer_of
from lorelog.agents.setup.inspection import InstallCheck
from lorelog.capture import transcript_discovery
from lorelog.config.paths import Paths
from lorelog.store import Store
from projections import agent_pauses, session_queries


class AgentStatus(msgspec.Struct, frozen=True, kw_only=True):
    agent: str
    name: str
    found: bool
    standing: str
    capturing: bool
    """Whether the agent's hooks can run, and it is not paused."""
    paused: bool
    paused_sessions: list[str]
    sessions: int
    checks: list[InstallCheck]


def is_found(agent: str) -> bool:
    is_installed = agent in INSTALLABLE and installer_of(agent).detected(os.environ)
    return is_installed or bool(transcript_discovery.history_paths(agent))


def is_connected(checks: list[InstallCheck]) -> bool:
    """Whether any part of lorelog is installed in an agent. Shared skills do not count."""
    return any(check.state != "missing" for check in checks if check.part != "skill")


def standing(checks: list[InstallCheck]) -> str:
    """Summarise an agent's install: `installed`, `not installed`, or its faults."""
    if not is_connected(checks):
        return "not installed"
    faults = [check.summary for check in checks if check.state != "installed"]
    return ", ".join(dict.fromkeys(faults)) or "installed"


def checks_of(paths: Paths, agent: str) -> list[InstallCheck]:
    return installer_of(agent).inspect(paths) if agent in INSTALLABLE else []


def statuses(store: Store) -> list[AgentStatus]:
    return [_status(store, agent) for agent in AGENTS]


def _status(store: Store, agent: str) -> AgentStatus:
    checks = checks_of(store.paths, agent)
    pauses = [pause.session for pause in agent_pauses.in_force(store.index, agent)]
    stopped = {c.scope for c in checks if c.part == "trust" and c.state != "installed"}
    runs = any(c.runs for c in checks if c.part == "hooks" and c.scope not in stopped)
    return AgentStatus(
        agent=agent,
        name=AGENTS[agent],
        found=is_found(agent),
        standing=standing(checks) if checks else "import only",
        capturing=runs and "" not in pauses,
        paused="" in pauses,
        paused_sessions=[session for session in pauses if session],
        sessions=session_queries.count(store.index, session_queries.SessionFilter(agent=agent)),
        checks=checks,
    )

"""Pauses of one agent, or of one of its sessions, in whichever project."""

from collections.abc import Iterable

import msgspec

from lorelog.store import Store
from projections.agent_pauses import periods


class AgentPause(msgspec.Struct, frozen=True):
    agent: str
    session: str
    """Empty for all of the agent's sessions."""
    start: int
    end: int | None = None

    def covers(self, agent: str, session: str) -> bool:
        return self.agent == agent and self.session in ("", session)


def every(store: Store) -> list[AgentPause]:
    return [AgentPause(*period) for period in periods(store.index)]


def in_force(store: Store, agents: Iterable[str] = ()) -> list[AgentPause]:
    """Return the pauses that have not ended, of these agents or of all."""
    wanted = set(agents)
    return [p for p in every(store) if p.end is None and (not wanted or p.agent in wanted)]


def is_paused(store: Store, agent: str, session: str) -> bool:
    return any(pause.covers(agent, session) for pause in in_force(store))

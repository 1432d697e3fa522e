"""The periods in which an agent, or one of its sessions, was paused."""

import msgspec

from ledger.kinds import AgentPaused, AgentResumed
from projections.event_table import EventTable
from projections.projects import pause_periods
from projections.reader import RefreshableIndex

TABLE = EventTable[AgentPaused | AgentResumed](
    "agent_pauses",
    [AgentPaused, AgentResumed],
    "agent TEXT, session TEXT, at INTEGER, paused INTEGER",
    paused=lambda body: isinstance(body, AgentPaused),
)


class AgentPause(msgspec.Struct, frozen=True):
    agent: str
    session: str
    """Empty for all of the agent's sessions."""
    start: int
    end: int | None = None

    def covers(self, agent: str, session: str) -> bool:
        return self.agent == agent and self.session in ("", session)


def periods(index: RefreshableIndex) -> list[AgentPause]:
    changes = TABLE.select(index, "agent, session, at, paused")
    return [AgentPause(*period) for period in pause_periods(changes)]


def in_force(index: RefreshableIndex, agent: str | None = None) -> list[AgentPause]:
    """Return the pauses that have not ended, of one agent or of all."""
    return [pause for pause in periods(index) if pause.end is None and agent in (None, pause.agent)]

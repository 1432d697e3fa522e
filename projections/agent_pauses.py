"""The periods in which an agent, or one of its sessions, was paused."""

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


def periods(index: RefreshableIndex) -> list[tuple[str, str, int, int | None]]:
    """Return the agent, session, start and end of each pause. One that still lasts has no end."""
    return pause_periods(TABLE.select(index, "agent, session, at, paused"))

"""Pauses of one agent, or of one of its sessions, in whichever project."""

from collections.abc import Iterable

import msgspec

from ledger.kinds import AgentPaused, AgentResumed
from lorelog.store import Store


class AgentPause(msgspec.Struct, frozen=True):
    agent: str
    session: str
    """Empty for all of them."""
    start: int
    end: int | None = None

    def covers(self, agent: str, session: str) -> bool:
        return self.agent == agent and self.session in ("", session)


def every(store: Store) -> list[AgentPause]:
    ended: list[AgentPause] = []
    starts: dict[tuple[str, str], int] = {}
    for event in store.ledger.read(kinds=[AgentPaused.KIND, AgentResumed.KIND]):
        body, at = event.body, event.header.at
        if isinstance(body, AgentPaused):
            starts.setdefault((body.agent, body.session), at)
        elif isinstance(body, AgentResumed) and (who := (body.agent, body.session)) in starts:
            ended.append(AgentPause(*who, starts.pop(who), at))
    return ended + [AgentPause(*who, start) for who, start in starts.items()]


def in_force(store: Store, agents: Iterable[str] = ()) -> list[AgentPause]:
    """Of these agents, or of all."""
    wanted = set(agents)
    return [p for p in every(store) if p.end is None and (not wanted or p.agent in wanted)]


def is_paused(store: Store, agent: str, session: str) -> bool:
    return any(pause.covers(agent, session) for pause in in_force(store))

"""Lists which memories were given to which sessions, as `recall served` shows them."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import msgspec

from lorelog.recall import feedback, served
from lorelog.store import Store
from lorelog.text import times
from projections import memory_queries, session_queries


class ServedMemories(msgspec.Struct, frozen=True, kw_only=True):
    time: str
    agent: str
    session: str
    subagent: str | None
    via: str
    """How the memory was delivered: `frame`, `prompt`, `search`, `fix` or `suggestion`."""
    id: str
    kind: str
    title: str
    state: str
    feedback: dict[str, int]


def newest(
    store: Store, only: session_queries.SessionFilter, session: str, memory: str, limit: int
) -> list[ServedMemories]:
    """List the latest deliveries of memories, except erased ones. `session` may be an ID prefix."""
    return list(islice(_deliveries(store, only, session, memory), limit))


def _deliveries(
    store: Store, only: session_queries.SessionFilter, session: str, memory: str
) -> Iterator[ServedMemories]:
    @cache
    def projects_of(id: str) -> set[str]:
        parts = session_queries.starting_with(store.index, id) if id else []
        return {part.project for part in parts if part.id == id}

    for row in served.history(store.state, session, memory, only.since, only.until):
        if only.agent not in (None, row.agent) or only.id not in (None, row.session):
            continue
        if (given := memory_queries.get(store.index, row.memory)) is None:
            continue
        # A session that left no transcript is known only by what it was given.
        where = projects_of(row.session) or {given.project}
        if only.projects is None or not where.isdisjoint(only.projects):
            yield ServedMemories(
                time=times.iso(row.at),
                agent=row.agent,
                session=row.session,
                subagent=row.subagent or None,
                via=row.via,
                id=given.id,
                kind=given.kind,
                title=given.title,
                state=given.state,
                feedback=feedback.tally(given),
            )

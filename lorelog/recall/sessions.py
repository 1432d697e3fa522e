"""Searching what was said and done in past sessions."""

from collections.abc import Iterator, Sequence

import msgspec

from ledger.event import Event
from ledger.kinds import Capture
from lorelog.recall import memories, views
from lorelog.recall.query import parse, snippet
from lorelog.store import Store
from projections import session_queries
from projections.session_queries import Filter
from projections.sessions import full_text


class Hit(msgspec.Struct, frozen=True):
    session: str
    agent: str
    source_id: str
    event: str
    role: str
    time: str
    snippet: str
    score: float
    card_from: str | None = None
    """The device that has the session's turns, if this one has only a card."""
    remote: str | None = None


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    match: memories.Match = "all"
    backend: str = memories.BACKEND


def search(store: Store, text: str, only: Filter, limit: int, *, by_session: bool) -> Results:
    query = parse(text)
    ranked: dict[int, float] = {}
    match: memories.Match = "all"
    if query.every:
        ranked = session_queries.search(store.index, query.every, only, limit, by_session)
    if query.any and not ranked:
        ranked = session_queries.search(store.index, query.any, only, limit, by_session)
        match = "any"
    captures = {event.position: (event, capture) for event, capture in _captures(store, [*ranked])}
    hits = []
    for position in filter(captures.__contains__, ranked):
        event, capture = captures[position]
        turn, found = views.turn(event, capture), snippet(full_text(capture), query)
        where = (turn.session, turn.agent, turn.source_id, turn.event)
        hits.append(Hit(*where, turn.role, turn.time, found, float(f"{ranked[position]:.4g}")))
    return Results(hits, match)


def _captures(store: Store, positions: Sequence[int]) -> Iterator[tuple[Event, Capture]]:
    for event in store.ledger.at(positions):
        if isinstance(event.body, Capture):
            yield event, event.body

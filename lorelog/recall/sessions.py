"""Searching what was said and done in past sessions."""

from collections.abc import Iterator, Sequence

import msgspec

from ledger.event import Event
from ledger.kinds import Capture
from lorelog.recall import turns, views
from lorelog.recall.backends import FULL_TEXT, Backend
from lorelog.recall.matching import Match
from lorelog.recall.query import parse, snippet
from lorelog.store import Store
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
    subagent: str | None = None
    card_from: str | None = None
    """The device that has the session's turns, if this one has only a card."""
    remote: str | None = None


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    match: Match = "all"
    backend: str = "fts"
    fallback: dict[str, str] | None = None


def search(
    store: Store,
    text: str,
    only: Filter,
    limit: int,
    *,
    by_session: bool,
    backend: Backend = FULL_TEXT,
) -> Results:
    query = parse(text)
    ranked, matches = turns.ranked(store.index, query, only, limit, by_session, backend)
    captures = {event.position: (event, capture) for event, capture in _captures(store, [*ranked])}
    hits = []
    for position in filter(captures.__contains__, ranked):
        event, capture = captures[position]
        turn, found = views.turn(event, capture), snippet(full_text(capture), query)
        where = (turn.session, turn.agent, turn.source_id, turn.event)
        hits.append(Hit(*where, turn.role, turn.time, found, float(f"{ranked[position]:.4g}")))
    return Results(hits, matches.match, matches.backend, matches.fallback)


def _captures(store: Store, positions: Sequence[int]) -> Iterator[tuple[Event, Capture]]:
    for event in store.ledger.at(positions):
        if isinstance(event.body, Capture):
            yield event, event.body

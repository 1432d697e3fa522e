"""Searching what was said and done in past sessions."""

import os
import re
from collections.abc import Iterator, Sequence

import msgspec

from ledger.database import pages
from ledger.event import Event
from ledger.kinds import Capture, Followed, Pruned
from lorelog.agents.registry import format_of
from lorelog.agents.transcript import followed_key
from lorelog.recall import turn_ranking, views
from lorelog.recall.backends import FULL_TEXT, Backend
from lorelog.recall.matching import Match, Scores
from lorelog.recall.query_syntax import Query, parse, snippet
from lorelog.store import Store
from projections import retention_queries, session_queries
from projections.session_queries import SessionFilter
from projections.sessions import full_text, session_key
from projections.turn_search import MOST_RANKED

_PAGE = 200


class TurnHit(msgspec.Struct, frozen=True):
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
    number: int | None = None
    missing: bool = False
    """Whether the session's transcript is gone. This and `number` are as in `Overview`."""


class TurnResults(msgspec.Struct, frozen=True):
    hits: list[TurnHit]
    match: Match = "all"
    backend: str = "fts"
    fallback: dict[str, str] | None = None


def search(
    store: Store,
    text: str,
    only: SessionFilter,
    limit: int,
    *,
    by_session: bool,
    backend: Backend = FULL_TEXT,
) -> TurnResults:
    query = parse(text)
    ranked, matches = turn_ranking.ranked(store.index, query, only, limit, by_session, backend)
    hits = [_hit(store, *found, query, ranked) for found in captures_at(store, [*ranked])]
    return TurnResults(hits, matches.match, matches.backend, matches.fallback)


def search_literally(
    store: Store, text: str, only: SessionFilter, limit: int, *, by_session: bool
) -> TurnResults:
    """Find the turns with an exact phrase. The index has only stems, so each match is reread."""
    query, hits = as_phrase(text), dict[object, TurnHit]()
    texts = session_queries.text_search(store.index, only)
    ranked = texts.best(query.every, MOST_RANKED) if query.every else {}
    for event, capture in captures_at(store, [*ranked]):
        key = (capture.agent, capture.session) if by_session else event.id
        if len(hits) == limit:
            break
        if key not in hits and contains_phrase(full_text(capture), text):
            hits[key] = _hit(store, event, capture, query, ranked)
    return TurnResults([*hits.values()])


def with_session_details(store: Store, hit: TurnHit, project: str) -> TurnHit:
    """Add to a hit its session's number, and whether the transcript is missing."""
    session = (project, hit.agent, hit.session)
    number = session_queries.number_of(store.index, session_key(*session))
    missing = bool(missing_transcript(store, *session))
    return msgspec.structs.replace(hit, number=number, missing=missing)


def as_phrase(text: str) -> Query:
    return parse('"' + re.sub('["“”]', " ", text) + '"')


def contains_phrase(text: str, phrase: str) -> bool:
    """Whether a text contains a phrase exactly, apart from case and spacing."""
    return " ".join(phrase.casefold().split()) in " ".join(text.casefold().split())


def captures_at(
    store: Store, positions: Sequence[int], *, removed_too: bool = False
) -> Iterator[tuple[Event, Capture]]:
    """Lazily yield the events and captures at some ledger positions, in the order given.

    A capture that retention has removed is left out or, with `removed_too`, gets a placeholder.
    """
    for page in pages(positions, _PAGE):
        events = {event.position: event for event in store.ledger.at(page)}
        placeholders = _placeholders(store, page) if removed_too else {}
        for event in filter(None, map(events.get, page)):
            if isinstance(body := event.body or placeholders.get(event.position), Capture):
                yield event, body


def missing_transcript(store: Store, project: str, agent: str, session: str) -> str | None:
    """Return the path of a session's transcript if that file is gone, and otherwise None."""
    for event in store.ledger.with_sources([followed_key(project, agent, session)]):
        if isinstance(event.body, Followed):
            file = format_of(agent).storage.file_of(event.body.path)
            return None if os.path.exists(file) else file
    return None


def _placeholders(store: Store, positions: Sequence[int]) -> dict[int, Capture]:
    removed = retention_queries.removed_among(store.index, positions)
    return {
        remnant.position: note.stand_in(remnant)
        for note in (event.body for event in store.ledger.at(set(removed.values())))
        if isinstance(note, Pruned)
        for remnant in note.remnants
        if remnant.position in removed
    }


def _hit(store: Store, event: Event, capture: Capture, query: Query, scores: Scores) -> TurnHit:
    turn, found = views.turn(event, capture), snippet(full_text(capture), query)
    where = (turn.session, turn.agent, turn.source_id, turn.event)
    score = scores[event.position]
    hit = TurnHit(*where, turn.role, turn.time, found, float(f"{score:.4g}"), turn.subagent)
    return with_session_details(store, hit, capture.project)

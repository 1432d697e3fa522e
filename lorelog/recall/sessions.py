"""Finding past conversations."""

from collections.abc import Iterator, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.event import Event
from ledger.kinds import Capture
from lorelog import times
from lorelog.agents.table import AGENTS
from lorelog.jsonl import well_formed
from lorelog.recall import memories, turns, views
from lorelog.recall.backends import FULL_TEXT, Backend
from lorelog.recall.matching import Match
from lorelog.recall.query import parse, snippet
from lorelog.store import Store
from projections import memory_queries, session_queries
from projections.index import Index
from projections.session_queries import Filter, Session
from projections.sessions import full_text


class Overview(msgspec.Struct, frozen=True):
    id: str
    agent: str
    project: str
    started: str
    ended: str
    prompts: int
    captures: int
    title: str
    """The start of the first prompt."""


class Hit(msgspec.Struct, frozen=True):
    session: str
    agent: str
    source_id: str
    event: str
    role: str
    time: str
    snippet: str
    score: float


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    match: Match = "all"
    backend: str = "fts"
    fallback: dict[str, str] | None = None


class Conversation(Overview, frozen=True):
    turns: list[views.Turn]
    memories: list[views.Hit]


def newest(store: Store, only: Filter, limit: int) -> list[Overview]:
    return [_overview(store, [part]) for part in session_queries.newest(store.index, only, limit)]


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


def find(index: Index, id: str, projects: tuple[str, ...] | None = None) -> list[Session]:
    """A session by its ID or a unique start of it: one row for each project that it worked in.

    The IDs in `records` files may repeat, so one in `projects` is preferred to any other.
    """
    id = well_formed(id).strip()
    found = session_queries.starting_with(index, id) if id else []
    found = [session for session in found if session.id == id] or found
    here = {(part.agent, part.id) for part in found if projects and part.project in projects}
    if here:
        found = [part for part in found if (part.agent, part.id) in here]
        found = [part for part in found if part.agent in AGENTS or part.project in (projects or ())]
    if not found:
        raise LorelogError(
            "not_found", f"There is no session `{id[:80]}`.", "`lorelog session list` shows IDs."
        )
    if len(ids := sorted({session.id for session in found})) > 1:
        some = ", ".join(ids[:3])
        raise LorelogError("ambiguous", f"`{id}` starts several IDs: {some}.", "Give more of it.")
    return found


def show(store: Store, parts: Sequence[Session], limit: int, offset: int) -> Conversation:
    positions = session_queries.captures_by_time(store.index, [p.key for p in parts], limit, offset)
    shown = {event.position: views.turn(event, body) for event, body in _captures(store, positions)}
    learned = memory_queries.newest(store.index, memory_queries.Filter(session=parts[0].id), 100)
    return Conversation(
        **msgspec.structs.asdict(_overview(store, parts)),
        turns=[shown[position] for position in positions if position in shown],
        memories=memories.as_hits(learned[::-1]),
    )


def _overview(store: Store, parts: Sequence[Session]) -> Overview:
    first = session_queries.first_prompt(store.index, parts[0].key)
    opening = [capture.text for _, capture in _captures(store, [first] if first else [])]
    return Overview(
        id=parts[0].id,
        agent=parts[0].agent,
        project=parts[0].project,
        started=times.iso(min(part.started for part in parts)),
        ended=times.iso(max(part.ended for part in parts)),
        prompts=sum(part.prompts for part in parts),
        captures=sum(part.captures for part in parts),
        title=snippet("".join(opening), parse(""), 80),
    )


def _captures(store: Store, positions: Sequence[int]) -> Iterator[tuple[Event, Capture]]:
    for event in store.ledger.at(positions):
        if isinstance(event.body, Capture):
            yield event, event.body

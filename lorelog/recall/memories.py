"""Finding memories on request: search, lists, timelines and look-ups by ID."""

import msgspec

from ledger.errors import LorelogError
from ledger.event import Event
from ledger.kinds import MemorySaved
from lorelog import tracing
from lorelog.jsonl import well_formed
from lorelog.recall import fusion, views
from lorelog.recall.backends import FULL_TEXT, Backend, Question
from lorelog.recall.matching import DEPTH, Match, Matches, matches_of
from lorelog.recall.query import Query, parse, snippet
from lorelog.recall.vantage import NOWHERE, Vantage
from lorelog.recall.views import Detail, Hit
from lorelog.store import Store
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

_REWEIGHED = 50  # The same for every page, so that pages neither overlap nor skip.


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    match: Match = "all"
    """`any` if no memory has every word."""
    backend: str = "fts"
    """The one that ranked."""
    fallback: dict[str, str] | None = None
    """Why that is not the one that was chosen: a code, a message and a hint."""


def search(
    index: Index,
    text: str,
    only: Filter,
    limit: int,
    offset: int = 0,
    snippet_length: int = 200,
    vantage: Vantage = NOWHERE,
    backend: Backend = FULL_TEXT,
) -> Results:
    with tracing.span("recall.search", backend=backend.settings.method) as span:
        query = parse(text)
        found, matches = ranked(index, query, only, offset + limit, vantage, backend)
        span.note(hits=len(found[offset:]), fallback=(matches.fallback or {}).get("code"))
        return results_of(found[offset:], matches, query, vantage, snippet_length)


def results_of(
    found: list[tuple[Memory, float]],
    matches: Matches,
    query: Query,
    vantage: Vantage,
    snippet_length: int = 200,
) -> Results:
    hits = [
        views.hit(m, snippet(m.body, query, snippet_length), score, vantage.caveats(m))
        for m, score in found
    ]
    return Results(hits, matches.match, matches.backend, matches.fallback)


def ranked(
    index: Index, query: Query, only: Filter, count: int, vantage: Vantage, backend: Backend
) -> tuple[list[tuple[Memory, float]], Matches]:
    """The best memories with their scores, and what those were made of."""
    question = Question(settings=backend.settings, text=query.text, memories=only, count=count)
    matches = matches_of(query, memory_queries.text_search(index, only), backend, question)
    if query.text and not query.every:
        literally = memory_queries.containing(index, query.text, only, count, 0)
        return [(memory, 0.0) for memory in literally], matches
    scores = matches.scores(matches.words)
    scores = {position: score for position, score in scores.items() if matches.admits(position)}
    best = memory_queries.at_positions(index, fusion.top(scores, max(count, DEPTH)))
    best.sort(
        key=lambda memory: (scores[memory.position], memory.at, memory.position), reverse=True
    )
    found = [(memory, scores[memory.position]) for memory in best]
    return [*vantage.ranked(found[:_REWEIGHED]), *found[_REWEIGHED:]][:count], matches


def as_hits(
    memories: list[Memory], snippet_length: int = 200, vantage: Vantage = NOWHERE
) -> list[Hit]:
    nothing = parse("")
    return [
        views.hit(m, snippet(m.body, nothing, snippet_length), None, vantage.caveats(m))
        for m in memories
    ]


def newest(
    index: Index, only: Filter, limit: int, offset: int = 0, vantage: Vantage = NOWHERE
) -> list[Hit]:
    return as_hits(memory_queries.newest(index, only, limit, offset), vantage=vantage)


def timeline(
    index: Index,
    anchor: Memory | None,
    only: Filter,
    before: int,
    after: int,
    vantage: Vantage = NOWHERE,
) -> list[Hit]:
    """Oldest first: around the anchor or, without one, the latest."""
    if anchor is None:
        return newest(index, only, before + after + 1, vantage=vantage)[::-1]
    return as_hits(memory_queries.around(index, anchor, only, before, after), vantage=vantage)


def find(index: Index, id: str, projects: tuple[str, ...] | None = None) -> Memory:
    """By ID or a unique start of one. With `projects`, others' memories do not exist."""
    typed = well_formed(id).strip().strip("[]").lower()
    prefix = "mem_" + typed.removeprefix("mem_")
    found = [] if prefix == "mem_" else memory_queries.starting_with(index, prefix, projects, 3)
    if not found:
        raise LorelogError(
            "not_found", f"There is no memory `{typed[:80]}`.", "`lorelog recall list` shows IDs."
        )
    if len(found) > 1:
        some = ", ".join(memory.id for memory in found)
        raise LorelogError(
            "ambiguous", f"`{typed}` starts several IDs: {some}.", "Give more of it."
        )
    return found[0]


def as_saved(store: Store, memory: Memory) -> tuple[Event, MemorySaved]:
    for event in store.ledger.at([memory.position]):
        if isinstance(event.body, MemorySaved):
            return event, event.body
    raise LorelogError(
        "damaged", f"The ledger no longer holds {memory.id}.", "Run `lorelog ledger verify`."
    )


def detail(
    store: Store, memory: Memory, *, payloads: bool = False, vantage: Vantage = NOWHERE
) -> Detail:
    return views.detail(store, memory, *as_saved(store, memory), payloads, vantage.caveats(memory))

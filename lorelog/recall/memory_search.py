"""Finding memories on request: search, lists, timelines and look-ups by ID."""

import msgspec

from ledger.errors import LorelogError
from ledger.event import Event
from ledger.kinds import MemorySaved
from lorelog import tracing
from lorelog.recall import fusion, views
from lorelog.recall.backends import FULL_TEXT, Backend
from lorelog.recall.matching import DEPTH, Match, Matches, matches_of
from lorelog.recall.query_syntax import Query, parse, snippet
from lorelog.recall.ranking_context import NO_CONTEXT, RankingContext
from lorelog.recall.vector_query import VectorQuery
from lorelog.recall.views import Detail, MemoryHit
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from lorelog.text.similarity import Claim, longest_keywords
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

_RERANKED = 50  # The same for every page, so that pages neither overlap nor skip.


class MemoryResults(msgspec.Struct, frozen=True):
    hits: list[MemoryHit]
    match: Match = "all"
    """`all` if some memory has every word of the query, and `any` if only partial matches exist."""
    backend: str = "fts"
    """The backend that ranked the hits."""
    fallback: dict[str, str] | None = None
    """The code, message and hint that say why the chosen backend could not be used."""


def search(
    index: Index,
    text: str,
    only: MemoryFilter,
    limit: int,
    offset: int = 0,
    snippet_length: int = 200,
    ranking: RankingContext = NO_CONTEXT,
    backend: Backend = FULL_TEXT,
) -> MemoryResults:
    with tracing.span("recall.search", backend=backend.settings.method) as span:
        query = parse(text)
        found, matches = ranked(index, query, only, offset + limit, ranking, backend)
        span.note(hits=len(found[offset:]), fallback=(matches.fallback or {}).get("code"))
        return results_of(found[offset:], matches, query, ranking, snippet_length)


def results_of(
    found: list[tuple[Memory, float]],
    matches: Matches,
    query: Query,
    ranking: RankingContext,
    snippet_length: int = 200,
) -> MemoryResults:
    hits = [
        views.hit(m, snippet(m.body, query, snippet_length), score, ranking.caveats(m))
        for m, score in found
    ]
    return MemoryResults(hits, matches.match, matches.backend, matches.fallback)


def ranked(
    index: Index,
    query: Query,
    only: MemoryFilter,
    count: int,
    ranking: RankingContext,
    backend: Backend,
) -> tuple[list[tuple[Memory, float]], Matches]:
    """Return the best memories for a query with their scores, and the signals behind those."""
    question = VectorQuery(settings=backend.settings, text=query.text, memories=only, count=count)
    matches = matches_of(query, memory_queries.text_search(index, only), backend, question)
    if query.text and not query.every:
        literally = memory_queries.containing(index, query.text, only, count, 0)
        return [(memory, 0.0) for memory in literally], matches
    scores = matches.scores(matches.words)
    scores = {position: score for position, score in scores.items() if matches.admits(position)}
    best = memory_queries.at_positions(index, fusion.top(scores, max(count, DEPTH)))
    best.sort(key=lambda m: (scores[m.position], m.at, m.position), reverse=True)
    found = [(memory, scores[memory.position]) for memory in best]
    return [*ranking.ranked(found[:_RERANKED]), *found[_RERANKED:]][:count], matches


def as_hits(
    memories: list[Memory], snippet_length: int = 200, ranking: RankingContext = NO_CONTEXT
) -> list[MemoryHit]:
    return [
        views.hit(m, snippet(m.body, length=snippet_length), None, ranking.caveats(m))
        for m in memories
    ]


def newest(
    index: Index,
    only: MemoryFilter,
    limit: int,
    offset: int = 0,
    ranking: RankingContext = NO_CONTEXT,
) -> list[MemoryHit]:
    return as_hits(memory_queries.newest(index, only, limit, offset), ranking=ranking)


def timeline(
    index: Index,
    anchor: Memory | None,
    only: MemoryFilter,
    before: int,
    after: int,
    ranking: RankingContext = NO_CONTEXT,
) -> list[MemoryHit]:
    """List the memories around an anchor, or the latest ones without an anchor, oldest first."""
    if anchor is None:
        return newest(index, only, before + after + 1, ranking=ranking)[::-1]
    return as_hits(memory_queries.around(index, anchor, only, before, after), ranking=ranking)


def find(index: Index, id: str, projects: tuple[str, ...] | None = None) -> Memory:
    """Find a memory by its ID or a unique prefix of it, and only within `projects` if given."""
    typed = well_formed(id).strip().strip("[]").lower()
    prefix = "mem_" + typed.removeprefix("mem_")
    found = [] if prefix == "mem_" else memory_queries.starting_with(index, prefix, projects, 3)
    if not found:
        hint = "`lorelog recall list` shows IDs."
        raise LorelogError("not_found", f"There is no memory `{typed[:80]}`.", hint)
    if len(found) > 1:
        ids = ", ".join(memory.id for memory in found)
        raise LorelogError("ambiguous", f"`{typed}` starts several IDs: {ids}.", "Give more of it.")
    return found[0]


def as_saved(store: Store, memory: Memory) -> MemorySaved:
    """Read from the ledger the body of the event that saved a memory."""
    _, saved = _event_and_body(store, memory)
    return saved


def _event_and_body(store: Store, memory: Memory) -> tuple[Event, MemorySaved]:
    for event in store.ledger.at([memory.position]):
        if isinstance(event.body, MemorySaved):
            return event, event.body
    raise LorelogError(
        "damaged", f"The ledger no longer holds {memory.id}.", "Run `lorelog ledger verify`."
    )


def detail(
    store: Store, memory: Memory, *, payloads: bool = False, ranking: RankingContext = NO_CONTEXT
) -> Detail:
    event, saved = _event_and_body(store, memory)
    return views.detail(store, memory, event, saved, payloads, ranking.caveats(memory))


def similar_memories(
    index: Index, claim: Claim, only: MemoryFilter, limit: int = 8
) -> list[Memory]:
    """Return the stored memories that share the most keywords with a claim."""
    longest = longest_keywords(claim)
    if not longest:
        return memory_queries.containing(index, claim.title, only, limit, 0)
    expression = match.any_of(map(match.phrase, longest))
    return [memory for memory, _ in memory_queries.search(index, expression, only, limit)]

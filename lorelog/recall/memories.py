"""Finding memories on request: search, lists, timelines and look-ups by ID."""

from typing import Literal

import msgspec

from ledger.errors import LorelogError
from ledger.event import Event
from ledger.kinds import MemorySaved
from lorelog.jsonl import well_formed
from lorelog.recall import views
from lorelog.recall.query import parse, snippet
from lorelog.recall.vantage import NOWHERE, Vantage
from lorelog.recall.views import Detail, Hit
from lorelog.store import Store
from projections import memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

BACKEND = "fts"

Match = Literal["all", "any"]

_REWEIGHED = 50  # The same for every page, so that pages neither overlap nor skip.


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    match: Match = "all"
    """`any` if no memory has every word, and these have some."""
    backend: str = BACKEND


def search(
    index: Index,
    text: str,
    only: Filter,
    limit: int,
    offset: int = 0,
    snippet_length: int = 200,
    vantage: Vantage = NOWHERE,
) -> Results:
    query = parse(text)
    found: list[tuple[Memory, float]] = []
    match: Match = "all"
    if query.every:
        depth = max(offset + limit, _REWEIGHED)
        found = memory_queries.search(index, query.every, only, depth)
        if query.any and not found:
            found, match = memory_queries.search(index, query.any, only, depth), "any"
        found = [*vantage.ranked(found[:_REWEIGHED]), *found[_REWEIGHED:]][offset : offset + limit]
    elif query.text:
        literally = memory_queries.containing(index, query.text, only, limit, offset)
        found = [(memory, 0.0) for memory in literally]
    hits = [
        views.hit(m, snippet(m.body, query, snippet_length), score, vantage.caveats(m))
        for m, score in found
    ]
    return Results(hits, match)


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
    found = [] if prefix == "mem_" else memory_queries.starting_with(index, prefix, 50)
    found = [memory for memory in found if projects is None or memory.project in projects]
    if not found:
        raise LorelogError(
            "not_found", f"There is no memory `{typed[:80]}`.", "`lorelog recall list` shows IDs."
        )
    if len(found) > 1:
        some = ", ".join(memory.id for memory in found[:3])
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

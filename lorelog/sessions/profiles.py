"""A session's detailed profile: its files, derived facts, memories and turns."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import msgspec

from lorelog.recall import formatting, memory_search, views
from lorelog.recall.turn_search import captures_at
from lorelog.recall.views import TurnView
from lorelog.sessions import catalogue
from lorelog.sessions.catalogue import Overview
from lorelog.store import Store
from projections import label_queries, memory_queries
from projections.match import GLOBAL
from projections.session_queries import Session

Tier = Literal["card", "brief", "excerpt", "raw"]

_MOST_FILES = 200
_MOST_MEMORIES = 100
_LONGEST_INPUT = 120


class Profile(Overview, frozen=True, kw_only=True):
    derived: dict[str, str]
    memories: list[views.MemoryHit]
    tools: dict[str, int] = msgspec.field(default_factory=dict)
    files: tuple[str, ...] = ()
    """The files that the session changed, relative to the project's root."""
    files_read: tuple[str, ...] = ()
    turns: tuple[TurnView, ...] = ()


def profile(store: Store, parts: Sequence[Session]) -> Profile:
    """Build a session's profile, without its turns."""
    from lorelog.sessions import session_facts  # Its rules take longer to load than a search does.

    overview = catalogue.overview(store, parts)
    only = memory_queries.MemoryFilter(
        session=overview.id, projects=(*(p.project for p in parts), GLOBAL)
    )
    learned = memory_search.as_hits(memory_queries.newest(store.index, only, _MOST_MEMORIES)[::-1])
    known = Profile(**msgspec.structs.asdict(overview), derived={}, memories=learned)
    if parts[0].is_card:
        card = label_queries.card_of(store.index, parts[0].key)
        return msgspec.structs.replace(known, derived=dict(card.derived))
    if overview.removed == overview.captures:
        return known
    totals = session_facts.totals_of(catalogue.steps_of(store, parts))
    only_read = (path for path in totals.read if path not in totals.changed)
    return msgspec.structs.replace(
        known,
        derived=session_facts.lines_of(totals, overview.hints.get("outcome")),
        tools=dict(totals.tools.most_common()),
        files=tuple(islice(totals.changed, _MOST_FILES)),
        files_read=tuple(islice(only_read, _MOST_FILES)),
    )


def show(
    store: Store,
    parts: Sequence[Session],
    tier: Tier,
    limit: int | None,
    offset: int,
    budget: int | None,
) -> Profile:
    """Build a session's profile with the turns from `offset` that `limit` and `budget` allow."""
    known = profile(store, parts)
    if tier in ("card", "brief"):
        return known
    positions = catalogue.positions_of(store.index, parts)[offset:][:limit]
    turns = (views.turn(*found) for found in captures_at(store, positions, removed_too=True))
    told = turns if tier == "raw" else map(_without_output, turns)
    kept = _within(told, budget * formatting.BYTES_IN_A_TOKEN) if budget else told
    return msgspec.structs.replace(known, turns=tuple(kept))


def _without_output(turn: TurnView) -> TurnView:
    if turn.tool is None:
        return turn
    return msgspec.structs.replace(turn, text="", input=_cut(turn.input, _LONGEST_INPUT))


def _within(turns: Iterator[TurnView], room: int) -> Iterator[TurnView]:
    """Yield the turns that fit in `room` bytes. The first is cut to fit, so paging advances."""
    for number, turn in enumerate(turns):
        size = len(f"{turn.input or turn.about or ''}{turn.text}".encode())
        if size > room:
            if number == 0:
                input = _cut(turn.input, room // 2)
                text = _cut(turn.text, room - len((input or "").encode())) or ""
                yield msgspec.structs.replace(turn, text=text, input=input)
            return
        room -= size
        yield turn


def _cut(text: str | None, room: int) -> str | None:
    return text and formatting.clipped(text, room)

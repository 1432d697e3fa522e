"""The page of one session: its outline, its turns and injections, and what it taught."""

from bisect import bisect_right
from itertools import groupby

import msgspec

from ledger.event import now
from lorelog.recall import deliveries, memory_search, views
from lorelog.recall.deliveries import ServedMemories
from lorelog.recall.turn_search import captures_at
from lorelog.sessions import catalogue, profiles
from lorelog.text import times
from lorelog.ui.page_request import PageRequest, Pages, View, caught
from lorelog.ui.pages.activity import search_turns
from projections import memory_queries, session_queries
from projections.match import GLOBAL
from projections.memory_queries import EVERY_STATE, MemoryFilter
from projections.session_queries import Session, SessionFilter, Step

TURNS = 300
_ROLES = {"prompts": ("user",), "conversation": ("user", "assistant")}
_MOST_DELIVERIES = 2_000
_MOST_IN_THE_OUTLINE = 300
_MOST_HITS = 50
_MOST_MEMORIES = 100
_LIVE_FOR = 1_800 * times.SECOND
# A hook answers before its agent writes the prompt down, and the two may be dated either way round.
_SAME_MOMENT = 3 * times.SECOND

pages = Pages()


class InjectionView(msgspec.Struct, frozen=True):
    """The memories of one hook's answer."""

    time: str
    via: str
    memories: list[ServedMemories]


Row = views.TurnView | InjectionView


@pages.get("/activity/session")
def session(request: PageRequest) -> View:
    """Show one session. Its ID is in the query, since an application may choose any text."""
    store = request.store
    projects = (request["project"],) if request["project"] else None
    parts = catalogue.find(store.index, request["id"], projects)
    id, steps = parts[0].id, session_queries.steps(store.index, [part.key for part in parts])
    roles = _ROLES.get(request["show"])
    shown = [step for step in steps if roles is None or step.role in roles]
    served = deliveries.newest(store, SessionFilter(id=id), id, "", _MOST_DELIVERIES)
    groups = groupby(served, lambda given: (given.time, given.via))
    injections = [InjectionView(*key, list(memories)) for key, memories in groups][::-1]
    offset = _offset(request, shown, injections)
    on_page = [
        (after - offset, injection)
        for injection in (injections if request["show"] != "prompts" else ())
        if offset <= max(after := _step_before(injection, shown), 0) < offset + TURNS
    ]
    turns = _turns(request, shown[offset : offset + TURNS])
    has_more = len(shown) > offset + TURNS
    values = {
        "session": profiles.profile(store, parts),
        "learned": _learned(request, parts),
        "projects": request.projects,
        "injections": injections,
        "outline": _turns(request, [s for s in steps if s.role == "user"][:_MOST_IN_THE_OUTLINE]),
        "runs": _in_runs(turns, on_page),
        "has_more": has_more,
        "is_live": bool(steps) and not has_more and now() - steps[-1].at < _LIVE_FOR,
        "offset": offset,
        "page": TURNS,
    }
    return View("activity/session.html", values | _search(request, parts))


def _offset(request: PageRequest, shown: list[Step], injections: list[InjectionView]) -> int:
    """The start of the page that holds the turn or the injection which the link names."""
    turn, positions = request["turn"], [step.position for step in shown]
    is_an_id = len(turn) >= 8 and not turn.strip("0123456789abcdef")
    events = request.store.ledger.starting_with(turn, 1) if is_an_id else ()
    places = [positions.index(event.position) for event in events if event.position in positions]
    places += (_step_before(each, shown) for each in injections if each.time == request["given"])
    return max(places[0], 0) // TURNS * TURNS if places else request.number("from", usual=0)


def _step_before(injection: InjectionView, steps: list[Step]) -> int:
    """The number of the step that an injection follows, or -1 if it came before them all."""
    at = times.parse(injection.time) or 0
    first, last, end = (
        bisect_right(steps, moment, key=lambda step: step.at)
        for moment in (at - _SAME_MOMENT, at, at + _SAME_MOMENT)
    )
    near = (n for n in range(first, end) if injection.via == "prompt" and steps[n].role == "user")
    return min(near, key=lambda number: abs(steps[number].at - at), default=last - 1)


def _turns(request: PageRequest, steps: list[Step]) -> list[views.TurnView]:
    captures = captures_at(request.store, [step.position for step in steps], removed_too=True)
    return [views.turn(*found) for found in captures]


def _in_runs(
    turns: list[views.TurnView], injections: list[tuple[int, InjectionView]]
) -> list[tuple[bool, list[Row]]]:
    """Put injections after their turns, and group the rows by whether they are tool calls."""
    rows: list[tuple[int, Row]] = [*enumerate(turns), *injections]
    ordered = (row for _, row in sorted(rows, key=lambda numbered: numbered[0]))
    runs = groupby(ordered, lambda row: isinstance(row, views.TurnView) and row.role == "tool")
    return [(are_calls, [*run]) for are_calls, run in runs]


def _learned(request: PageRequest, parts: list[Session]) -> list[views.MemoryHit]:
    """The session's memories, also the hidden ones, without those that it reworded itself."""
    index, projects = request.store.index, (*(part.project for part in parts), GLOBAL)
    only = MemoryFilter(
        session=parts[0].id, projects=projects, states=EVERY_STATE, archived_too=True
    )
    found = memory_queries.newest(index, only, _MOST_MEMORIES)[::-1]
    ids = {memory.id for memory in found}
    last = [m for m in found if ids.isdisjoint(memory_queries.successors(index, m.id))]
    return memory_search.as_hits(last)


def _search(request: PageRequest, parts: list[Session]) -> dict[str, object]:
    only = SessionFilter(projects=tuple(part.project for part in parts), id=parts[0].id)
    with caught() as errors:
        if request["q"].strip():
            hits, words = search_turns(request, only, _MOST_HITS, by_session=False)
            return {"hits": hits, "words": words}
    return {"hits": None, "errors": errors}

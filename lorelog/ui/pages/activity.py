"""Sessions and prompts, and one session's turns beside what it was given and what it taught."""

from itertools import groupby

import msgspec

from lorelog import times
from lorelog.recall import deliveries, views
from lorelog.recall.deliveries import Delivery
from lorelog.recall.query import parse, while_typed
from lorelog.recall.sessions import captures_at
from lorelog.sessions import catalogue, profiles, searching
from lorelog.ui.pages.projects import Projects
from lorelog.ui.visit import Pages, View, Visit, caught
from projections import session_queries
from projections.session_queries import Filter

PAGE = 25
TURNS = 150
_DEEPEST = 5_000
_MOST_DELIVERIES = 2_000
# A hook answers before its agent writes the prompt down, and the two may be dated either way round.
_SAME_MOMENT = 3 * times.SECOND

pages = Pages()


class Injection(msgspec.Struct, frozen=True):
    """The memories of one hook's answer."""

    time: str
    via: str
    memories: list[Delivery]


@pages.get("/activity")
def listing(visit: Visit) -> View:
    store, text = visit.store, visit["q"].lstrip()
    projects = Projects(store, visit["project"])
    only = Filter(projects=projects.members, agent=visit["agent"] or None)
    by_prompt = visit["show"] == "prompts"
    offset = visit.number("from", usual=0, most=_DEEPEST)
    depth = offset + PAGE + 1
    rows: list[object] = []
    words = tuple[str, ...]()
    with caught() as errors:
        if text.strip():
            only = msgspec.structs.replace(only, role="user" if by_prompt else None)
            typed = while_typed(text, session_queries.text_search(store.index, only))
            words = parse(typed).words
            found = searching.search(store, typed, only, depth, not by_prompt, visit.backend)
            rows += found.hits[offset:]
        elif by_prompt:
            positions = session_queries.newest_prompts(store.index, only, depth)[offset:]
            rows += (
                views.turn(*prompt) for prompt in captures_at(store, positions, removed_too=True)
            )
        else:
            rows += catalogue.newest(store, only, PAGE + 1, offset)
    values = {
        "rows": rows,
        "words": words,
        "errors": errors,
        "projects": projects,
        "agents": [(agent, agent) for agent in session_queries.agents(store.index)],
        "offset": offset,
        "page": PAGE,
    }
    return View("activity/list.html", values)


@pages.get("/activity/session")
def session(visit: Visit) -> View:
    """Its ID is in the query, since an application may choose any text for one."""
    store = visit.store
    parts = catalogue.find(
        store.index, visit["id"], (visit["project"],) if visit["project"] else None
    )
    positions = catalogue.positions_of(store.index, parts)
    offset = visit.number("from", usual=0)
    for event in store.ledger.starting_with(visit["turn"], 1) if _is_hex(visit["turn"]) else ():
        offset = (
            positions.index(event.position) // TURNS * TURNS if event.position in positions else 0
        )
    turns: list[views.Turn] = [
        views.turn(*found)
        for found in captures_at(store, positions[offset:][: TURNS + 1], removed_too=True)
    ]
    id = parts[0].id
    injections = _injections(deliveries.newest(store, Filter(id=id), id, "", _MOST_DELIVERIES))
    values = {
        "session": profiles.profile(store, parts),
        "projects": Projects(store),
        "injections": injections,
        "steps": _in_order(turns, injections, is_first_page=offset == 0),
        "has_more": len(positions) > offset + TURNS,
        "offset": offset,
        "page": TURNS,
    }
    return View("activity/session.html", values)


def _is_hex(text: str) -> bool:
    return len(text) >= 8 and not text.strip("0123456789abcdef")


def _injections(newest_first: list[Delivery]) -> list[Injection]:
    groups = groupby(newest_first, lambda given: (given.time, given.via))
    return [Injection(*key, list(memories)) for key, memories in groups][::-1]


def _in_order(
    turns: list[views.Turn], injections: list[Injection], *, is_first_page: bool
) -> list[views.Turn | Injection]:
    """`turns` may end with the first of the next page, which says only where this one stops."""
    moments = [times.parse(turn.time) or 0 for turn in turns]
    steps: list[tuple[int, int, views.Turn | Injection]] = [
        (number, 0, turn) for number, turn in enumerate(turns[:TURNS])
    ]
    for injection in injections:
        at = times.parse(injection.time) or 0
        follows = sum(moment <= at for moment in moments) - 1
        if injection.via == "prompt":
            near = [
                n
                for n, turn in enumerate(turns)
                if turn.role == "user" and abs(moments[n] - at) < _SAME_MOMENT
            ]
            follows = min(near, key=lambda number: abs(moments[number] - at), default=follows)
        if (follows >= 0 or is_first_page) and follows < TURNS:
            steps.append((follows, 1, injection))
    return [step for *_, step in sorted(steps, key=lambda step: step[:2])]
